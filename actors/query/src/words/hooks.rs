//! Hooks, and what waits for them.

use tidemark_engine::server::HookRun;
use tidemark_events::{Hook, HookExit, HookOutcome, ServerRef};

/// Follows "the hook" in a sentence.
pub fn hook_exit(exit: HookExit) -> String {
    match (exit.outcome, exit.exit_code) {
        (HookOutcome::Succeeded, _) => "succeeded".into(),
        (HookOutcome::Failed, Some(code)) => format!("failed with exit code {code}"),
        (HookOutcome::Failed, None) => "was ended by a signal".into(),
        (HookOutcome::TimedOut, _) => "was killed at its timeout".into(),
        (HookOutcome::NotStarted, _) => "could not be started".into(),
    }
}

pub fn hook_wait(run: &HookRun) -> String {
    let state = run.last_failure.map_or("has not ended".into(), hook_exit);
    format!("its {} hook {state}", run.hook)
}

pub fn route_failure(exit: Option<HookExit>) -> String {
    let how = exit.map_or("has not ended after a minute".into(), hook_exit);
    format!(
        "the route hook {how}; until it succeeds, no server joins, no routed server is stopped, and no deadline runs"
    )
}

pub(super) fn started(server: &ServerRef, hook: Hook, attempt: u32) -> String {
    match (hook, attempt) {
        (Hook::AfterDelete, 1) => format!("the {hook} hook runs for {server}"),
        (_, 1) => format!("{server} waits for its {hook} hook"),
        _ => format!("the {hook} hook runs again for {server} (try {attempt})"),
    }
}

pub(super) fn ended(server: &ServerRef, hook: Hook, exit: HookExit, given_up: bool) -> String {
    let end = if given_up {
        ", and after an hour of tries it is given up"
    } else {
        ""
    };
    format!("the {hook} hook for {server} {}{end}", hook_exit(exit))
}
