//! No server is shut down with a job on it, unless it could not be known or waited for.

use chrono::TimeDelta;
use tidemark_events::{BusyReading, Event, Order, RemoveCause, ServerRef};
use tidemark_sim::cloud::{CutOff, ServerRecord};

use super::calls::AFTER_THE_LAST_JOB;
use super::claims::Claims;
use super::{Case, Evidence, Verdict, require};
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

/// A server's removal, as far as it bears on a job that was cut off.
pub(super) struct Removal<'a> {
    all: &'a Evidence<'a>,
    claims: &'a Claims<'a>,
    server: &'a ServerRecord,
    job: &'a CutOff,
    since: Instant,
    cause: RemoveCause,
}

impl<'a> Removal<'a> {
    pub fn of(
        all: &'a Evidence<'a>,
        claims: &'a Claims<'a>,
        server: &'a ServerRecord,
        job: &'a CutOff,
    ) -> Option<Self> {
        // A reused server changes its name, and one that was only requested has no id.
        let is_it = |it: &ServerRef| {
            it.id
                .map_or(*it.name == *server.name, |id| id.0 == server.id)
        };
        let (since, cause) = claims.last(job.at, |event| match event {
            Event::RemovalStarted { server, cause } if is_it(server) => Some(*cause),
            _ => None,
        })?;
        Some(Self {
            all,
            claims,
            server,
            job,
            since,
            cause,
        })
    }

    /// The server had failed, or it had to go and had had its `drain_window`.
    pub fn could_not_wait(&self) -> bool {
        let is_a_retirement = |event: &Event| {
            matches!(
                event,
                Event::OrderGiven {
                    order: Order::Retire { .. },
                    ..
                }
            )
        };
        let is_retired = self
            .claims
            .between(self.since, self.job.at)
            .any(is_a_retirement);
        let must_go =
            !matches!(self.cause, RemoveCause::ScaleIn | RemoveCause::Exchanged) || is_retired;
        let only_missed_its_deadline =
            self.cause == RemoveCause::NotReady && self.had_shown_a_job();
        (self.cause.is_failure() && !only_missed_its_deadline)
            || (must_go && self.window_has_run_out(self.since))
    }

    /// Whether the last answer before the removal showed a job.
    fn had_shown_a_job(&self) -> bool {
        let answer = last_answer(self.claims, self.server, self.since, |_| true);
        answer.is_some_and(|(_, it)| it.jobs.is_some() && !it.is_idle())
    }

    fn window_has_run_out(&self, since: Instant) -> bool {
        let until = self.job.at;
        let waited = until - since + self.all.clock.gained_while_down(since, until) + LAST_MOMENT;
        let settings = self.claims.settings(until);
        settings.is_some_and(|it| waited.num_seconds() >= it.drain_window.0.into())
    }
}

fn is_allowed(case: &Case<'_>, server: &ServerRecord, job: &CutOff) -> bool {
    let Some(removal) = Removal::of(case.all, &case.claims, server, job) else {
        return false;
    };
    if removal.could_not_wait() {
        return true;
    }

    let Some((asked, answer)) = last_answer(&case.claims, server, job.at, |_| true) else {
        return false;
    };
    if answer.jobs.is_some() {
        return answer.is_idle() && came_too_late(case, server, job, asked);
    }
    // A server that does not answer is waited for until `drain_window` ends.
    let window_began = match removal.cause {
        RemoveCause::Exchanged => Some(removal.since),
        _ => last_about(case, server, job.at, "server_found_idle"),
    };
    window_began.is_some_and(|at| at >= removal.since && removal.window_has_run_out(at))
        || seemed_to_exit(case, server, job)
}

fn last_answer<'a>(
    claims: &Claims<'a>,
    server: &ServerRecord,
    by: Instant,
    is_wanted: impl Fn(&BusyReading) -> bool,
) -> Option<(Instant, &'a BusyReading)> {
    claims.last(by, |event| match event {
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
        last_answer(&case.claims, server, at, |it| it.jobs.is_some())
            .is_some_and(|(_, it)| it.is_idle())
    };
    let told = server.told_to_stop.last().map(|it| it.from);
    (was_idle(job.at) || told.is_some_and(was_idle))
        && server.was_told_to_stop(job.at)
        && case
            .all
            .fault_log
            .was_series_hidden((case.place.project, server.id), job.at)
}
