//! No server is shut down with a job on it, unless it could not be known or waited for.

use chrono::TimeDelta;
use tidemark_events::{BusyReading, Event, Order, RemoveCause};
use tidemark_sim::cloud::{CutOff, ServerRecord};

use super::calls::AFTER_THE_LAST_JOB;
use super::{Case, Verdict, require};
use crate::fault_log::Instant;

/// A job may begin between the last question and the call.
const LAST_MOMENT: TimeDelta = TimeDelta::seconds(1);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    for server in case.servers() {
        if let Some(job) = &server.job_cut_off {
            require(is_allowed(case, server, job), job.at, "job", || {
                format!(
                    "{} was stopped with a job that began at {}",
                    server.name,
                    job.began.format("%T")
                )
            })?;
        }
    }
    Ok(())
}

fn is_allowed(case: &Case<'_>, server: &ServerRecord, job: &CutOff) -> bool {
    let removal = case.claims.last(job.at, |event| match event {
        Event::RemovalStarted { server: it, cause } => (*it.name == *server.name).then_some(*cause),
        _ => None,
    });
    let (Some((since, cause)), Some(settings)) = (removal, case.claims.settings(job.at)) else {
        return false;
    };
    let is_retired = case.claims.between(since, job.at).any(|it| {
        matches!(
            it,
            Event::OrderGiven {
                order: Order::Retire { .. },
                ..
            }
        )
    });
    let must_go = !matches!(cause, RemoveCause::ScaleIn | RemoveCause::Exchanged) || is_retired;
    let has_run_out = |since: Instant| {
        let waited = job.at - since + case.all.clock.gained_while_down(since, job.at) + LAST_MOMENT;
        waited.num_seconds() >= settings.drain_window.0.into()
    };
    if cause.is_failure() || (must_go && has_run_out(since)) {
        return true;
    }

    let Some((asked, answer)) = last_answer(case, server, job.at, |_| true) else {
        return false;
    };
    if answer.jobs.is_some() {
        return answer.is_idle() && came_too_late(case, server, job, asked);
    }
    // A server that does not answer is waited for until `drain_window` ends.
    let found_idle = match cause {
        RemoveCause::Exchanged => Some(since),
        _ => last_about(case, server, job.at, "server_found_idle"),
    };
    found_idle.is_some_and(|at| at >= since && has_run_out(at)) || seemed_to_exit(case, server, job)
}

fn last_answer<'a>(
    case: &Case<'a>,
    server: &ServerRecord,
    by: Instant,
    is_wanted: impl Fn(&BusyReading) -> bool,
) -> Option<(Instant, &'a BusyReading)> {
    case.claims.last(by, |event| match event {
        Event::BusyRead { servers, .. } => servers
            .iter()
            .find(|it| it.server.0 == server.id && is_wanted(it)),
        _ => None,
    })
}

fn last_about(case: &Case<'_>, server: &ServerRecord, by: Instant, kind: &str) -> Option<Instant> {
    let is_it =
        |event: &Event| (event.kind() == kind && event.server()?.id?.0 == server.id).then_some(());
    case.claims.last(by, is_it).map(|(at, ())| at)
}

/// The last question could not show the job. Where answers lag, that can only be so if the server
/// took it long after it should have stopped: its hook failed, or someone made it a target again.
fn came_too_late(case: &Case<'_>, server: &ServerRecord, job: &CutOff, asked: Instant) -> bool {
    let lag = TimeDelta::from_std(case.place.site.busy_lag).unwrap_or_default();
    let detached = last_about(case, server, asked, "server_detached");
    let has_waited = detached.is_some_and(|at| {
        asked - at + case.all.clock.gained_while_down(at, asked) + LAST_MOMENT >= AFTER_THE_LAST_JOB
    });
    job.at - asked <= LAST_MOMENT && asked - lag <= job.began && (lag.is_zero() || has_waited)
}

/// It was idle, it was told to stop, and Prometheus then lost its series.
fn seemed_to_exit(case: &Case<'_>, server: &ServerRecord, job: &CutOff) -> bool {
    let was_idle = |at| {
        last_answer(case, server, at, |it| it.jobs.is_some()).is_some_and(|(_, it)| it.is_idle())
    };
    let told = server.told_to_stop.last().map(|it| it.from);
    (was_idle(job.at) || told.is_some_and(was_idle))
        && server.was_told_to_stop(job.at)
        && case
            .all
            .fault_log
            .was_series_hidden((case.place.project, server.id), job.at)
}
