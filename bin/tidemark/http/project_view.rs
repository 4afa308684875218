//! A project's API budget and polling, as users see them.

use serde::Serialize;
use tidemark_actors::{PoolLevel, Views};
use tidemark_events::{GroupName, ProjectName, Time, WarningKind};
use tidemark_query::words;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct ProjectView {
    #[schema(value_type = String)]
    pub name: ProjectName,
    #[schema(value_type = Vec<String>)]
    groups: Vec<GroupName>,
    /// `limit`, `remaining`, `as_of` and `paused`; null until Hetzner has answered.
    #[schema(value_type = Option<Object>)]
    pub general: Option<PoolLevel>,
    #[schema(value_type = Option<Object>)]
    pub action: Option<PoolLevel>,
    pub reserve: u32,
    max_servers: Option<u32>,
    pub polling: Polling,
    /// The rate limit was hit, and no group decides.
    pub paused: bool,
    #[schema(value_type = Option<String>)]
    paused_since: Option<Time>,
    pub token_trouble: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Polling {
    /// Between two reads of server metrics, unless they are `put_off`.
    pub interval_minutes: u32,
    /// The same for load balancer metrics, where a rule reads them and where none does.
    balancer_minutes: u32,
    unread_balancer_minutes: u32,
    stretched: bool,
    /// Why metrics are not read on this schedule.
    pub put_off: Option<String>,
}

impl ProjectView {
    pub fn all(views: &Views) -> Vec<Self> {
        views
            .configured
            .project_names()
            .into_iter()
            .map(|name| Self::of(views, name))
            .collect()
    }

    pub fn of(views: &Views, name: ProjectName) -> Self {
        let (project, levels) = (views.project(&name), views.running.levels(&name));
        Self {
            groups: views.groups_of(&name),
            general: levels.map(|levels| levels.general),
            action: levels.map(|levels| levels.action),
            reserve: project.reserve,
            max_servers: project.max_servers,
            polling: Polling {
                interval_minutes: project.intervals.servers,
                balancer_minutes: project.intervals.balancer,
                unread_balancer_minutes: project.intervals.unread_balancer,
                stretched: project.intervals.stretched,
                put_off: project
                    .warnings
                    .get(WarningKind::BudgetSpent)
                    .map(words::warning),
            },
            paused: project.general_paused_since.is_some(),
            paused_since: project.general_paused_since,
            token_trouble: project.token_trouble,
            name,
        }
    }
}
