//! Looking before leaping: a preview, and the history that a report is made from.

use actix_web::{HttpResponse, web};
use tidemark_actors::{Declined, Step};
use tidemark_engine::Group;
use tidemark_engine::settings::change::{self, Request};
use tidemark_events::{GroupName, Keys};
use tidemark_sim::model::outlook::Preview;

use super::auth::{Operator, Reader};
use super::groups::Name;
use super::problem::Refusal;
use super::{Answer, Shared, body};

/// Simulate the saved settings and a change of them on the recorded load. It changes nothing
#[utoipa::path(post, path = "/v1/groups/{name}/preview", request_body = Option<Object>, responses((status = OK, body = Object)))]
pub async fn preview(_: Reader, admin: Shared, name: Name, payload: web::Payload) -> Answer {
    Ok(HttpResponse::Ok().json(previewed(admin, &name, body::json(payload).await?).await?))
}

pub async fn previewed(admin: Shared, name: &GroupName, patch: Keys) -> Result<Preview, Refusal> {
    let group = admin.commands.look(name, Group::clone)?;
    let (proposed, _) =
        change::propose(&group, &Request::Patch(patch)).map_err(Declined::Settings)?;
    Ok(
        web::block(move || crate::preview::of(&*admin.log, &admin.data_dir, &group, proposed))
            .await??,
    )
}

/// For `report` and `tune`, so that they spend from this daemon's budget.
pub async fn history(_: Operator, admin: Shared, name: Name, payload: web::Payload) -> Answer {
    let (step, now) = (
        body::json::<Step>(payload).await?,
        admin.commands.now().minute(),
    );
    if !(now - 7 * 1440..=now).contains(&step.until) {
        return Err(Refusal::bad_request(format!(
            "until must be within the last 7 days, not {}",
            step.until
        )));
    }
    Ok(HttpResponse::Ok().json(admin.commands.history(&name, &admin.data_dir, step).await?))
}
