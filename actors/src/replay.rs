//! Answers from the log alone, with no token and no network.

use std::ops::ControlFlow;

use tidemark_engine::{REVISION, State, Verification};
use tidemark_events::{Commit, Seq, Time};
use tidemark_store::{Error, Log, codec, commits};

/// A snapshot is taken at the end of each day, and this often within a busy one.
pub const EVENTS_PER_SNAPSHOT: Seq = 50_000;
const READ_AHEAD_BATCHES: usize = 4;
const COMMITS_PER_BATCH: usize = 512;

/// The state at the head of the log, or as it was at `until`. Snapshots that are missing on the way
/// there are made.
pub fn state(log: &dyn Log, until: Option<Time>) -> Result<State, Error> {
    let edition = format!("v{}r{REVISION}", env!("CARGO_PKG_VERSION"));
    let snapshot = log.snapshot(&edition, until.unwrap_or(Time(i64::MAX)));
    let start: State = snapshot.and_then(|envelope| codec::decompress(&envelope).ok()).unwrap_or_default();
    let mut kept = start.seq;
    fold(log, start, until, |state, next| {
        if state.seq > kept && (next.at.day() > state.at.day() || state.seq >= kept + EVENTS_PER_SNAPSHOT) {
            kept = state.seq;
            if let Err(error) = codec::compress(state).and_then(|it| log.keep_snapshot(&edition, kept, state.at, &it)) {
                tracing::warn!("a snapshot was not kept: {error}");
            }
        }
    })
}

/// Recomputes every decision from the very first event, trusting no snapshot.
pub fn verify(log: &dyn Log, until: Option<Time>) -> Result<(State, Verification), Error> {
    let mut verification = Verification::default();
    let state = fold(log, State::default(), until, |before, commit| verification.check(before, commit))?;
    Ok((state, verification))
}

/// Shows `visit` each commit up to `until`, with the state before it.
pub fn fold(
    log: &dyn Log,
    mut state: State,
    until: Option<Time>,
    mut visit: impl FnMut(&State, &Commit),
) -> Result<State, Error> {
    scan(log, state.seq + 1, |commit| {
        if until.is_some_and(|until| commit.at > until) {
            return ControlFlow::Break(());
        }
        visit(&state, commit);
        state.apply(commit);
        ControlFlow::Continue(())
    })?;
    Ok(state)
}

/// Decoding costs as much as folding, so another thread reads ahead.
pub fn scan(log: &dyn Log, from: Seq, mut visit: impl FnMut(&Commit) -> ControlFlow<()>) -> Result<(), Error> {
    let (send, batches) = std::sync::mpsc::sync_channel::<Vec<_>>(READ_AHEAD_BATCHES);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut all = commits(log, from).peekable();
            while all.peek().is_some() && send.send(all.by_ref().take(COMMITS_PER_BATCH).collect()).is_ok() {}
        });
        for commit in batches.into_iter().flatten() {
            if visit(&commit?).is_break() {
                break;
            }
        }
        Ok(())
    })
}
