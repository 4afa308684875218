//! What a managed server needs next, in the state that it is in. `fold/member.rs` moves it on.

use crate::rules::busy::IfBusy;
use tidemark_events::Hook;
use tidemark_events::{DrillStep, Power, RemoveCause, ServerInfo, Span, Step, Target, Time};

use crate::rules::paid_hour::{DELETE_MARGIN, SHUTDOWN_LEAD, paid_until};
use crate::rules::{brake, busy, drill, hooks, labels, ownership, removal};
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
    if !group.may_act_on(member) {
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
        _ if member.is_drill() => at_once(drill_step(group, member, managed, now)?),
        _ if is_being_handed_over(group) => at_once(hand_over(group, member, managed, now)?),
        _ => at_once(enter(group, member, managed, now)?),
    };
    if let Some(failure) = &managed.step_failure
        && failure.step == due.step
    {
        due.at = due.at.max(failure.retry_at);
    }
    Some(due)
}

/// A drill's server enters as any other, but joins only if it was told to.
fn drill_step(group: &Group, member: &Member, managed: &Managed, now: Time) -> Option<Step> {
    match drill::awaited(group, drill::of(group, member)?)? {
        DrillStep::Create | DrillStep::Attach => enter(group, member, managed, now),
        DrillStep::Boot if !managed.actions.is_empty() => Some(Step::FollowActions),
        DrillStep::Boot => Some(Step::AwaitRunning),
        DrillStep::Ready => Some(Step::Probe),
        DrillStep::Metrics => Some(Step::Measure),
        _ => None,
    }
}

fn is_being_handed_over(group: &Group) -> bool {
    group
        .orders
        .retirement
        .as_ref()
        .is_some_and(|retirement| retirement.keep)
}

/// A server that the user keeps is first put on the load balancer, unless it is overdue.
fn hand_over(group: &Group, member: &Member, managed: &Managed, now: Time) -> Option<Step> {
    let deadline = group.settings().readiness_deadline.whole_minutes();
    let may_still_arrive = matches!(member.life, Life::OnItsWay { minutes } if minutes <= deadline);
    if may_still_arrive {
        let step = enter(group, member, managed, now);
        if step.is_some() || member.awaits_hook(Hook::BeforeServe) {
            return step;
        }
    }
    Some(Step::Disown)
}

fn enter(group: &Group, member: &Member, managed: &Managed, now: Time) -> Option<Step> {
    let Some(info) = &member.info else {
        return group.cloud.strangers.is_empty().then_some(Step::Create);
    };
    // Under a freeze, a deploy tool may have taken it off the load balancer.
    let is_left_off = managed.ever_attached && group.is_frozen(now);
    if managed.start_failure.is_some() || member.life == Life::Finished {
        return None;
    }
    let joining = labels::of(group, member);
    let (has_joined, join) = match joining.is_empty() {
        true => (member.target != Target::None, Step::Attach),
        false => (labels::has_all(&info.labels, &joining), Step::Label),
    };
    let awaits_hook = member.awaits_hook(Hook::BeforeServe);
    if has_joined && !awaits_hook {
        return settle(member, managed, join);
    }
    if !managed.actions.is_empty() {
        return Some(Step::FollowActions);
    }
    let is_booting = member.is_on_its_way() && info.power != Power::Off;
    if awaits_hook {
        return (is_booting && !hooks::is_up(member)).then_some(Step::AwaitRunning);
    }
    if is_left_off || group.settings().load_balancer.is_none() {
        return None;
    }
    if info.power != Power::Running || !info.firewalls_applied {
        return is_booting.then_some(Step::AwaitRunning);
    }
    // Whoever took Tidemark's labels off a server has taken charge of its others too.
    (join == Step::Attach || ownership::owns(group, member)).then_some(join)
}

/// What is left to do for a server that has joined.
fn settle(member: &Member, managed: &Managed, join: Step) -> Option<Step> {
    if join != Step::Label {
        return None;
    }
    // A crash came between the call and its event.
    let is_unrecorded = managed
        .labelling
        .map_or(member.is_on_its_way(), |it| !it.are_on);
    if is_unrecorded {
        return Some(Step::Label);
    }
    let may_unpin = member.target == Target::Selected && !managed.pinned_firewalls.is_empty();
    may_unpin.then_some(Step::UnpinFirewalls)
}

/// Whether nothing holds a leaving server where it is.
pub(crate) fn may_go_on_leaving(group: &Group, member: &Member, now: Time) -> bool {
    let (Life::Leaving { cause, exit }, Some(managed)) = (member.life, &member.managed) else {
        return false;
    };
    if ownership::obstacle(group, member).is_some() {
        return false;
    }
    // A server that was told to finish or to stop is of no more use, so nothing waits for it.
    let is_past_return = managed.drain_called || matches!(exit, Exit::Stopping { .. });
    if is_past_return || matches!(cause, RemoveCause::Retired | RemoveCause::Drilled) {
        return true;
    }
    let is_braked = brake::is_on(group) && !brake::lets_through(group, member);
    !is_braked && !removal::is_barred(group, now)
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
            _ if !may_go_on_leaving(self.group, self.member, now) => return None,
            Exit::Working { until } => (Step::AskBusy, until),
            Exit::Chosen if has_drain_probe && self.member.is_running() => {
                (Step::CallDrain, self.after_the_hook(now)?)
            }
            Exit::Chosen => (self.leave_the_balancer()?, self.after_the_hook(now)?),
            Exit::Detaching { .. } => (self.leave_the_balancer()?, now),
            Exit::Released if self.has_joining_labels() => (Step::Unlabel, now),
            Exit::Released => (Step::Shutdown, self.shutdown_time(now)),
            Exit::Stopping { .. } if self.info.power == Power::Off => (Step::Delete, now),
            Exit::Stopping {
                signalled: false, ..
            } if self.may_signal_again() => (Step::Shutdown, now),
            Exit::Stopping { since, .. } => (Step::Delete, self.delete_time(since)),
        };
        let at = match step {
            Step::Shutdown | Step::Delete => at.max(self.after_its_jobs(now)),
            _ => at,
        };
        Some(Due { step, at })
    }

    /// The step asks once more, so this only spares it the calls while a job is known to run.
    fn after_its_jobs(&self, now: Time) -> Time {
        match busy::if_busy(self.group, self.member, now) {
            Some(IfBusy::WaitUntil(until))
                if self
                    .managed
                    .work
                    .as_ref()
                    .is_some_and(|it| !it.reading.is_idle()) =>
            {
                until
            }
            _ => Time::default(),
        }
    }

    /// When its `before_remove` hook has succeeded or has had its time.
    fn after_the_hook(&self, now: Time) -> Option<Time> {
        match &self.managed.hook {
            Some(run) => Some(now.max(run.started? + busy::drain_window(self.group, self.member))),
            None => Some(now),
        }
    }

    fn has_joining_labels(&self) -> bool {
        labels::has_any(&self.info.labels, &labels::of(self.group, self.member))
    }

    /// `None` while the selector has yet to follow the labels.
    fn leave_the_balancer(&self) -> Option<Step> {
        let are_recorded_on = self.managed.labelling.is_some_and(|it| it.are_on);
        if are_recorded_on || self.has_joining_labels() {
            return Some(Step::Unlabel);
        }
        (self.member.target != Target::Selected).then_some(Step::Detach)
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
        let has_worked_it_out =
            self.cause == RemoveCause::ScaleIn && self.group.settings().busy.is_some();
        self.cause.is_surplus()
            && !has_worked_it_out
            && !self.managed.drain_called
            && self.group.settings().load_balancer.is_some()
    }
}
