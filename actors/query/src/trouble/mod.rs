//! Whatever keeps a group from doing what its load asks, or needs a person: one typed thing with a
//! cause, a start and a next step. Each code has a row in the manual's page on warnings.

mod kind;
mod of_group;
mod of_project;
mod of_servers;

use serde::Serialize;
use tidemark_engine::{Group, Project};
use tidemark_events::{GroupName, Source, Time};
use utoipa::ToSchema;

pub(crate) use kind::lift;
pub use kind::{Kind, next_step_after};
pub(crate) use of_group::hold_backs;
pub use of_group::is_undecided;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Trouble {
    #[serde(skip)]
    pub kind: Kind,
    pub code: &'static str,
    /// The cause.
    pub text: String,
    #[schema(value_type = String)]
    pub since: Time,
    pub next_step: String,
    /// It only follows from a spent budget or a rejected token.
    #[serde(skip)]
    pub is_consequence: bool,
}

impl Trouble {
    /// Worst first, and a cause before what follows from it. Only a running daemon can tell
    /// whether the group [`is_undecided`] with no reason in the log.
    pub fn all(group: &Group, project: &Project, is_undecided: bool) -> Vec<Self> {
        let mut found = Found {
            group: group.name(),
            troubles: Vec::new(),
        };
        of_project::find(project, &mut found);
        of_group::find(group, is_undecided, &mut found);
        of_servers::find(group, &mut found);
        found.troubles.sort_by_key(|trouble| trouble.kind);
        found.blame_the_cause();
        found.troubles
    }

    /// The cause, the start and the next step.
    pub fn sentence(&self) -> String {
        let Self {
            text,
            code,
            next_step,
            ..
        } = self;
        format!(
            "{text} [{code}]. Since {}. Next: {next_step}",
            self.since.minute()
        )
    }
}

struct Found<'a> {
    group: &'a GroupName,
    troubles: Vec<Trouble>,
}

impl Found<'_> {
    /// What cannot be read for lack of budget or of a token has no remedy of its own.
    fn blame_the_cause(&mut self) {
        let first = self.troubles.first();
        let Some(cause) = first
            .filter(|it| matches!(it.kind, Kind::Token | Kind::BudgetSpent))
            .cloned()
        else {
            return;
        };
        for trouble in &mut self.troubles {
            let needs_hetzner = matches!(
                trouble.kind,
                Kind::Inventory
                    | Kind::NotDeciding
                    | Kind::Stale(Source::Servers | Source::LoadBalancer)
            );
            if needs_hetzner {
                trouble.is_consequence = true;
                trouble.next_step.clone_from(&cause.next_step);
            }
        }
    }

    fn add(&mut self, kind: Kind, since: Time, text: String) {
        self.troubles.push(Trouble {
            kind,
            code: kind.into(),
            text,
            since,
            next_step: kind.next_step(self.group),
            is_consequence: false,
        });
    }
}
