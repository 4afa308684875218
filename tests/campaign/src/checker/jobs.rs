//! No server is shut down with a job on it, unless it had to go and its drain window ran out.

use chrono::TimeDelta;
use tidemark_events::{Event, Order, RemoveCause};
use tidemark_sim::cloud::{CutOff, ServerRecord};

use super::{Case, Verdict, require};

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
    let must_go = cause != RemoveCause::ScaleIn || is_retired;
    let waited = job.at - since + case.all.clock.gained_while_down(since, job.at) + LAST_MOMENT;
    let has_run_out = must_go && waited.num_seconds() >= settings.drain_window.0.into();

    let asked = case.claims.last(job.at, |event| match event {
        Event::BusyRead { servers, .. } => servers
            .iter()
            .find(|it| it.server.0 == server.id)
            .map(|it| it.is_idle()),
        _ => None,
    });
    let came_too_late =
        asked.is_some_and(|(at, is_idle)| is_idle && at <= job.began && job.at - at <= LAST_MOMENT);
    cause.is_failure() || has_run_out || came_too_late
}
