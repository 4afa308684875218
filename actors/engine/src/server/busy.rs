//! Which servers have work, and how a removal waits for it.

use tidemark_events::{
    Busy, BusyReading, Hook, Minute, RemoveCause, ServerInfo, Span, Time, Warning,
};

use super::drill;
use super::paid_hour::{SHUTDOWN_LEAD, paid_until};
use super::routing::Route;
use super::state::{Exit, Member, Servers, Setup, Wait, Work};

/// The last `busy` check comes this long after a server has stopped taking work, since an answer
/// may be one scrape old.
const ANSWER_CATCHES_UP: Span = Span(90);
/// The longest wait for requests in flight under `busy`, where `drain_window` is sized for jobs.
const LONGEST_FOR_REQUESTS: Span = Span::minutes(5);
/// The part of an idle server's paid hour that is set aside for its hook and drain probe.
const TIME_TO_TELL: Span = Span(30);
/// If less than this would be left of the paid hour after the drain, the server works through the
/// next hour, which would be billed anyway.
const TIME_TO_DELETE: Span = Span(80);
const BETWEEN_QUESTIONS: Span = Span(20);
const WINDOW_OF_THE_FAILED: Span = Span::minutes(1);
const REQUESTS_OF_THE_FAILED: Span = Span(30);
/// How long a busy server's reads may fail before it is stopped, so that a few failed reads do not
/// cut off a job that has outlasted `drain_window`.
const SILENCE_AFTER_A_JOB: Span = Span::minutes(10);
/// The series of a job that still runs may be missing this long, as when Prometheus restarts.
const SERIES_MAY_LAPSE: Span = Span::minutes(4);
const UNKNOWN_WARNED_AFTER: Span = Span::minutes(5);

/// Whether the server's `busy` answers count. A server that is off or has failed is not asked.
pub fn is_asked(servers: &Servers, member: &Member) -> bool {
    may_answer(servers, member) && !(member.is_leaving() && drill::never_got_ready(servers, member))
}

/// Whether the server gets a `busy` check just before it is stopped. A drill's server that seems
/// never to have got ready may have come up since, and is waited for if it answers.
pub fn gets_a_last_question(servers: &Servers, member: &Member) -> bool {
    may_answer(servers, member) && !member.is_shutting_down()
}

fn may_answer(servers: &Servers, member: &Member) -> bool {
    // A worker may take jobs though it never became ready, as when only `before_serve` fails.
    let takes_jobs = member.is_leaving_for(RemoveCause::NotReady)
        && member.work().is_some_and(|it| it.has_had_a_job);
    let leaves_as_failed = member.leaving().is_some_and(|it| it.cause.is_failure());
    let has_failed = member.has_failed() || (leaves_as_failed && !takes_jobs);
    servers.settings().busy.is_some()
        && member.managed().is_some()
        && !has_failed
        && !member.is_off()
}

/// An unknown reading counts as busy, and so does a reading from before the last minute.
pub fn may_have_work(servers: &Servers, member: &Member, minute: Minute) -> bool {
    let is_idle = |work: &Work| is_done(&servers.setup, member, work) && minute <= work.read_in + 1;
    is_asked(servers, member) && !member.work().is_some_and(is_idle)
}

/// Whether the server reported that it is idle, or its worker has exited since.
fn is_done(setup: &Setup, member: &Member, work: &Work) -> bool {
    work.reading.is_idle() || has_exited(setup, member, work)
}

fn has_exited(setup: &Setup, member: &Member, work: &Work) -> bool {
    let has_heard = member.leaving().is_some_and(|it| it.told.has_heard);
    // A worker may exit straight after its last job, and never report 0.
    let is_sure = matches!(setup.settings().busy, Some(Busy::Probe(_)))
        || work
            .silence
            .is_some_and(|it| work.read_in >= (it.since + SERIES_MAY_LAPSE).minute());
    work.reading.absent && has_heard && (work.was_idle || (work.was_idle_when_told && is_sure))
}

/// Whether a drain probe that refuses the connection shows that the worker has exited. `answered`
/// is true if the probe answered earlier in this drain.
pub fn refusal_is_an_exit(member: &Member, answered: bool) -> bool {
    let has_heard = answered || member.leaving().is_some_and(|it| it.told.has_heard);
    has_heard
        && member
            .work()
            .is_some_and(|it| it.was_idle || it.was_idle_when_told)
}

/// Whether a server can be kept from taking more work.
pub fn can_be_stopped(setup: &Setup) -> bool {
    Route::exists(setup)
        || setup.settings().drain.is_some()
        || setup.hooks.contains(&Hook::BeforeRemove)
}

/// How long a removal is expected to take before its shutdown.
pub fn usual_drain(setup: &Setup) -> Span {
    match setup.settings().busy {
        Some(_) => Span(TIME_TO_TELL.0 + for_requests_and_answers(setup).0),
        None => setup.settings().drain_window,
    }
}

fn for_requests_and_answers(setup: &Setup) -> Span {
    match Route::exists(setup) {
        true => setup
            .settings()
            .drain_window
            .clamp(ANSWER_CATCHES_UP, LONGEST_FOR_REQUESTS),
        false => ANSWER_CATCHES_UP,
    }
}

/// The longest that this server's hook and its drain probe are each waited for.
pub fn drain_window(servers: &Servers, member: &Member) -> Span {
    let window = servers.settings().drain_window;
    match servers.settings().busy.is_some() && !is_asked(servers, member) {
        true => window.min(WINDOW_OF_THE_FAILED),
        false => window,
    }
}

/// The wait from when the server leaves the load balancer until it is released.
pub(super) fn wait_after_detach(servers: &Servers, member: &Member) -> Span {
    let window = servers.settings().drain_window;
    match servers.settings().busy {
        Some(_) if may_answer(servers, member) => for_requests_and_answers(&servers.setup),
        Some(_) => window.min(REQUESTS_OF_THE_FAILED),
        None => window,
    }
}

/// The shortest wait after the detach, for a server that has answered its drain probe.
pub(super) fn least_wait_after_detach(servers: &Servers, member: &Member) -> Span {
    match may_answer(servers, member) {
        true => ANSWER_CATCHES_UP,
        false => Span(0),
    }
}

/// Until when a server that scale-in chose keeps working. `drain` is the group's [`usual_drain`].
pub(super) fn works_until(info: &ServerInfo, drain: Span, chosen: Time) -> Time {
    paid_until(info.created, chosen + drain + TIME_TO_DELETE) - SHUTDOWN_LEAD - drain
}

/// How long a leaving server's shutdown waits, going by the server's last `busy` answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobWait {
    WhileItHasOne,
    Until(Time),
}

/// `None` if the server's last answer does not delay its shutdown.
pub fn job_wait(servers: &Servers, member: &Member, now: Time) -> Option<JobWait> {
    let (leaving, work) = (member.leaving()?, member.work()?);
    if !is_asked(servers, member)
        || member.is_shutting_down()
        || is_done(&servers.setup, member, work)
    {
        return None;
    }
    let mut until = leaving.jobs.map_or(now, |it| it.since) + servers.settings().drain_window;
    if leaving.cause.can_wait() {
        match work.silence {
            None => return Some(JobWait::WhileItHasOne),
            Some(_) if work.was_idle => {}
            Some(silence) => until = until.max(silence.since + SILENCE_AFTER_A_JOB),
        }
    }
    (now < until).then_some(JobWait::Until(until))
}

pub(crate) fn unknown_warning(servers: &Servers, now: Time) -> Option<Warning> {
    let (mut names, mut first_cause) = (Vec::new(), None);
    for member in servers
        .managed()
        .filter(|it| is_asked(servers, it) && !it.is_on_its_way())
    {
        if let Some(work) = member
            .work()
            .filter(|work| !is_done(&servers.setup, member, work))
            && work
                .silence
                .is_some_and(|it| now >= it.since + UNKNOWN_WARNED_AFTER)
        {
            names.push(member.name.clone());
            first_cause = first_cause.or(work.reading.cause.clone());
        }
    }
    Some(Warning::BusyUnknown {
        servers: names,
        cause: first_cause?,
    })
}

pub(crate) fn long_job_warning(servers: &Servers, now: Time) -> Option<Warning> {
    let is_overdue = |member: &&Member| {
        let told = member.leaving().and_then(|it| it.jobs);
        told.is_some_and(|it| now >= it.since + servers.settings().drain_window)
            && job_wait(servers, member, now) == Some(JobWait::WhileItHasOne)
    };
    let names: Vec<_> = servers
        .managed()
        .filter(is_overdue)
        .map(|it| it.name.clone())
        .collect();
    (!names.is_empty()).then_some(Warning::JobRunning { servers: names })
}

pub(super) fn take_readings(servers: &mut Servers, read_in: Minute, all: &[BusyReading], at: Time) {
    let drain = usual_drain(&servers.setup);
    for reading in all {
        let mut members = servers.members.iter_mut();
        if let Some(member) = members.find(|it| it.id() == Some(reading.server)) {
            note_work(member, reading, read_in, at);
            if !reading.is_idle() {
                work_on(member, drain, at);
            }
        }
    }
}

fn note_work(member: &mut Member, reading: &BusyReading, read_in: Minute, at: Time) {
    // No server is expected to answer while it boots.
    let is_silent = reading.jobs.is_none() && !member.is_on_its_way();
    let is_told = member
        .leaving()
        .is_some_and(|it| it.told.by_hook || it.told.by_probe);
    let Some(managed) = member.managed_mut() else {
        return;
    };
    let earlier = managed.work.take();
    let was_idle = match reading.jobs {
        Some(_) => reading.is_idle(),
        None => earlier.as_ref().is_some_and(|it| it.was_idle),
    };
    let silence = earlier.as_ref().and_then(|it| it.silence);
    managed.work = Some(Work {
        read_in,
        reading: reading.clone(),
        silence: is_silent.then_some(silence.unwrap_or(Wait::open(at))),
        has_had_a_job: (reading.jobs.is_some() && !reading.is_idle())
            || earlier.as_ref().is_some_and(|it| it.has_had_a_job),
        was_idle,
        was_idle_when_told: match is_told {
            true => earlier.is_some_and(|it| it.was_idle_when_told),
            false => was_idle,
        },
    });
}

/// A server that is not idle as its paid hour ends is asked again: soon while it could still go
/// within that hour, and otherwise as the next one ends.
fn work_on(member: &mut Member, drain: Span, at: Time) {
    let Some(end) = member.info().map(|info| works_until(info, drain, at)) else {
        return;
    };
    if let Some(Exit::Working { wait, overdue }) = member.leaving_mut().map(|it| &mut it.exit)
        && at >= wait.until
    {
        wait.until = end.max(at + BETWEEN_QUESTIONS);
        *overdue |= end > at;
    }
}
