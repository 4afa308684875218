//! Which servers have work, and how a removal waits for it.

use super::drill;
use tidemark_events::{Minute, RemoveCause, ServerInfo, Span, Time, Warning};

use super::paid_hour::{SHUTDOWN_LEAD, paid_until};
use crate::{Group, Life, Member};

/// What an idle server's hook and drain are given of its paid hour.
const IDLE_DRAIN: Span = Span::minutes(2);
/// With less left of the hour, it works through the next one, which it would be billed for anyway.
const QUICKEST_REMOVAL: Span = Span(150);
/// The window waits for jobs, so requests in flight get only this.
const LAST_REQUESTS: Span = Span(30);
const WINDOW_OF_THE_FAILED: Span = Span::minutes(1);
const UNKNOWN_WARNED_AFTER: Span = Span::minutes(5);

/// One that is off or has failed is not asked.
pub fn is_asked(group: &Group, member: &Member) -> bool {
    let has_failed = match member.life {
        Life::Leaving { cause, .. } => cause.is_failure() || drill::never_got_ready(group, member),
        life => life == Life::Failed,
    };
    group.settings().busy.is_some()
        && member.managed.is_some()
        && !has_failed
        && !member.is_off()
        && member.info.is_some()
}

/// Unknown is busy, and so is a reading from before the last minute.
pub fn may_have_work(group: &Group, member: &Member, minute: Minute) -> bool {
    let work = member.managed.as_ref().and_then(|it| it.work.as_ref());
    is_asked(group, member)
        && !work.is_some_and(|it| it.reading.is_idle() && minute <= it.read_in + 1)
}

/// How long a removal is expected to take before its shutdown.
pub fn usual_drain(group: &Group) -> Span {
    match group.settings().busy {
        Some(_) => IDLE_DRAIN,
        None => group.settings().drain_window,
    }
}

/// The longest that this server's hook, its drain probe and its jobs are each waited for.
pub fn drain_window(group: &Group, member: &Member) -> Span {
    let window = group.settings().drain_window;
    match group.settings().busy.is_some() && !is_asked(group, member) {
        true => window.min(WINDOW_OF_THE_FAILED),
        false => window,
    }
}

/// From leaving the load balancer until it is released.
pub fn wait_after_detach(group: &Group) -> Span {
    let window = group.settings().drain_window;
    match group.settings().busy {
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
pub fn if_busy(group: &Group, member: &Member, now: Time) -> Option<IfBusy> {
    let Life::Leaving { cause, .. } = member.life else {
        return None;
    };
    if !is_asked(group, member) || member.is_shutting_down() {
        return None;
    }
    if cause == RemoveCause::ScaleIn {
        return Some(IfBusy::Keep);
    }
    let since = member.managed.as_ref()?.draining_since.unwrap_or(now);
    let until = since + group.settings().drain_window;
    (now < until).then_some(IfBusy::WaitUntil(until))
}

/// A drill's server that seems never to have got ready may have come up since. It is waited for
/// only if it answers.
pub fn gets_a_last_question(group: &Group, member: &Member, now: Time) -> bool {
    let may_have_come_up = drill::never_got_ready(group, member) && !member.is_off();
    may_have_come_up || if_busy(group, member, now).is_some()
}

pub fn warning(group: &Group, now: Time) -> Option<Warning> {
    group.settings().busy.as_ref()?;
    let (mut servers, mut first_cause) = (Vec::new(), None);
    for member in group
        .managed()
        .filter(|it| is_asked(group, it) && !it.is_on_its_way())
    {
        if let Some(work) = member.managed.as_ref().and_then(|it| it.work.as_ref())
            && work
                .unknown_since
                .is_some_and(|since| now >= since + UNKNOWN_WARNED_AFTER)
        {
            servers.push(member.name.clone());
            first_cause = first_cause.or(work.reading.cause.clone());
        }
    }
    Some(Warning::BusyUnknown {
        servers,
        cause: first_cause?,
    })
}
