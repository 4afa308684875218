use crate::ServerName;
use serde::{Deserialize, Serialize};
use strum::EnumDiscriminants;

/// A condition that needs a person, and that no other event reports. It lasts until it is cleared.
#[derive(Clone, Debug, PartialEq, Eq, EnumDiscriminants, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum_discriminants(
    name(WarningKind),
    derive(Serialize, Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Warning {
    /// Negative where the host's clock is behind Hetzner's.
    ClockSkew {
        host_ahead_seconds: i64,
    },
    /// Reads are put off for lack of API budget.
    BudgetSpent {
        remaining: u32,
        limit: u32,
        /// How many of the spent calls were this daemon's.
        own_calls: u32,
    },
    ReloadFailed {
        message: String,
    },
    /// Something else keeps undoing the group's attaching and detaching of servers.
    AnotherController {
        reversals: u32,
    },
    ImageRolledBack {
        images: Vec<Rollback>,
    },
    /// These servers have long counted as busy for lack of an answer. `cause` is the first
    /// server's.
    BusyUnknown {
        servers: Vec<ServerName>,
        cause: String,
    },
    /// Hetzner steadily publishes the metrics that the rules read `minutes` late.
    MetricsLate {
        minutes: u32,
    },
    /// These leaving servers have been waited for longer than `drain_window`.
    JobRunning {
        servers: Vec<ServerName>,
    },
    /// Webhooks, named by their place in the file, or the heartbeat keep failing. `cause` is that
    /// of the first name.
    WebhookFailing {
        names: Vec<String>,
        cause: String,
    },
    /// The leader's file is older than the file in force, and was not applied.
    FileDiffers {
        leader: String,
    },
}

/// New servers use an earlier image in place of one that does not boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollback {
    pub failed: u64,
    pub earlier: u64,
}

impl Warning {
    pub fn kind(&self) -> WarningKind {
        self.into()
    }
}
