use crate::ServerName;
use serde::{Deserialize, Serialize};
use strum::EnumDiscriminants;

/// A condition that needs a person, and that no other event tells of. It lasts until it is cleared.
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
        /// How many of the missing calls were this daemon's.
        own_calls: u32,
    },
    ReloadFailed {
        message: String,
    },
    /// The group's attaching and detaching keeps being undone.
    AnotherController {
        reversals: u32,
    },
    ImageRolledBack {
        images: Vec<Rollback>,
    },
    /// These have long counted as busy for lack of an answer. The cause is that of the first.
    BusyUnknown {
        servers: Vec<ServerName>,
        cause: String,
    },
    /// Hetzner steadily publishes the metrics that the rules read so many minutes late.
    MetricsLate {
        minutes: u32,
    },
    /// These are leaving, and have been waited for longer than `drain_window`.
    JobRunning {
        servers: Vec<ServerName>,
    },
    /// Webhooks, or the heartbeat, by their place in the file. The cause is that of the first.
    WebhookFailing {
        names: Vec<String>,
        cause: String,
    },
    /// The leader's file is an earlier one, and was not applied.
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
