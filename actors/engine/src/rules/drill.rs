//! What a drill waits for, and when its server goes. The server's steps are those of any other.

use tidemark_events::{DrillStep, Event, Hook, Reason, RemoveCause, Span, Time};

use crate::state::drill::Drill;
use crate::{Group, Member};

/// Twice the delay that Tidemark can scale with.
pub const LONGEST_WAIT_FOR_METRICS: Span = Span::minutes(10);

pub fn under_way(group: &Group) -> Option<&Drill> {
    group.orders.drill.as_ref().filter(|it| it.ended.is_none())
}

/// The drill that this server was made for, while that lasts.
pub fn of<'a>(group: &'a Group, member: &Member) -> Option<&'a Drill> {
    under_way(group).filter(|drill| member.is_drill() && member.name == drill.server)
}

/// The step that its server has yet to pass before it leaves.
pub fn awaited(group: &Group, drill: &Drill) -> Option<DrillStep> {
    let steps = [
        (DrillStep::Create, true),
        (DrillStep::Boot, true),
        (
            DrillStep::BeforeServe,
            group.hooks.contains(&Hook::BeforeServe),
        ),
        (DrillStep::Ready, group.settings().ready.is_some()),
        (DrillStep::Attach, drill.attach),
        (DrillStep::Metrics, true),
    ];
    let mut wanted = steps
        .into_iter()
        .filter(|(_, applies)| *applies)
        .map(|(step, _)| step);
    wanted.find(|step| !drill.has_passed(*step))
}

/// Whether it is a drill's server that never got as far as taking work.
pub fn never_got_ready(group: &Group, member: &Member) -> bool {
    let Some(drill) = of(group, member) else {
        return false;
    };
    // A drill that was cut short has failed no step, and its server may have come up meanwhile.
    if drill.stopped.is_some() && member.is_running() {
        return false;
    }
    // One that answers for its jobs may take some, whatever its probe says.
    let work = member.managed.as_ref().and_then(|it| it.work.as_ref());
    if work.is_some_and(|it| it.reading.cause.is_none()) {
        return false;
    }
    awaited(group, drill).is_some_and(|step| step <= DrillStep::Ready)
}

/// A server's removal, or the drill's end, if either is due.
pub fn next_event(group: &Group, now: Time) -> Option<Event> {
    let mut servers = group
        .managed()
        .filter(|member| member.is_drill())
        .peekable();
    if servers.peek().is_none() {
        let drill = under_way(group)?;
        return (!awaits_last_hook(group, drill)).then(|| Event::DrillEnded {
            failure: drill.failure(),
        });
    }
    let member = servers.find(|member| !member.is_leaving() && is_done(group, member, now))?;
    Some(Event::RemovalStarted {
        server: member.server(),
        cause: RemoveCause::Drilled,
    })
}

/// It waits for one run. A hook that fails goes on being tried after the drill.
fn awaits_last_hook(group: &Group, drill: &Drill) -> bool {
    let mut departed = group.memory.departed.iter();
    departed.any(|it| it.info.name == drill.server)
        && drill.outcome(DrillStep::AfterDelete).is_none()
}

fn is_done(group: &Group, member: &Member, now: Time) -> bool {
    // A create that was given up on can still turn up.
    let Some(drill) = of(group, member) else {
        return true;
    };
    let deadline = match awaited(group, drill) {
        None => return true,
        Some(DrillStep::Metrics) => drill.last_step_ended() + LONGEST_WAIT_FOR_METRICS,
        Some(_) => drill.began + group.settings().readiness_deadline,
    };
    let has_lasting_failure = member.managed.as_ref().is_some_and(|managed| {
        managed.start_failure.is_some()
            || managed
                .step_failure
                .as_ref()
                .is_some_and(|it| it.is_lasting)
    });
    drill.stopped.is_some() || has_lasting_failure || now >= deadline
}

/// Why the server has not passed the step that is awaited.
pub(crate) fn why_not(drill: &Drill, member: &Member) -> Reason {
    let server = member.name.clone();
    if let Some(reason) = &drill.stopped {
        return reason.clone();
    }
    if let Some(managed) = &member.managed {
        let of_its_step = managed.step_failure.as_ref().map(|it| &it.message);
        if let Some(message) = managed.start_failure.as_ref().or(of_its_step) {
            return Reason::Text(message.clone());
        }
    }
    match member.waiting_for().cloned() {
        Some(waiting_for) => Reason::StillWaiting {
            server,
            waiting_for,
        },
        None if member.is_running() => Reason::NotReady(server),
        None => Reason::NotRunning(server),
    }
}
