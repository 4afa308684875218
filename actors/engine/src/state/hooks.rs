//! Hooks that are wanted and have not succeeded yet.

use serde::{Deserialize, Serialize};
use tidemark_events::{Hook, HookExit, ServerInfo, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    pub hook: Hook,
    /// When it was first wanted.
    pub since: Time,
    /// When the server's wait for it began: at its first start, and again after a crash.
    pub started: Option<Time>,
    pub attempts: u32,
    /// It has a start in the log, and no end.
    pub is_running: bool,
    pub last_failure: Option<HookExit>,
    pub retry_at: Time,
    pub is_given_up: bool,
}

/// A deleted server whose `after_delete` hook has not succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departed {
    pub info: ServerInfo,
    pub run: HookRun,
}

impl HookRun {
    pub fn wanted(hook: Hook, at: Time) -> Self {
        Self {
            hook,
            since: at,
            started: None,
            attempts: 0,
            is_running: false,
            last_failure: None,
            retry_at: at,
            is_given_up: false,
        }
    }
}
