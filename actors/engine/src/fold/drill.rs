//! Notes the outcome of each step of a drill.

use tidemark_events::{
    DrillStep, Event, Health, Hook, HookOutcome, Order, Reason, Refusal, Target, Time,
};

use crate::Group;
use crate::rules::{drill, hooks};
use crate::state::drill::{Drill, StepOutcome};

type Outcome = (DrillStep, Option<Reason>);

/// It runs before the rest of the group takes the event in, which may forget the server.
pub(super) fn apply(group: &mut Group, event: &Event, at: Time) {
    if let Event::OrderGiven {
        order: Order::Drill { server, attach },
        ..
    } = event
    {
        group.orders.drill = Some(Drill {
            server: server.clone(),
            attach: *attach,
            began: at,
            steps: Vec::new(),
            stopped: None,
            info: None,
            measured: None,
            ended: None,
        });
    }
    let Some(outcome) = drill::under_way(group).map(|drill| outcome_of(group, drill, event)) else {
        return;
    };
    let Some(drill) = &mut group.orders.drill else {
        return;
    };
    if let Some(outcome) = outcome {
        note(drill, outcome, at);
    }
    match event {
        Event::OrderGiven {
            order: Order::EndDrill,
            ..
        } => drill.stopped = Some(Reason::Stopped),
        Event::OrderGiven {
            order: Order::Retire { .. },
            ..
        } => drill.stopped = Some(Reason::Retiring),
        Event::DrillInterrupted => drill.stopped = Some(Reason::Interrupted),
        Event::DrillMeasured { measured, .. } => drill.measured = Some(measured.clone()),
        Event::DrillEnded { .. } => drill.ended = Some(at),
        _ => {}
    }
}

/// Two steps have no event of their own, and show in what is known of the server.
pub(super) fn follow_server(group: &mut Group, at: Time) {
    let Some(drill) = drill::under_way(group) else {
        return;
    };
    let Some(member) = group.managed().find(|member| member.name == drill.server) else {
        return;
    };
    let passed = drill::awaited(group, drill).filter(|step| match step {
        _ if member.is_leaving() => false,
        DrillStep::Boot => hooks::is_up(member),
        DrillStep::Attach => member.health == Health::Healthy && member.target != Target::None,
        _ => false,
    });
    let info = member.info.clone();
    if let Some(drill) = &mut group.orders.drill {
        drill.info = info;
        if let Some(step) = passed {
            note(drill, (step, None), at);
        }
    }
}

fn outcome_of(group: &Group, drill: &Drill, event: &Event) -> Option<Outcome> {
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
            let cause = drill::why_not(drill, group.member(server)?);
            Some((drill::awaited(group, drill)?, Some(cause)))
        }
        Event::DrainEnded {
            finished: false, ..
        } => failed(DrillStep::Drain),
        Event::ServerReleased { .. } => passed(DrillStep::Drain),
        Event::DrainWindowRanOut { .. } => failed(DrillStep::Busy),
        Event::ShutdownRequested { .. } if group.settings().busy.is_some() => {
            passed(DrillStep::Busy)
        }
        Event::ShutdownSent { .. } => passed(DrillStep::Shutdown),
        Event::ServerDeleted {
            by_tidemark: true, ..
        } => passed(DrillStep::Delete),
        Event::ServerDeleted { .. } => {
            failed(drill::awaited(group, drill).unwrap_or(DrillStep::Delete))
        }
        _ => None,
    }
}

fn step_of(hook: Hook) -> DrillStep {
    match hook {
        Hook::BeforeCreate => DrillStep::BeforeCreate,
        Hook::BeforeServe => DrillStep::BeforeServe,
        Hook::BeforeRemove => DrillStep::BeforeRemove,
        Hook::AfterDelete => DrillStep::AfterDelete,
    }
}

/// A hook is tried again, so its last outcome stands. Any other step that has failed stays so.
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
