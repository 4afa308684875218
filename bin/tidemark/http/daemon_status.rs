//! The daemon itself, as users see it.

use serde::{Deserialize, Serialize};
use tidemark_actors::Role;
use utoipa::ToSchema;

use super::Admin;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DaemonStatus {
    /// `leader` or `follower`. A daemon with a log of its own always leads.
    #[schema(value_type = String)]
    pub role: Role,
    /// Where other daemons reach this one. Null unless the log is shared.
    pub address: Option<String>,
    /// The address of the daemon that has the lease.
    pub leader: Option<String>,
    /// It rises with each change of leader.
    pub epoch: u64,
    /// The newest event that this daemon shows.
    pub head: u64,
    pub version: String,
    /// Why the last try to use the database failed.
    pub store_trouble: Option<String>,
    /// The settings in force came from another file than this daemon's.
    pub file_differs: bool,
    pub file_only: bool,
}

impl DaemonStatus {
    pub fn of(admin: &Admin) -> Self {
        let standing = admin.commands.standing();
        Self {
            role: standing.role,
            address: standing.address,
            leader: standing.leader,
            epoch: standing.epoch,
            head: *admin.views.subscribe().borrow(),
            version: env!("CARGO_PKG_VERSION").into(),
            store_trouble: standing.store_trouble,
            file_differs: standing.file_differs,
            file_only: admin.commands.is_file_only(),
        }
    }

    /// What is to be said of a daemon on a shared log, each with a label.
    pub fn notices(&self) -> Vec<(&'static str, String)> {
        let Some(address) = &self.address else {
            return Vec::new();
        };
        let mut notices = Vec::new();
        if let Some(trouble) = &self.store_trouble {
            notices.push(("Warning", format!("{trouble}. Until the database is back, this daemon does not act, and what it shows may be old")));
        }
        notices.push(match (self.role, &self.leader) {
            (Role::Leader, _) if self.store_trouble.is_some() => (
                "Leader",
                format!("this daemon, at {address}, holds the lease until it expires"),
            ),
            (Role::Leader, _) => ("Leader", format!("this daemon, at {address}, leads")),
            (Role::Follower, Some(leader)) if leader != address => (
                "Follower",
                format!("this daemon, at {address}, passes changes to the leader at {leader}"),
            ),
            (Role::Follower, _) => (
                "Follower",
                format!("this daemon, at {address}, knows of no leader at the moment"),
            ),
        });
        if self.file_differs && self.role == Role::Follower {
            notices.push(("File", "this daemon's file is not the one in force; put the same one on every host, and run `tidemark reload`".into()));
        }
        notices
    }
}
