//! Answers from the log alone, with no token and no network.

use std::ops::ControlFlow;
use std::sync::mpsc;

use crate::clock::Position;
use crate::verify::Verification;
use tidemark_engine::{STATE_SHAPE, State};
use tidemark_events::{Commit, Seq, Time};
use tidemark_store::{Error, Log, commits, format};

/// A snapshot is taken at the end of each day, and this often within a busy one.
pub const EVENTS_PER_SNAPSHOT: Seq = 50_000;
const READ_AHEAD_BATCHES: usize = 8;
const COMMITS_PER_BATCH: usize = 128;

/// The state at the head of the log, or as it was at `until`. Snapshots that are missing on the way
/// there are made.
pub fn state(log: &dyn Log, until: Option<Time>) -> Result<State, Error> {
    state_at(log, Position::of(log, until)?)
}

pub fn state_at(log: &dyn Log, until: Position) -> Result<State, Error> {
    let start = snapshot_before(log, until).unwrap_or_default();
    let mut kept = start.seq;
    fold(log, start, until, |state, next| {
        if state.seq > kept
            && (next.at.day() != state.at.day() || state.seq >= kept + EVENTS_PER_SNAPSHOT)
        {
            kept = state.seq;
            if let Err(error) = format::encode_cache(state)
                .and_then(|it| log.keep_snapshot(STATE_SHAPE, kept, state.at, &it))
            {
                tracing::warn!("a snapshot was not kept: {error}");
            }
        }
    })
}

fn snapshot_before(log: &dyn Log, until: Position) -> Option<State> {
    let mut time = until.time;
    loop {
        let state: State = format::decode_cache(&log.snapshot(STATE_SHAPE, time)?).ok()?;
        if state.seq <= until.last {
            return Some(state);
        }
        // It is from after a step of the clock.
        time = Time(time.min(state.at).0 - 1);
    }
}

/// Recomputes every decision from the very first event, trusting no snapshot.
pub fn verify(log: &dyn Log, until: Option<Time>) -> Result<(State, Verification), Error> {
    let mut verification = Verification::default();
    let state = fold(
        log,
        State::default(),
        Position::of(log, until)?,
        |before, commit| verification.check(before, commit),
    )?;
    Ok((state, verification))
}

/// Shows `visit` each commit up to `until`, with the state before it.
pub fn fold(
    log: &dyn Log,
    mut state: State,
    until: Position,
    mut visit: impl FnMut(&State, &Commit),
) -> Result<State, Error> {
    scan(log, state.seq + 1, |commit| {
        if until.is_before(commit) {
            return ControlFlow::Break(());
        }
        visit(&state, commit);
        state.apply(commit);
        ControlFlow::Continue(())
    })?;
    Ok(state)
}

/// Decoding costs as much as folding, so another thread reads ahead.
pub fn scan(
    log: &dyn Log,
    from: Seq,
    mut visit: impl FnMut(&Commit) -> ControlFlow<()>,
) -> Result<(), Error> {
    let (send, batches) = mpsc::sync_channel::<Vec<Commit>>(READ_AHEAD_BATCHES);
    // A batch is freed by the thread that made it, or the two would queue for the allocator's lock.
    let (give_back, spent) = mpsc::channel();
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let mut all = commits(log, from).peekable();
            while all.peek().is_some() {
                spent.try_iter().for_each(drop::<Vec<Commit>>);
                let mut batch = Vec::with_capacity(COMMITS_PER_BATCH);
                let outcome = all
                    .by_ref()
                    .take(COMMITS_PER_BATCH)
                    .try_for_each(|it| it.map(|it| batch.push(it)));
                if send.send(batch).is_err() || outcome.is_err() {
                    return outcome;
                }
            }
            Ok(())
        });
        for batch in batches {
            if batch.iter().try_for_each(&mut visit).is_break() {
                return Ok(());
            }
            let _ = give_back.send(batch);
        }
        reader
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
