//! Which servers have work, and how a removal waits for it.

use tidemark_events::{BusyReading, Minute, RemoveCause, ServerInfo, Span, Time, Warning};

use super::drill;
use super::paid_hour::{SHUTDOWN_LEAD, paid_until};
use super::state::{Member, Servers, Work};

/// What an idle server's hook and drain are given of its paid hour.
const IDLE_DRAIN: Span = Span::minutes(2);
/// With less left of the hour, it works through the next one, which it would be billed for anyway.
const QUICKEST_REMOVAL: Span = Span(150);
/// The window waits for jobs, so requests in flight get only this.
const LAST_REQUESTS: Span = Span(30);
const WINDOW_OF_THE_FAILED: Span = Span::minutes(1);
const UNKNOWN_WARNED_AFTER: Span = Span::minutes(5);

/// One that is off or has failed is not asked.
pub fn is_asked(servers: &Servers, member: &Member) -> bool {
    let has_failed = match member.leaving() {
        Some(leaving) => leaving.cause.is_failure() || drill::never_got_ready(servers, member),
        None => member.has_failed(),
    };
    servers.settings().busy.is_some()
        && member.managed().is_some()
        && !has_failed
        && !member.is_off()
}

/// Unknown is busy, and so is a reading from before the last minute.
pub fn may_have_work(servers: &Servers, member: &Member, minute: Minute) -> bool {
    let work = member.work();
    is_asked(servers, member)
        && !work.is_some_and(|it| it.reading.is_idle() && minute <= it.read_in + 1)
}

/// How long a removal is expected to take before its shutdown.
pub fn usual_drain(servers: &Servers) -> Span {
    match servers.settings().busy {
        Some(_) => IDLE_DRAIN,
        None => servers.settings().drain_window,
    }
}

/// The longest that this server's hook, its drain probe and its jobs are each waited for.
pub fn drain_window(servers: &Servers, member: &Member) -> Span {
    let window = servers.settings().drain_window;
    match servers.settings().busy.is_some() && !is_asked(servers, member) {
        true => window.min(WINDOW_OF_THE_FAILED),
        false => window,
    }
}

/// From leaving the load balancer until it is released.
pub fn wait_after_detach(servers: &Servers) -> Span {
    let window = servers.settings().drain_window;
    match servers.settings().busy {
        Some(_) => window.min(LAST_REQUESTS),
        None => window,
    }
}

/// A server that scale-in chose works on until then.
pub fn works_until(info: &ServerInfo, chosen: Time) -> Time {
    paid_until(info.created, chosen + QUICKEST_REMOVAL) - SHUTDOWN_LEAD - IDLE_DRAIN
}

/// What becomes of a leaving server that turns out to have work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfBusy {
    Keep,
    WaitUntil(Time),
}

/// `None` for one that goes without being asked.
pub fn if_busy(servers: &Servers, member: &Member, now: Time) -> Option<IfBusy> {
    let leaving = member.leaving()?;
    if !is_asked(servers, member) || member.is_shutting_down() {
        return None;
    }
    if leaving.cause == RemoveCause::ScaleIn {
        return Some(IfBusy::Keep);
    }
    let since = leaving.jobs.map_or(now, |it| it.since);
    let until = since + servers.settings().drain_window;
    (now < until).then_some(IfBusy::WaitUntil(until))
}

/// A drill's server that seems never to have got ready may have come up since. It is waited for
/// only if it answers.
pub fn gets_a_last_question(servers: &Servers, member: &Member, now: Time) -> bool {
    let may_have_come_up = drill::never_got_ready(servers, member) && !member.is_off();
    may_have_come_up || if_busy(servers, member, now).is_some()
}

pub fn warning(servers: &Servers, now: Time) -> Option<Warning> {
    servers.settings().busy.as_ref()?;
    let (mut names, mut first_cause) = (Vec::new(), None);
    for member in servers
        .managed()
        .filter(|it| is_asked(servers, it) && !it.is_on_its_way())
    {
        if let Some(work) = member.work()
            && work
                .unknown_since
                .is_some_and(|since| now >= since + UNKNOWN_WARNED_AFTER)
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

pub(super) fn take_readings(servers: &mut Servers, read_in: Minute, all: &[BusyReading], at: Time) {
    for reading in all {
        let mut members = servers.members.iter_mut();
        let Some(member) = members.find(|it| it.id() == Some(reading.server)) else {
            continue;
        };
        // No server is expected to answer while it boots.
        let is_unknown = reading.jobs.is_none() && !member.is_on_its_way();
        if let Some(managed) = member.managed_mut() {
            let earlier = managed.work.as_ref().and_then(|it| it.unknown_since);
            managed.work = Some(Work {
                read_in,
                reading: reading.clone(),
                unknown_since: is_unknown.then_some(earlier.unwrap_or(at)),
            });
        }
    }
}
