//! Settings, with a preview of each change before it can be saved. Only saving is a POST, so that Back
//! and a new sign-in return to the form as it was.

mod fields;
mod form;
mod marks;
mod view;

use actix_web::web;
use serde_json::json;
use tidemark_actors::Declined;
use tidemark_backtest::outlook::Preview;
use tidemark_engine::Group;
use tidemark_events::{Event, GroupName, Problem, Seq};
use tidemark_query::effect::Effect;
use tidemark_query::words::list;
use tidemark_settings::change::Request;
use tidemark_store::Log;

use super::frame::{self, Tab};
use super::visitor::{Failure, Visitor};
use super::{Answer, query, see};
use crate::config::assignment::{self, Assignment};
use crate::http::{Refusal, Shared, state};
use form::{Form, Sent};

/// The values of the buttons that change more than the fields say.
const RESET: &str = "reset";
const REFRESH_PRESET: &str = "refresh-preset";

/// The form, and how far it has come.
struct Page {
    group: Group,
    form: Form,
    /// Each is of a field, or of none.
    problems: Vec<Problem>,
    notice: Option<String>,
    previewed: Option<Previewed>,
    is_file_only: bool,
}

struct Previewed {
    button: String,
    request: Request,
    /// The group as it would be.
    changed: Group,
    effect: Effect,
    preview: Result<Preview, Refusal>,
}

impl Previewed {
    /// What the user agrees to by saving.
    fn terms(&self) -> String {
        json!([self.effect.changes, self.effect.removes]).to_string()
    }
}

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    sent: web::Query<Sent>,
) -> Answer {
    let overview = admin.overview(&name)?;
    let body = match visitor.may_write() {
        true => view::page(
            &Page::of(&admin, &name, &sent, sent.get("preview")).await?,
            &overview,
        ),
        false => view::in_force(&overview),
    };
    Ok(frame::group_page(visitor, &overview, Tab::Settings, body))
}

pub async fn submit(
    visitor: Result<Visitor, Failure>,
    admin: Shared,
    name: web::Path<GroupName>,
    sent: web::Form<Sent>,
) -> Answer {
    let button = sent.get("save").cloned().unwrap_or_default();
    let visitor = visitor.map_err(|failure| {
        let fields = sent
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "save" | "previewed"));
        failure.returning_to(&query(
            fields
                .map(|(key, value)| (key.as_str(), value))
                .chain([("preview", &button)]),
        ))
    })?;
    let (by, overview) = (visitor.as_operator()?, admin.overview(&name)?);
    let mut page = Page::of(&admin, &name, &sent, Some(&button)).await?;
    let done = Ok(see(&format!("/groups/{}", overview.name)).finish());
    if let Some(it) = &page.previewed
        && page.notice.is_none()
        && sent.get("previewed") == Some(&it.terms())
    {
        match admin
            .commands
            .change(&name, it.request.clone(), by, Some(page.group.settings_seq))
            .await
        {
            Ok(()) => return done,
            Err(Declined::Outdated) => page = Page::of(&admin, &name, &sent, Some(&button)).await?,
            Err(declined) => page.problems.push(Problem::new("", declined.to_string())),
        }
    }
    // A second click finds its change made.
    if page
        .previewed
        .as_ref()
        .is_some_and(|it| it.effect.changes.is_empty())
    {
        return done;
    }
    let why = if page.problems.is_empty() {
        " The change or its effect is not the one that was previewed."
    } else {
        ""
    };
    page.notice
        .get_or_insert(format!("Nothing was saved.{why}"));
    Ok(frame::group_page(
        visitor,
        &overview,
        Tab::Settings,
        view::page(&page, &overview),
    ))
}

impl Page {
    /// With `button`, the change is tested and previewed.
    async fn of(
        admin: &Shared,
        name: &GroupName,
        sent: &Sent,
        button: Option<&String>,
    ) -> Result<Self, Refusal> {
        let group = admin.commands.look(name, Group::clone)?;
        let saved = Form::of(group.config());
        let basis = sent
            .get("basis")
            .and_then(|it| it.parse().ok())
            .filter(|it| *it != group.settings_seq);
        let opened = match basis {
            Some(basis) => admin.scans.run(move |log| form_at(log, basis)).await?,
            None => None,
        };
        let mut page = Self {
            form: opened.as_ref().unwrap_or(&saved).filled_in(sent),
            group,
            problems: Vec::new(),
            notice: None,
            previewed: None,
            is_file_only: admin.commands.is_file_only(),
        };
        if let Some(opened) = &opened {
            page.merge(opened, &saved);
        }
        if let Some(button) = button {
            page.preview(admin, &saved, button).await?;
        }
        Ok(page)
    }

    fn merge(&mut self, opened: &Form, saved: &Form) {
        for key in self.form.merge(opened, saved) {
            let value = Some(saved.text(key))
                .filter(|it| !it.is_empty())
                .map(|it| format!(" to {it}"));
            let message = format!(
                "someone else has changed this{}; preview again to replace that with yours",
                value.unwrap_or_default()
            );
            self.problems.push(Problem::new(key, message));
        }
        let theirs = Some(list(saved.edits(opened), "and")).filter(|it| !it.is_empty());
        self.notice = Some(format!(
            "Someone changed {} while this form was open. Your edits are kept beside theirs, and are not saved yet.",
            theirs.unwrap_or("the settings".into())
        ));
    }

    async fn preview(&mut self, admin: &Shared, saved: &Form, button: &str) -> Result<(), Refusal> {
        let name = self.group.name().clone();
        let mut assignments = self.form.assignments(saved, &mut self.problems);
        let request = match button {
            RESET => Request::Reset,
            REFRESH_PRESET => Request::RefreshPreset,
            _ => Request::Patch(assignment::patch(&assignments)),
        };
        match admin.commands.check_change(&name, &request).await {
            Ok(changed) if self.problems.is_empty() => {
                self.previewed = Some(Previewed {
                    button: button.into(),
                    effect: Effect::between(&self.group, &changed),
                    preview: state::previewed(admin, &name, &request).await,
                    request,
                    changed,
                });
            }
            Ok(_) => {}
            Err(Declined::Settings(mut found)) => {
                // Hetzner is asked only about settings that are valid, so the others are tried alone.
                assignments.retain(|it| !self.is_to_blame(it, &found, saved));
                let rest = Request::Patch(assignment::patch(&assignments));
                if let Err(Declined::Settings(more)) =
                    admin.commands.check_change(&name, &rest).await
                {
                    found.extend(
                        more.into_iter()
                            .filter(|it| it.field.starts_with("template.")),
                    );
                }
                for problem in found
                    .into_iter()
                    .map(|it| marks::placed(it, &self.form, saved))
                {
                    if !self.problems.contains(&problem) {
                        self.problems.push(problem);
                    }
                }
            }
            Err(declined) => return Err(declined.into()),
        }
        Ok(())
    }

    fn is_to_blame(&self, assignment: &Assignment, problems: &[Problem], saved: &Form) -> bool {
        problems.iter().any(|problem| {
            let marked = marks::placed(problem.clone(), &self.form, saved).field;
            [&problem.field, &marked]
                .into_iter()
                .any(|it| marks::are_related(it, &assignment.key()))
        })
    }
}

/// The form as it was opened, when that event had made the settings.
fn form_at(log: &dyn Log, basis: Seq) -> Result<Option<Form>, tidemark_store::Error> {
    let commits = log.read(basis)?;
    let record = commits
        .iter()
        .flat_map(|it| it.records())
        .find(|it| it.seq == basis);
    Ok(match record.map(|it| it.event) {
        Some(Event::SettingsChanged(config)) => Some(Form::of(config)),
        _ => None,
    })
}
