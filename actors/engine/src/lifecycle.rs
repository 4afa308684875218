//! What a managed server needs next, in the state that it is in. `fold/member.rs` moves it on.

use tidemark_events::{Mode, Power, RemoveCause, ServerInfo, Span, Step, Target, Time};

use crate::rules::paid_hour::{DELETE_MARGIN, SHUTDOWN_LEAD, paid_until};
use crate::rules::{brake, ownership, removal};
use crate::{Exit, Group, Life, Managed, Member};

/// How long a server gets to stop by itself after its shutdown signal.
const SHUTDOWN_GRACE: Span = Span(60);
/// After so many failed shutdown calls, the delete goes ahead without one.
const SHUTDOWN_TRIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub step: Step,
    pub at: Time,
}

/// What the log says is wanted for this server and not yet done.
pub fn next_step(group: &Group, member: &Member, now: Time) -> Option<Due> {
    if group.settings().mode == Mode::Observe {
        return None;
    }
    let managed = member.managed.as_ref()?;
    let at_once = |step| Due { step, at: now };
    let mut due = match (member.life, &member.info) {
        _ if managed.unclaimed => at_once(Step::Claim),
        (Life::Leaving { .. }, None) => at_once(Step::Cancel),
        (Life::Leaving { cause, exit }, Some(info)) => Leaving {
            group,
            member,
            managed,
            info,
            cause,
            exit,
        }
        .next_step(now)?,
        _ if is_being_handed_over(group) => at_once(hand_over(group, member, managed, now)),
        _ => at_once(enter(group, member, managed, now)?),
    };
    if let Some(failure) = &managed.step_failure
        && failure.step == due.step
    {
        due.at = due.at.max(failure.retry_at);
    }
    Some(due)
}

fn is_being_handed_over(group: &Group) -> bool {
    group
        .orders
        .retirement
        .as_ref()
        .is_some_and(|retirement| retirement.keep)
}

/// A server that the user keeps is first put on the load balancer, unless it is overdue.
fn hand_over(group: &Group, member: &Member, managed: &Managed, now: Time) -> Step {
    let deadline = group.settings().readiness_deadline.whole_minutes();
    let may_still_arrive = matches!(member.life, Life::OnItsWay { minutes } if minutes <= deadline);
    if may_still_arrive && let Some(step) = enter(group, member, managed, now) {
        return step;
    }
    Step::Disown
}

fn enter(group: &Group, member: &Member, managed: &Managed, now: Time) -> Option<Step> {
    let Some(info) = &member.info else {
        return group.cloud.strangers.is_empty().then_some(Step::Create);
    };
    // Under a freeze, a deploy tool may have taken it off the load balancer.
    let is_left_off = managed.ever_attached && group.is_frozen(now);
    if managed.start_failure.is_some() || member.target != Target::None || is_left_off {
        return None;
    }
    if !managed.actions.is_empty() {
        return Some(Step::FollowActions);
    }
    group.settings().load_balancer.as_ref()?;
    if info.power == Power::Running && info.firewalls_applied {
        return Some(Step::Attach);
    }
    (member.is_on_its_way() && info.power != Power::Off).then_some(Step::AwaitRunning)
}

struct Leaving<'a> {
    group: &'a Group,
    member: &'a Member,
    managed: &'a Managed,
    info: &'a ServerInfo,
    cause: RemoveCause,
    exit: Exit,
}

impl Leaving<'_> {
    fn next_step(&self, now: Time) -> Option<Due> {
        let has_drain_probe = self.group.settings().drain.is_some();
        let (step, at) = match self.exit {
            Exit::Finishing { .. } => (Step::AwaitDrain, now),
            Exit::Draining { until } => (Step::Release, until),
            _ if self.must_wait(now) => return None,
            Exit::Chosen if has_drain_probe && self.member.is_running() => (Step::CallDrain, now),
            Exit::Chosen | Exit::Detaching { .. } => (Step::Detach, now),
            Exit::Released => (Step::Shutdown, self.shutdown_time(now)),
            Exit::Stopping { .. } if self.info.power == Power::Off => (Step::Delete, now),
            Exit::Stopping {
                signalled: false, ..
            } if self.may_signal_again() => (Step::Shutdown, now),
            Exit::Stopping { since, .. } => (Step::Delete, self.delete_time(since)),
        };
        Some(Due { step, at })
    }

    fn must_wait(&self, now: Time) -> bool {
        if ownership::obstacle(self.group, self.member).is_some() {
            return true;
        }
        // A server that was told to finish or to stop is of no more use, so nothing waits for it.
        let is_past_return =
            self.managed.drain_called || matches!(self.exit, Exit::Stopping { .. });
        if is_past_return || self.cause == RemoveCause::Retired {
            return false;
        }
        let is_braked = brake::is_on(self.group) && !brake::lets_through(self.group, self.member);
        is_braked || removal::is_barred(self.group, now)
    }

    fn may_signal_again(&self) -> bool {
        match &self.managed.step_failure {
            Some(failure) => failure.step == Step::Shutdown && failure.failures < SHUTDOWN_TRIES,
            None => true,
        }
    }

    fn shutdown_time(&self, now: Time) -> Time {
        if !self.waits_out_its_hour() {
            return now;
        }
        paid_until(self.info.created, now + DELETE_MARGIN) - SHUTDOWN_LEAD
    }

    fn delete_time(&self, signalled: Time) -> Time {
        let after_grace = signalled + SHUTDOWN_GRACE;
        if !self.waits_out_its_hour() {
            return after_grace;
        }
        after_grace.min(paid_until(self.info.created, signalled) - DELETE_MARGIN)
    }

    /// The wait costs nothing, and is worth it only for a server that returning load could use.
    fn waits_out_its_hour(&self) -> bool {
        self.cause.is_surplus()
            && !self.managed.drain_called
            && self.group.settings().load_balancer.is_some()
    }
}
