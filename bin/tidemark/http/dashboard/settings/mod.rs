//! Settings, with a preview of each change before it can be saved.

mod fields;
mod view;

use actix_web::web;
use serde_json::{Map, Value};
use tidemark_actors::Declined;
use tidemark_backtest::outlook::Preview;
use tidemark_events::{GroupName, Keys, Problem};
use tidemark_query::overview::proposed_in_force;
use tidemark_settings::change::Request;

use super::visitor::Visitor;
use super::{Answer, frame, see};
use crate::http::{Refusal, Shared, state};
use fields::{Typed, patch, saved};
use view::{form, in_force};

/// How far a submitted form has come.
enum Stage {
    Untouched,
    Refused(Vec<Problem>),
    Previewed {
        patch: Keys,
        then_in_force: Map<String, Value>,
        preview: Result<Box<Preview>, Refusal>,
    },
}

pub async fn show(visitor: Visitor, admin: Shared, name: web::Path<GroupName>) -> Answer {
    let (overview, saved) = (admin.overview(&name)?, saved(&admin, &name)?);
    let body = if visitor.may_write() {
        form(&overview, &saved, &Stage::Untouched)
    } else {
        in_force(&overview)
    };
    Ok(frame::group_page(visitor, &overview, "Settings", body))
}

pub async fn submit(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    typed: web::Form<Typed>,
) -> Answer {
    let (by, overview) = (visitor.as_operator()?, admin.overview(&name)?);
    let text = |key: &str| typed.get(key).map_or("", String::as_str);
    let stage = match patch(&typed, &saved(&admin, &name)?) {
        // The form's other fields would undo what was changed meanwhile.
        _ if text("basis") != overview.settings_seq.to_string() => {
            Stage::Refused(vec![Problem::new(
                "",
                "The settings were changed while this form was open. Open the tab again to see \
                 them.",
            )])
        }
        Err(problem) => Stage::Refused(vec![problem]),
        Ok(patch)
            if typed.contains_key("save")
                && serde_json::from_str::<Keys>(text("previewed")).is_ok_and(|it| it == patch) =>
        {
            match admin
                .commands
                .change(
                    &name,
                    Request::Patch(patch),
                    by,
                    Some(overview.settings_seq),
                )
                .await
            {
                Ok(()) => return Ok(see(&format!("/groups/{}", overview.name)).finish()),
                Err(Declined::Settings(problems)) => Stage::Refused(problems),
                Err(other) => return Err(other.into()),
            }
        }
        Ok(patch) => match admin.commands.look(&name, |group| {
            proposed_in_force(group, &Request::Patch(patch.clone()))
        })? {
            Err(problems) => Stage::Refused(problems),
            Ok(then_in_force) => {
                let preview = state::previewed(admin, &name, patch.clone())
                    .await
                    .map(Box::new);
                Stage::Previewed {
                    patch,
                    then_in_force,
                    preview,
                }
            }
        },
    };
    Ok(frame::group_page(
        visitor,
        &overview,
        "Settings",
        form(&overview, &typed, &stage),
    ))
}
