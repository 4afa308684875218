//! State from the log alone, with no token and no network.

use tidemark_engine::{State, Verification};
use tidemark_events::{Commit, Time};
use tidemark_store::{Error, Log, commits};

/// The state at the head of the log, or as it was at `until`.
pub fn state(log: &dyn Log, until: Option<Time>) -> Result<State, Error> {
    fold(log, State::default(), until, |_, _| {})
}

/// Recomputes every decision from the very first event, trusting no snapshot.
pub fn verify(log: &dyn Log, until: Option<Time>) -> Result<(State, Verification), Error> {
    let mut verification = Verification::default();
    let state = fold(log, State::default(), until, |before, commit| verification.check(before, commit))?;
    Ok((state, verification))
}

fn fold(
    log: &dyn Log,
    mut state: State,
    until: Option<Time>,
    mut visit: impl FnMut(&State, &Commit),
) -> Result<State, Error> {
    for commit in commits(log, state.seq + 1) {
        let commit = commit?;
        if until.is_some_and(|until| commit.at > until) {
            break;
        }
        visit(&state, &commit);
        state.apply(&commit);
    }
    Ok(state)
}
