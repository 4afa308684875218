//! What an operator who looks once a minute would be told.

use tidemark_actors::Views;
use tidemark_query::trouble::{Kind, Trouble};
use tidemark_sim::cloud::{Cloud, ServerRecord};

use crate::fault_log::Instant;
use crate::world::{PROJECTS, Place};

/// One look at one group of a running daemon.
pub(super) struct Look {
    pub at: Instant,
    pub troubles: Vec<Kind>,
    /// The cloud's record keeps only a server's last labels and protection.
    pub untouchable: Vec<u64>,
}

impl Look {
    /// `None` if the daemon has no such group.
    pub fn take(views: &Views, cloud: &Cloud, place: &Place) -> Option<Self> {
        let project = views.project(&PROJECTS[place.project].into());
        let troubles = views.group(&place.site.name.as_str().into(), |group| {
            Trouble::all(group, &project, views.is_undecided(group))
        })?;
        let servers = cloud.living_servers().into_iter();
        Some(Self {
            at: cloud.now(),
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
