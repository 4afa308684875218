//! Hooks that are wanted and have not succeeded yet.

use serde::{Deserialize, Serialize};
use tidemark_events::{Hook, HookExit, ServerInfo, ServerRef, Time};

use super::purpose::Purpose;
use super::wait::Wait;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    pub hook: Hook,
    /// From when it was first wanted until its next try.
    pub retry: Wait,
    /// The server's wait for it, which begins at its first start, and again after a crash.
    pub started: Option<Wait>,
    pub attempts: u32,
    /// It has a start in the log, and no end.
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

/// A deleted server, or a name that got none or was given up for a rebuild, whose `after_delete` hook has not succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departed {
    pub server: ServerRef,
    pub info: Option<ServerInfo>,
    pub purpose: Purpose,
    pub run: HookRun,
}

impl Departed {
    /// A server that is reused leaves several names behind under one id.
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
