//! Settings, with a preview of each change before it can be saved. Only saving is a POST, so that Back
//! and a new sign-in return to the form as it was.

mod fields;
mod form;
mod marks;
mod view;

use actix_web::{HttpRequest, web};
use tidemark_actors::Declined;
use tidemark_backtest::outlook::Preview;
use tidemark_engine::Group;
use tidemark_events::{Event, GroupName, Problem, Seq};
use tidemark_query::effect::{Effect, are_related};
use tidemark_query::words::list;
use tidemark_settings::change::{self, Request};
use tidemark_store::Log;

use super::frame::{self, Tab};
use super::visitor::{Failure, Visitor, operator};
use super::{Answer, changes, query, see};
use crate::config::Role;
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
    /// The form's change is in force already, as after Back or a second click.
    is_saved: bool,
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

pub async fn show(
    visitor: Visitor,
    admin: Shared,
    name: web::Path<GroupName>,
    sent: web::Query<Sent>,
) -> Answer {
    let overview = admin.overview(&name)?;
    let body = match visitor.may(Role::Admin) {
        true => view::page(
            &Page::of(&admin, &name, &sent, sent.get("preview")).await?,
            &overview,
        ),
        false => view::in_force(&overview),
    };
    Ok(frame::group_page(&visitor, &overview, Tab::Settings, body))
}

pub async fn submit(
    visitor: Result<Visitor, Failure>,
    http: HttpRequest,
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
    let (by, overview) = (operator(&http, Role::Admin)?, admin.overview(&name)?);
    let mut page = Page::of(&admin, &name, &sent, Some(&button)).await?;
    let done = Ok(see(&format!("/groups/{}", overview.name)).finish());
    if let Some(it) = &page.previewed
        && page.notice.is_none()
        && sent.get("previewed") == Some(&changes::terms(&it.effect))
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
    let previewed = page.previewed.as_ref();
    if page.is_saved || previewed.is_some_and(|it| it.effect.changes.is_empty()) {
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
        &visitor,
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
            is_saved: false,
            previewed: None,
            is_file_only: admin.commands.is_file_only(),
        };
        if let Some(opened) = &opened {
            page.merge(opened, &saved, button.map_or("", String::as_str));
        }
        if let Some(button) = button.filter(|_| !page.is_saved) {
            page.preview(admin, &saved, button).await?;
        }
        Ok(page)
    }

    fn merge(&mut self, opened: &Form, saved: &Form, button: &str) {
        let is_edited =
            !button.is_empty() || !self.form.assignments(opened, &mut Vec::new()).is_empty();
        let conflicts = self.form.merge(opened, saved);
        if is_edited && self.is_in_force(saved, button) {
            (self.form, self.is_saved) = (saved.clone(), true);
            return;
        }
        for key in conflicts {
            let message = match saved.text(key) {
                _ if fields::lists().any(|list| list.key == key) => {
                    "someone else has changed the same row, and theirs is shown too; keep the rows \
                     that you want, and preview again"
                        .into()
                }
                "" => {
                    "someone else has cleared this; preview again to replace that with yours".into()
                }
                value => format!(
                    "someone else has changed this to {value}; preview again to replace that with yours"
                ),
            };
            self.problems.push(Problem::new(key, message));
        }
        let theirs = Some(list(saved.edits(opened), "and")).filter(|it| !it.is_empty());
        self.notice = Some(format!(
            "Someone changed {} while this form was open. Your edits are kept beside theirs, and are not saved yet.",
            theirs.unwrap_or("the settings".into())
        ));
    }

    /// Whether saving the form would leave everything as it is.
    fn is_in_force(&self, saved: &Form, button: &str) -> bool {
        let mut unreadable = Vec::new();
        let request = request(button, &self.form.assignments(saved, &mut unreadable));
        let config = self.group.config();
        unreadable.is_empty()
            && change::propose(&self.group, &request)
                .is_ok_and(|(settings, keys)| settings == config.settings && keys == config.keys)
    }

    async fn preview(&mut self, admin: &Shared, saved: &Form, button: &str) -> Result<(), Refusal> {
        let name = self.group.name().clone();
        let assignments = self.form.assignments(saved, &mut self.problems);
        let request = request(button, &assignments);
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
            Err(Declined::Settings(found)) => {
                let found = self
                    .with_hidden_problems(admin, saved, assignments, found)
                    .await;
                for problem in found
                    .into_iter()
                    .map(|it| marks::placed(it, &self.form, saved))
                {
                    if !self.problems.contains(&problem) {
                        self.problems.push(problem);
                    }
                }
            }
            Err(Declined::NotNow(why)) => self.problems.push(Problem::new("", why)),
            Err(declined) => return Err(declined.into()),
        }
        Ok(())
    }

    /// Dates and Hetzner's names are tested only in settings that are otherwise valid, so what was
    /// not to blame is tried again alone. Then every wrong value is marked at once.
    async fn with_hidden_problems(
        &self,
        admin: &Shared,
        saved: &Form,
        mut assignments: Vec<Assignment>,
        mut found: Vec<Problem>,
    ) -> Vec<Problem> {
        // Any other could come from leaving a value out, as when min is then above max.
        let stands_alone = |it: &Problem| {
            matches!(&*it.field, "seed" | "load_balancer")
                || it.field.starts_with("template.")
                || it.field.ends_with("].at")
        };
        loop {
            let tried = assignments.len();
            assignments.retain(|it| !self.is_to_blame(it, &found, saved));
            if assignments.is_empty() || assignments.len() == tried {
                return found;
            }
            let rest = Request::Patch(assignment::patch(&assignments));
            match admin.commands.check_change(self.group.name(), &rest).await {
                Err(Declined::Settings(more)) => {
                    found.extend(more.into_iter().filter(stands_alone))
                }
                _ => return found,
            }
        }
    }

    fn is_to_blame(&self, assignment: &Assignment, problems: &[Problem], saved: &Form) -> bool {
        problems.iter().any(|problem| {
            let marked = marks::placed(problem.clone(), &self.form, saved).field;
            [&problem.field, &marked]
                .into_iter()
                .any(|it| are_related(it, &assignment.key()))
        })
    }
}

fn request(button: &str, assignments: &[Assignment]) -> Request {
    match button {
        RESET => Request::Reset,
        REFRESH_PRESET => Request::RefreshPreset,
        _ => Request::Patch(assignment::patch(assignments)),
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
