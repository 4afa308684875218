//! Hooks that are wanted and have not succeeded yet.

use serde::{Deserialize, Serialize};
use tidemark_events::{Hook, HookExit, ServerInfo, ServerRef, Time};

use super::purpose::Purpose;
use super::wait::Wait;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    pub hook: Hook,
    /// The wait from when the hook was first wanted until its next try.
    pub retry: Wait,
    /// The server's wait for the hook. It begins at the first try, and again after a crash.
    pub started: Option<Wait>,
    pub attempts: u32,
    /// The log has the start of a run, but not its end.
    pub is_running: bool,
    pub last_failure: Option<HookExit>,
    pub is_given_up: bool,
}

/// A release that the `deploy` hook is to put on a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub release: String,
    pub run: HookRun,
}

/// A server whose `after_delete` hook has not succeeded yet. The server was deleted, was never
/// created, or gave up this name in a rebuild.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departed {
    pub server: ServerRef,
    pub info: Option<ServerInfo>,
    pub purpose: Purpose,
    pub run: HookRun,
}

impl Departed {
    /// Compares both name and id, since a reused server leaves several names under one id.
    pub fn is(&self, server: &ServerRef) -> bool {
        self.server == *server
    }
}

impl HookRun {
    pub fn wanted(hook: Hook, at: Time) -> Self {
        Self {
            hook,
            retry: Wait::open(at),
            started: None,
            attempts: 0,
            is_running: false,
            last_failure: None,
            is_given_up: false,
        }
    }

    pub(crate) fn waits(&mut self) -> impl Iterator<Item = &mut Wait> {
        [&mut self.retry].into_iter().chain(&mut self.started)
    }
}
