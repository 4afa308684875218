use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// A point at which one of the user's programs runs. The log never holds the program.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    IntoStaticStr,
    VariantArray,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Hook {
    BeforeCreate,
    BeforeServe,
    BeforeRemove,
    AfterDelete,
    /// Gives the user's proxy the group's list of servers.
    Route,
    /// Puts a release on one running server.
    Deploy,
}

impl Hook {
    /// The hooks that belong to every server's life cycle.
    pub const OF_A_LIFE: [Self; 4] = [
        Self::BeforeCreate,
        Self::BeforeServe,
        Self::BeforeRemove,
        Self::AfterDelete,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookOutcome {
    Succeeded,
    Failed,
    TimedOut,
    /// The program could not be started.
    NotStarted,
}

/// How one run of a hook ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookExit {
    pub outcome: HookOutcome,
    /// `None` if the program was killed, or never ran.
    pub exit_code: Option<i32>,
}

impl HookExit {
    pub fn with_code(exit_code: Option<i32>) -> Self {
        let outcome = match exit_code {
            Some(0) => HookOutcome::Succeeded,
            _ => HookOutcome::Failed,
        };
        Self { outcome, exit_code }
    }

    pub fn without_code(outcome: HookOutcome) -> Self {
        Self {
            outcome,
            exit_code: None,
        }
    }
}
