//! What an operator who looks once a minute would be told.

use tidemark_actors::Views;
use tidemark_events::Hook;
use tidemark_query::trouble::{Kind, Trouble};
use tidemark_sim::cloud::{Cloud, ServerRecord};

use crate::fault_log::Instant;
use crate::world::{PROJECTS, Place};

/// One look at one group of a running daemon.
pub(super) struct Look {
    pub at: Instant,
    pub troubles: Vec<Kind>,
    /// The hooks that servers are shown to wait for.
    pub awaited_hooks: Vec<Hook>,
    /// The cloud's record keeps only a server's last labels and protection.
    pub untouchable: Vec<u64>,
}

impl Look {
    /// `None` if the daemon has no such group.
    pub fn take(views: &Views, cloud: &Cloud, place: &Place) -> Option<Self> {
        let project = views.project(&PROJECTS[place.project].into());
        let (troubles, awaited_hooks) = views.group(&place.site.name.as_str().into(), |group| {
            let hooks = group
                .members()
                .iter()
                .filter_map(|it| Some(it.awaited_hook()?.hook));
            (
                Trouble::all(group, &project, views.clock.is_undecided(group)),
                hooks.collect(),
            )
        })?;
        let servers = cloud.living_servers().into_iter();
        Some(Self {
            at: cloud.now(),
            awaited_hooks,
            troubles: troubles.iter().map(|it| it.kind).collect(),
            untouchable: servers
                .filter(|it| is_untouchable(it))
                .map(|it| it.id)
                .collect(),
        })
    }
}

/// No destructive call goes to a server that is protected, or whose labels do not say it is ours.
pub(super) fn is_untouchable(server: &ServerRecord) -> bool {
    server.protected || !server.labels.contains_key("tidemark-log")
}
