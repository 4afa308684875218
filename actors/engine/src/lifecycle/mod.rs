//! A managed server's life as one state machine: `transitions` moves it on each event, and
//! [`next_step`] says what it needs in the state that it is in.

mod transitions;

use tidemark_events::{Mode, Power, RemoveCause, Span, Step, Target, Time};

use crate::paid_hour::{DELETE_MARGIN, SHUTDOWN_LEAD, paid_until};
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
    let managed = member
        .managed
        .as_ref()
        .filter(|_| group.settings().mode != Mode::Observe)?;
    let at_once = |step| Due { step, at: now };
    let due = match member.life {
        _ if managed.unclaimed => at_once(Step::Claim),
        Life::Leaving { .. } if member.info.is_none() => at_once(Step::Cancel),
        Life::Leaving { cause, exit } => leave(group, member, managed, cause, exit, now)?,
        _ => at_once(
            enter(group, member, managed, now)
                .filter(|_| !is_kept_as_it_is(group, member))
                .or(disown(group))?,
        ),
    };
    let retry_at = managed
        .step_failure
        .as_ref()
        .filter(|step_failure| step_failure.step == due.step)
        .map(|step_failure| step_failure.retry_at);
    Some(Due {
        at: retry_at.map_or(due.at, |retry_at| due.at.max(retry_at)),
        ..due
    })
}

fn disown(group: &Group) -> Option<Step> {
    group
        .orders
        .retirement
        .as_ref()
        .filter(|retirement| retirement.keep)
        .map(|_| Step::Disown)
}

/// A server that the user keeps is first put on the load balancer, unless it is overdue.
fn is_kept_as_it_is(group: &Group, member: &Member) -> bool {
    let deadline = group.settings().readiness_deadline.whole_minutes();
    disown(group).is_some()
        && !matches!(member.life, Life::OnItsWay { minutes, .. } if minutes <= deadline)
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

fn leave(
    group: &Group,
    member: &Member,
    managed: &Managed,
    cause: RemoveCause,
    exit: Exit,
    now: Time,
) -> Option<Due> {
    let info = member.info.as_ref()?;
    let due = |step, at| Some(Due { step, at });
    // A server that was told to finish or to stop is of no more use, so nothing waits for it.
    let past_return = managed.drain_called || matches!(exit, Exit::Stopping { .. });
    let held = group.removals_held(now) && !past_return && cause != RemoveCause::Retired;
    match exit {
        Exit::Finishing { .. } => due(Step::AwaitDrain, now),
        Exit::Draining { until } => due(Step::Release, until),
        _ if held || group.obstacle(member).is_some() => None,
        Exit::Chosen if group.settings().drain.is_some() && member.is_running() => {
            due(Step::CallDrain, now)
        }
        Exit::Chosen | Exit::Detaching { .. } => due(Step::Detach, now),
        Exit::Released if waits_out_its_hour(group, managed, cause) => due(
            Step::Shutdown,
            paid_until(info.created, now + DELETE_MARGIN) - SHUTDOWN_LEAD,
        ),
        Exit::Released => due(Step::Shutdown, now),
        Exit::Stopping { .. } if info.power == Power::Off => due(Step::Delete, now),
        Exit::Stopping {
            signalled: false, ..
        } if managed.step_failure.as_ref().is_none_or(wants_shutdown) => due(Step::Shutdown, now),
        Exit::Stopping { since, .. } => {
            let before_next_hour = paid_until(info.created, since) - DELETE_MARGIN;
            let hurry = waits_out_its_hour(group, managed, cause);
            due(
                Step::Delete,
                if hurry {
                    (since + SHUTDOWN_GRACE).min(before_next_hour)
                } else {
                    since + SHUTDOWN_GRACE
                },
            )
        }
    }
}

fn wants_shutdown(step_failure: &crate::member::StepFailure) -> bool {
    step_failure.step == Step::Shutdown && step_failure.failures < SHUTDOWN_TRIES
}

/// The wait costs nothing, and is worth it only for a server that returning load could use.
fn waits_out_its_hour(group: &Group, managed: &Managed, cause: RemoveCause) -> bool {
    cause.is_surplus() && !managed.drain_called && group.settings().load_balancer.is_some()
}

impl Group {
    pub(crate) fn removals_held(&self, now: Time) -> bool {
        self.memory.braked || self.is_frozen(now) || !self.cloud.strangers.is_empty()
    }

    pub(crate) fn may_take_back(&self, member: &Member) -> bool {
        let Life::Leaving { cause, exit } = member.life else {
            return false;
        };
        cause.is_surplus()
            && !matches!(exit, Exit::Stopping { .. })
            && member
                .managed
                .as_ref()
                .is_some_and(|managed| !managed.drain_called)
            && member.is_running()
            && self.owns(member)
            && !self.is_outdated(member)
    }
}
