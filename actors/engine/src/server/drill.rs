//! What a drill waits for, how each of its steps went, and when its server is removed. The server
//! itself takes the same steps as any other server.

use tidemark_events::{
    DrillStep, Event, Health, Hook, HookOutcome, Order, Reason, Refusal, RemoveCause, Span, Step,
    Target, Time,
};

use super::routing;
use super::state::{Drill, Member, Purpose, Servers, StepOutcome};

/// The word before the number in the name of a drill's server.
pub const IN_ITS_NAME: &str = "drill";
/// A little more than the longest delay that Tidemark can scale with.
pub const LONGEST_WAIT_FOR_METRICS: Span = Span::minutes(20);

pub fn under_way(servers: &Servers) -> Option<&Drill> {
    servers.drill.as_ref().filter(|it| it.ended.is_none())
}

/// The drill that this server was created for, while the drill is under way.
pub fn of<'a>(servers: &'a Servers, member: &Member) -> Option<&'a Drill> {
    under_way(servers)
        .filter(|drill| member.purpose() == Purpose::Drill && member.name == drill.server)
}

/// The next step that the drill's server must pass before it leaves.
pub fn awaited(servers: &Servers, drill: &Drill) -> Option<DrillStep> {
    let steps = [
        (DrillStep::Create, true),
        (DrillStep::Boot, true),
        (
            DrillStep::BeforeServe,
            servers.setup.hooks.contains(&Hook::BeforeServe),
        ),
        (
            DrillStep::Deploy,
            servers.setup.hooks.contains(&Hook::Deploy) && servers.setup.release.is_some(),
        ),
        (DrillStep::Ready, servers.settings().ready.is_some()),
        (DrillStep::Attach, drill.attach),
        (DrillStep::Metrics, true),
    ];
    let mut wanted = steps
        .into_iter()
        .filter(|(_, applies)| *applies)
        .map(|(step, _)| step);
    wanted.find(|step| !drill.has_passed(*step))
}

/// Whether this is a drill's server that has been shut down and must be rebuilt before its
/// deletion.
pub(super) fn awaits_rebuild(servers: &Servers, member: &Member) -> bool {
    of(servers, member).is_some_and(|drill| {
        servers.settings().reuse
            && drill.stopped.is_none()
            && drill.has_passed(DrillStep::Shutdown)
            && !drill.has_called_rebuild
            && drill.outcome(DrillStep::Rebuild).is_none()
    })
}

/// Whether this is a drill's server that never got as far as taking work.
pub fn never_got_ready(servers: &Servers, member: &Member) -> bool {
    let Some(drill) = of(servers, member) else {
        return false;
    };
    // A drill that was cut short has failed no step, and its server may have come up meanwhile.
    if drill.stopped.is_some() && member.is_running() {
        return false;
    }
    // A server that answers the `busy` check may take jobs, whatever its `ready` probe says.
    if member
        .work()
        .is_some_and(|it| it.reading.cause.is_none() || it.has_had_a_job)
    {
        return false;
    }
    awaited(servers, drill).is_some_and(|step| step <= DrillStep::Ready)
}

/// A server's removal, or the drill's end, if either is due.
pub fn next_event(servers: &Servers, now: Time) -> Option<Event> {
    let mut members = servers.managed_for(Purpose::Drill).peekable();
    if members.peek().is_none() {
        let drill = under_way(servers)?;
        return (!awaits_last_hook(servers, drill)).then(|| Event::DrillEnded {
            failure: drill.failure(),
            untested: !drill.has_tested_the_application(),
        });
    }
    let member = members.find(|member| !member.is_leaving() && is_done(servers, member, now))?;
    Some(Event::RemovalStarted {
        server: member.server(),
        cause: RemoveCause::Drilled,
    })
}

/// The drill waits for one run of `after_delete`. If that fails, it is retried after the drill.
fn awaits_last_hook(servers: &Servers, drill: &Drill) -> bool {
    let mut departed = servers.departed.iter();
    departed.any(|it| it.server.name == drill.server)
        && drill.outcome(DrillStep::AfterDelete).is_none()
}

fn is_done(servers: &Servers, member: &Member, now: Time) -> bool {
    // A server with no drill is done: an abandoned create can still produce one.
    let Some(drill) = of(servers, member) else {
        return true;
    };
    let deadline = match awaited(servers, drill) {
        None => return true,
        Some(DrillStep::Metrics) => drill.last_step_ended() + LONGEST_WAIT_FOR_METRICS,
        Some(_) => drill.began + servers.settings().readiness_deadline,
    };
    let has_lasting_failure =
        member.start_failure().is_some() || member.step_failure().is_some_and(|it| it.is_lasting);
    drill.stopped.is_some() || has_lasting_failure || now >= deadline
}

/// Why the server has not passed the step that is awaited.
fn why_not(servers: &Servers, drill: &Drill, member: &Member) -> Reason {
    let server = member.name.clone();
    if let Some((reason, _)) = &drill.stopped {
        return reason.clone();
    }
    let of_its_step = member.step_failure().map(|it| &it.message);
    if let Some(message) = member.start_failure().or(of_its_step) {
        return Reason::Text(message.clone());
    }
    if let Some(selector) = routing::awaited_selector(&servers.setup, member).cloned() {
        return Reason::NotSelected { server, selector };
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

type Outcome = (DrillStep, Option<Reason>);

/// Call this before the servers apply the event, since applying it may drop the drill's server.
pub(super) fn follow(servers: &mut Servers, event: &Event, at: Time) {
    if let Event::OrderGiven {
        order: Order::Drill { server, attach },
        ..
    } = event
    {
        servers.drill = Some(Drill {
            server: server.clone(),
            attach: *attach,
            has_called_rebuild: false,
            began: at,
            steps: Vec::new(),
            stopped: None,
            info: None,
            measured: None,
            ended: None,
        });
    }
    let Some(outcome) = under_way(servers).map(|drill| outcome_of(servers, drill, event)) else {
        return;
    };
    let Some(drill) = &mut servers.drill else {
        return;
    };
    if let Some(outcome) = outcome {
        note(drill, outcome, at);
    }
    match event {
        Event::OrderGiven {
            order: Order::EndDrill,
            ..
        } => drill.stopped = Some((Reason::Stopped, at)),
        Event::OrderGiven {
            order: Order::Retire { .. },
            ..
        } => drill.stopped = Some((Reason::Retiring, at)),
        Event::DrillInterrupted => drill.stopped = Some((Reason::Interrupted, at)),
        Event::DrillMeasured { measured, .. } => drill.measured = Some(measured.clone()),
        Event::RebuildRequested { server, .. } if server.name == drill.server => {
            drill.has_called_rebuild = true
        }
        Event::DrillEnded { .. } => drill.ended = Some(at),
        _ => {}
    }
}

/// Records `Boot` and `Attach`, which have no event of their own, from the server's state.
pub(super) fn follow_server(servers: &mut Servers, at: Time) {
    let Some(drill) = under_way(servers) else {
        return;
    };
    let Some(member) = servers.managed().find(|member| member.name == drill.server) else {
        return;
    };
    let passed = awaited(servers, drill).filter(|step| match step {
        _ if member.is_leaving() => false,
        DrillStep::Boot => super::firewalls::is_up_behind_them(&servers.setup, member),
        DrillStep::Attach => member.health() == Health::Healthy && member.target() != Target::None,
        _ => false,
    });
    let info = member.info().cloned();
    if let Some(drill) = &mut servers.drill {
        drill.info = info;
        if let Some(step) = passed {
            note(drill, (step, None), at);
        }
    }
}

fn outcome_of(servers: &Servers, drill: &Drill, event: &Event) -> Option<Outcome> {
    if event.server()?.name != drill.server {
        return None;
    }
    let passed = |step| Some((step, None));
    let failed = |step| Some((step, Some(Reason::Event(Box::new(event.clone())))));
    match event {
        Event::HookEnded {
            hook,
            outcome: HookOutcome::Succeeded,
            ..
        } => passed(step_of(*hook)),
        Event::HookEnded {
            hook: hook @ (Hook::BeforeRemove | Hook::AfterDelete),
            ..
        } => failed(step_of(*hook)),
        Event::CreateRefused {
            refusal: Refusal::Hook,
            ..
        } => failed(DrillStep::BeforeCreate),
        Event::CreateRefused { refusal, .. } if *refusal != Refusal::Cancelled => {
            failed(DrillStep::Create)
        }
        Event::ServerCreated { .. } => passed(DrillStep::Create),
        Event::DrillServerReady { .. } => passed(DrillStep::Ready),
        Event::DrillMeasured { .. } => passed(DrillStep::Metrics),
        Event::RemovalStarted { server, .. } => {
            let cause = why_not(servers, drill, servers.member(server)?);
            Some((awaited(servers, drill)?, Some(cause)))
        }
        Event::DrainEnded {
            finished: false, ..
        } => failed(DrillStep::Drain),
        Event::ServerReleased { .. } => passed(DrillStep::Drain),
        Event::DrainWindowRanOut { .. } => failed(DrillStep::Busy),
        Event::ShutdownRequested { .. } if servers.settings().busy.is_some() => {
            passed(DrillStep::Busy)
        }
        Event::ShutdownSent { .. } => passed(DrillStep::Shutdown),
        Event::ServerRebuilt { .. } => passed(DrillStep::Rebuild),
        Event::StepFailed {
            step: Step::TryRebuild,
            ..
        } => failed(DrillStep::Rebuild),
        Event::ServerDeleted {
            by_tidemark: true, ..
        } => passed(DrillStep::Delete),
        Event::ServerDeleted { .. } => failed(awaited(servers, drill).unwrap_or(DrillStep::Delete)),
        _ => None,
    }
}

fn step_of(hook: Hook) -> DrillStep {
    match hook {
        Hook::BeforeCreate => DrillStep::BeforeCreate,
        Hook::BeforeServe => DrillStep::BeforeServe,
        Hook::BeforeRemove => DrillStep::BeforeRemove,
        Hook::AfterDelete => DrillStep::AfterDelete,
        Hook::Route => DrillStep::Attach,
        Hook::Deploy => DrillStep::Deploy,
    }
}

/// Records a step's outcome. A failure is final, except for `before_remove`, which is retried.
fn note(drill: &mut Drill, (step, failure): Outcome, ended: Time) {
    let has_failed = drill.outcome(step).is_some_and(|it| it.failure.is_some());
    if has_failed && step != DrillStep::BeforeRemove {
        return;
    }
    drill.steps.retain(|it| it.step != step);
    drill.steps.push(StepOutcome {
        step,
        ended,
        failure,
    });
}

/// Whether this is the name of a drill's server. For a server with no request in the log, only the
/// name shows its purpose.
pub fn is_named_for_one(name: &str) -> bool {
    name.rsplit('-').nth(1) == Some(IN_ITS_NAME)
}
