//! Runners that switch themselves off without working are not bought again and again.

use chrono::TimeDelta;
use tidemark_events::{Event, RemoveCause, Warning};
use tidemark_sim::cloud::ServerRecord;

use super::{Case, Verdict, exists, require};
use crate::fault_log::Instant;

/// A runner that is off so soon has exited early.
const EARLY: TimeDelta = TimeDelta::minutes(3);
const EXITS_IN_A_ROW: usize = 3;
/// The longest back-off, and the slowest boot of the server that is tried after it.
const BLAMED_FOR: TimeDelta = TimeDelta::minutes(30 + 25);
/// The first back-off, less the minute in which it begins.
const PAUSE: TimeDelta = TimeDelta::minutes(4);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let mut exits = Vec::new();
    for (at, event) in case.claims.all() {
        let Event::RemovalStarted {
            server,
            cause: RemoveCause::Finished,
        } = event
        else {
            continue;
        };
        exits.extend(server.id.and_then(|id| case.server(id.0)));
        let Some(row) = exits.last_chunk::<EXITS_IN_A_ROW>() else {
            continue;
        };
        let from = row.iter().map(|it| it.created).min().unwrap_or(at) - TimeDelta::minutes(1);
        let is_request = |event: &Event| matches!(event, Event::ServerRequested { .. });
        // The decision that removes the last of them must not ask for another.
        let mut in_the_pause = case.claims.between(at - TimeDelta::seconds(1), at + PAUSE);
        let is_right =
            !in_the_pause.any(is_request) || !has_only_early_exits(case, from, at + PAUSE);
        require(is_right, at + PAUSE, "early exits", || {
            format!("{server} was the third runner in a row that took no job, and more were bought")
        })?;
    }
    Ok(())
}

/// Whether every runner of that time exited early, the load never fell, and nothing else changed.
fn has_only_early_exits(case: &Case<'_>, from: Instant, to: Instant) -> bool {
    let minutes = || {
        (0..=(to - from).num_minutes())
            .rev()
            .map(|age| to - TimeDelta::minutes(age))
    };
    let demands = minutes().map(|at| case.minute(at).map(|it| it.demand));
    let reads = case
        .roster
        .reads
        .iter()
        .filter(|it| (from..=to).contains(&it.at));
    let is_a_change = |event: &Event| {
        matches!(
            event,
            Event::SettingsChanged(_)
                | Event::BlueprintResolved { .. }
                | Event::OrderGiven { .. }
                | Event::WarningRaised {
                    warning: Warning::ImageRolledBack { .. }
                }
        )
    };
    let mut runners = case
        .servers()
        .filter(|it| !it.own && minutes().any(|at| exists(it, at)));
    demands.is_sorted()
        && reads.count() as i64 >= (to - from).num_minutes()
        && case.all.clock.unbroken_since(to) < from
        && !case.claims.between(from, to).any(is_a_change)
        && runners.all(|it| early_exit(it).is_some() || it.created >= to - PAUSE)
}

/// When it switched itself off, if that was early and it never had a job.
fn early_exit(server: &ServerRecord) -> Option<Instant> {
    off_within(server, EARLY).filter(|_| server.jobs.is_empty())
}

fn off_within(server: &ServerRecord, limit: TimeDelta) -> Option<Instant> {
    let run = server.ran.first()?;
    let is_its_own_doing =
        |off: &Instant| server.shutdown.is_none_or(|it| *off < it) && server.deleted != Some(*off);
    run.until
        .filter(|off| *off - run.from <= limit)
        .filter(is_its_own_doing)
}

/// Reads are a minute apart, so they may miss a short job, and see a start a minute late.
pub(super) fn have_exited_early(case: &Case<'_>, at: Instant) -> bool {
    let exits = case
        .servers()
        .filter_map(|it| off_within(it, EARLY + TimeDelta::minutes(1)));
    let exits: Vec<_> = exits.filter(|off| *off <= at).collect();
    case.claims.settings(at).is_some_and(|it| it.ephemeral)
        && exits.len() >= EXITS_IN_A_ROW
        && exits.iter().any(|off| at - *off <= BLAMED_FOR)
}
