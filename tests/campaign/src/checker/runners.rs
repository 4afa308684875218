//! Runners that switch themselves off without working are not bought again and again.

use chrono::TimeDelta;
use tidemark_sim::cloud::ServerRecord;

use super::{Case, Verdict, exists, require};
use crate::fault_log::Instant;

/// A runner that is off so soon has exited early.
const EARLY: TimeDelta = TimeDelta::minutes(3);
const EXITS_IN_A_ROW: usize = 3;
/// The longest back-off, and the slowest boot of the server that is tried after it.
const BLAMED_FOR: TimeDelta = TimeDelta::minutes(30 + 25);
/// Back-offs of 5, 10 and 20 minutes leave room for two tries in this time.
const SPAN: TimeDelta = TimeDelta::minutes(30);
const TRIES: usize = 2;

pub(super) fn check(case: &Case<'_>) -> Verdict {
    if !case.place.site.jobs.is_some_and(|it| it.are_last) {
        return Ok(());
    }
    for last in case.servers().filter(|it| early_exit(it).is_some()) {
        let (from, to) = (last.created - SPAN, last.created);
        let minutes = || (0..=SPAN.num_minutes()).map(|age| to - TimeDelta::minutes(age));
        let managed = || case.servers().filter(|it| !it.own);
        let demand = |at| case.minute(at).map(|it| it.demand);
        let reads = case
            .roster
            .reads
            .iter()
            .filter(|it| (from..=to).contains(&it.at));
        let is_plain = reads.count() as i64 >= SPAN.num_minutes()
            && case.all.clock.unbroken_since(to) < from
            && minutes().all(|at| demand(at) == demand(to) && demand(at) > Some(0.0))
            && managed().all(|it| early_exit(it).is_some() || !minutes().any(|at| exists(it, at)));

        // Those that were on their way at the third exit were bought before it could be known.
        let at_once = minutes().map(|at| managed().filter(|it| exists(it, at)).count());
        let most = EXITS_IN_A_ROW + at_once.max().unwrap_or(0) + TRIES;
        let bought = managed()
            .filter(|it| (from..=to).contains(&it.created))
            .count();
        require(!is_plain || bought <= most, to, "early exits", || {
            format!(
                "{bought} runners in {} minutes took no job",
                SPAN.num_minutes()
            )
        })?;
    }
    Ok(())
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
