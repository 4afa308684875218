//! Once told to stop, a server only goes forward: a counted worker can take a job.

use chrono::TimeDelta;
use tidemark_events::{Event, Hook, ServerRef};

use super::roster::Decided;
use super::{Case, Verdict, hooks, require};
use crate::fault_log::Instant;

pub(super) fn check(case: &Case<'_>) -> Verdict {
    for (at, event) in case.claims.all() {
        if let Event::ServerTakenBack { server, .. } = event {
            check_way_back(case, server, at)?;
            let is_its = |it: &Decided<'_>| it.at == at && it.events.contains(event);
            require(
                case.roster.decisions.iter().any(is_its),
                at,
                "take-back",
                || format!("no decision took {server} back"),
            )?;
        }
    }
    for decided in &case.roster.decisions {
        let at = decided.at;
        // A server that this decision removes is told to stop within the same second.
        let before = at - TimeDelta::seconds(1);
        let counted = decided.counted.surely.iter();
        for server in counted.filter_map(|id| case.server(*id)) {
            // One that was handed over is the user's to start again.
            let is_stopped =
                server.was_told_to_stop(before) && case.claims.is_managed_by_id(server.id, at);
            require(!is_stopped, at, "stopped worker", || {
                format!("{} counts, and takes no job", server.name)
            })?;
        }
    }
    Ok(())
}

/// Nothing undoes a drain call, and only `before_serve` undoes `before_remove`.
fn check_way_back(case: &Case<'_>, server: &ServerRef, at: Instant) -> Verdict {
    let Some(record) = server.id.and_then(|id| case.server(id.0)) else {
        return Ok(());
    };
    let is_drained = record.drain_called.is_some_and(|it| it <= at);
    require(!is_drained, at, "stopped worker", || {
        format!("{server} was taken back after its drain call")
    })?;
    let mut runs = hooks::runs(case, Hook::BeforeRemove, &record.name);
    let is_stopped = runs.any(|it| (record.created..at).contains(&it.started));
    let can_start = case.place.hooks.contains(&Hook::BeforeServe);
    require(!is_stopped || can_start, at, "stopped worker", || {
        format!("{server} was taken back after before_remove, with no hook to undo that")
    })
}
