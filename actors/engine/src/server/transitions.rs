//! How the outcome of a step, or a decision, moves one server. `health.rs` has the moves that
//! follow from a health read, and `state/table.rs` lists every allowed move.

use tidemark_events::{
    AddCause, Event, Health, Hook, HookOutcome, RemoveCause, Span, Step, Target, Time,
};

use super::routing::Route;
use super::state::{
    Arrival, Exit, Labelling, Leaving, Life, Managed, Member, Origin, Request, Seen, Servers,
    Setup, Stage, StepFailure, Told, Wait, Waiting,
};
use super::{busy, firewalls};

/// The wait for requests in flight when a server that has finished its work is detached.
const LAST_REQUESTS: Span = Span(10);

/// The group's settings, as they apply to one server's removal.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    for_the_probe: Span,
    after_detach: Span,
    after_a_finished_drain: Span,
    usual_drain: Span,
    is_asked: bool,
    has_route: bool,
}

impl Terms {
    pub fn of(servers: &Servers, member: &Member) -> Self {
        let after_detach = busy::wait_after_detach(servers, member);
        let least = busy::least_wait_after_detach(servers, member);
        Self {
            for_the_probe: busy::drain_window(servers, member),
            after_detach,
            after_a_finished_drain: LAST_REQUESTS.min(after_detach).max(least),
            usual_drain: busy::usual_drain(&servers.setup),
            is_asked: busy::is_asked(servers, member),
            has_route: Route::exists(&servers.setup),
        }
    }
}

/// Applies an event that names this server.
pub(super) fn follow(member: &mut Member, event: &Event, terms: Terms, at: Time) {
    match &mut member.life {
        Life::Own(own) => own.seen.follow(event, at),
        Life::Requested(request) => {
            if let Some(managed) = follow_request(request, event, at) {
                member.set_life(Life::Managed(Box::new(managed)));
            }
        }
        Life::Managed(managed) => {
            firewalls::follow(&mut managed.firewalls, &managed.seen.info, event, at);
            managed.seen.follow(event, at);
            match (next_stage(managed, event, terms, at), event) {
                // Skip the table's check: a stored log may have this move from any leaving stage.
                (
                    Some(next),
                    Event::ServerTakenBack {
                        cause: AddCause::Work,
                        ..
                    },
                ) => managed.stage = next,
                (Some(next), _) => managed.stage.move_to(next),
                (None, _) => {}
            }
            note(managed, event, at);
            follow_failure(&mut managed.failure, event, at);
        }
    }
}

/// Returns the managed server once Hetzner has created it for the request.
fn follow_request(request: &mut Request, event: &Event, at: Time) -> Option<Managed> {
    follow_failure(&mut request.failure, event, at);
    match event {
        Event::PlacementRefused { placement, .. } => request.refused.push(placement.clone()),
        Event::HookStarted {
            hook: Hook::BeforeCreate,
            ..
        } => request.has_run_its_hook = true,
        Event::RemovalStarted { cause, .. } => {
            request.withdrawn = Some(Leaving::chosen(*cause, at.minute()))
        }
        Event::ServerCreated {
            info,
            spec,
            actions,
            ..
        } => {
            let stage = match request.withdrawn {
                Some(leaving) => Stage::Leaving(leaving),
                None => Stage::Arriving {
                    step: Arrival::Booting {
                        actions: actions.clone(),
                    },
                    deadline: Wait::open(at),
                },
            };
            let mut managed = Managed::new(stage, request.origin, Seen::of(info), at);
            if let Some(spec) = spec {
                managed.firewalls.pinned.clone_from(&spec.pinned_firewalls);
                managed.firewalls.awaited.clone_from(&spec.label_firewalls);
                managed.spec = Some((**spec).clone());
            }
            return Some(managed);
        }
        _ => {}
    }
    None
}

/// `None` if the stage does not change. A call's outcome may arrive after a decision has moved the
/// server on.
fn next_stage(managed: &Managed, event: &Event, terms: Terms, at: Time) -> Option<Stage> {
    match (&managed.stage, event) {
        (_, Event::RemovalStarted { cause, .. }) => {
            let mut leaving = Leaving::chosen(*cause, at.minute());
            if terms.is_asked && *cause == RemoveCause::ScaleIn {
                let until = busy::works_until(&managed.seen.info, terms.usual_drain, at);
                leaving.exit = Exit::Working {
                    wait: Wait::between(at, until),
                    overdue: false,
                };
            }
            Some(Stage::Leaving(leaving))
        }
        (Stage::Leaving(_), Event::ServerTakenBack { .. }) => Some(Stage::Arriving {
            step: Arrival::Preparing,
            deadline: Wait::open(at),
        }),
        (
            Stage::Arriving {
                step: Arrival::Booting { .. },
                deadline,
            },
            _,
        ) => Some(Stage::Arriving {
            step: after_its_actions(event)?,
            deadline: *deadline,
        }),
        (
            Stage::Arriving {
                step: Arrival::Rebuilding { .. },
                deadline,
            },
            _,
        ) => Some(Stage::Arriving {
            step: during_its_rebuild(event)?,
            deadline: *deadline,
        }),
        (Stage::Leaving(leaving), _) => Some(Stage::Leaving(Leaving {
            exit: next_exit(leaving.exit, event, terms, at).unwrap_or(leaving.exit),
            told: told_after(leaving.told, event),
            jobs: wait_for_jobs(leaving, event, terms, at),
            ..*leaving
        })),
        _ => None,
    }
}

fn after_its_actions(event: &Event) -> Option<Arrival> {
    match event {
        Event::StartFailed { message, .. } => Some(Arrival::StartFailed {
            message: message.clone(),
        }),
        // If the actions cannot be read, the server's own status shows when it has booted.
        Event::ServerStarted { .. }
        | Event::StepFailed {
            step: Step::FollowActions,
            ..
        } => Some(Arrival::BOOTING),
        _ => None,
    }
}

fn during_its_rebuild(event: &Event) -> Option<Arrival> {
    match event {
        Event::RebuildRequested { .. } => Some(Arrival::Rebuilding { is_called: true }),

        Event::ServerRebuilt { .. } => Some(Arrival::BOOTING),
        Event::StartFailed { .. } => after_its_actions(event),
        _ => None,
    }
}

/// Moves an arriving server to the step that its status, its hook and its route now put it in.
pub(super) fn follow_arrival(setup: &Setup, member: &mut Member) {
    let Some(managed) = member.managed() else {
        return;
    };
    let Stage::Arriving { deadline, .. } = managed.stage else {
        return;
    };
    if !managed.actions().is_empty() || managed.start_failure().is_some() || member.is_rebuilding()
    {
        return;
    }
    let has_joined = Route::of(setup, member).has_joined(managed);
    let step = if has_joined && !member.is_being_prepared() {
        Arrival::Joining
    } else if firewalls::is_up_behind_them(setup, member) {
        Arrival::Preparing
    } else {
        Arrival::BOOTING
    };
    if let Some(managed) = member.managed_mut() {
        managed.stage.move_to(Stage::Arriving { step, deadline });
    }
}

fn next_exit(exit: Exit, event: &Event, terms: Terms, at: Time) -> Option<Exit> {
    let detaching = Exit::Detaching {
        drain: terms.after_detach,
    };
    let draining = |length| Exit::Draining {
        wait: Wait::of(length, at),
    };
    let stopping = |signalled| Exit::Stopping {
        wait: Wait::open(at),
        signalled,
    };
    Some(match (exit, event) {
        (Exit::Working { .. }, Event::ServerFoundIdle { .. }) => Exit::Chosen,
        (_, Event::DrainCalled { .. }) => Exit::Finishing {
            wait: Wait::of(terms.for_the_probe, at),
        },
        (_, Event::DrainEnded { answered: true, .. }) => Exit::Detaching {
            drain: terms.after_a_finished_drain,
        },
        // A server that never answered the drain probe still needs its whole window.
        (_, Event::DrainEnded { .. }) => detaching,
        (
            Exit::Chosen | Exit::Draining { .. } | Exit::Released,
            Event::ServerUnlabelled { .. } | Event::ServerUnlisted { .. },
        ) => detaching,
        (Exit::Detaching { drain }, Event::ServerDetached { .. }) => draining(drain),
        (_, Event::ServerDetached { .. }) => draining(terms.after_detach),
        // Someone has put the server back on the load balancer.
        (Exit::Draining { .. } | Exit::Released, Event::HealthChanged { target, .. })
            if *target != Target::None =>
        {
            detaching
        }
        (Exit::Draining { .. }, Event::ServerReleased { .. }) => Exit::Released,
        (_, Event::ShutdownRequested { .. }) => stopping(false),
        (_, Event::ShutdownSent { .. }) => stopping(true),
        _ => return None,
    })
}

fn told_after(mut told: Told, event: &Event) -> Told {
    match event {
        Event::HookStarted {
            hook: Hook::BeforeRemove,
            ..
        } => told.by_hook = true,
        Event::DrainCalled { .. } => told.by_probe = true,
        Event::HookEnded {
            hook: Hook::BeforeRemove,
            outcome: HookOutcome::Succeeded,
            ..
        }
        | Event::DrainEnded { answered: true, .. } => told.has_heard = true,
        _ => {}
    }
    told
}

/// The wait begins with the first attempt to stop the worker. It begins again with each step that
/// cuts off a source of work, since the server took jobs while that step failed or was frozen.
fn wait_for_jobs(leaving: &Leaving, event: &Event, terms: Terms, at: Time) -> Option<Wait> {
    // The drain probe has a window of its own, so the detach that follows it gets no further one.
    let may_take_work =
        !leaving.told.by_probe && matches!(leaving.exit, Exit::Chosen | Exit::Detaching { .. });
    let begins_again = match event {
        Event::HookStarted {
            hook: Hook::BeforeRemove,
            ..
        } => false,
        Event::HookEnded {
            hook: Hook::BeforeRemove,
            outcome: HookOutcome::Succeeded,
            ..
        } if leaving.exit == Exit::Chosen => true,
        Event::DrainCalled { .. } => may_take_work,
        Event::ServerUnlabelled { .. } | Event::ServerDetached { .. } => {
            may_take_work && terms.has_route
        }
        _ => return leaving.jobs,
    };
    match leaving.jobs {
        Some(wait) if !begins_again => Some(wait),
        _ => Some(Wait::open(at)),
    }
}

/// Updates the server's fields other than its stage.
fn note(managed: &mut Managed, event: &Event, at: Time) {
    if event.server().is_some() {
        managed.route.has_ever_joined |= managed.seen.target != Target::None;
    }
    match event {
        Event::HealthChanged {
            health: Health::Healthy,
            ..
        } => managed.waiting = None,
        Event::ServerWaiting {
            waiting_for,
            lasting,
            ..
        } => {
            managed.waiting = Some(Waiting {
                answer: waiting_for.clone(),
                lasting: *lasting,
                wait: Wait::open(at),
            })
        }
        Event::ServerStarted { .. } => {
            managed.started.get_or_insert(Wait::open(at));
        }
        Event::ServerLabelled { .. }
        | Event::ServerUnlabelled { .. }
        | Event::ServerListed { .. }
        | Event::ServerUnlisted { .. } => {
            let are_on = matches!(
                event,
                Event::ServerLabelled { .. } | Event::ServerListed { .. }
            );
            let wait = Wait::open(at);
            managed.route.labelling = Some(Labelling { are_on, wait });
            managed.route.has_ever_joined |= are_on;
            (managed.acted_at, managed.waiting) = (at, None);
        }
        Event::ServerAttached { .. } | Event::ServerDetached { .. } => {
            (managed.acted_at, managed.waiting) = (at, None)
        }
        Event::DrainEnded {
            answered: true,
            finished: false,
            ..
        } => {
            if let Some(work) = &mut managed.work {
                work.has_had_a_job = true;
            }
        }
        Event::FirewallsRestored { .. } => managed.acted_at = at,
        Event::RebuildRequested { spec, .. } => {
            (managed.spec, managed.acted_at) = (Some((**spec).clone()), at)
        }
        Event::ServerRebuilt { .. } => {
            (managed.started, managed.acted_at) = (Some(Wait::open(at)), at);
            managed.seen.minutes_off = 0;
        }
        Event::ServerTakenBack { cause, .. } => {
            managed.origin = Origin::new(*cause, at);
            managed.route.has_ever_joined = false;
        }
        _ => {}
    }
}

/// Keeps a step's failure until the server moves on. Health, hook and firewall events do not count.
fn follow_failure(failure: &mut Option<StepFailure>, event: &Event, at: Time) {
    match event {
        Event::StepFailed {
            step,
            message,
            lasting,
            ..
        } => match step {
            Step::RestoreFirewalls | Step::UnpinFirewalls => {}
            Step::FollowActions => *failure = None,
            _ => {
                *failure = Some(StepFailure::after(
                    failure.as_ref(),
                    *step,
                    message,
                    *lasting,
                    at,
                ))
            }
        },
        Event::HealthChanged { target, .. } => {
            failure.take_if(|it| it.step == Step::Attach && *target != Target::None);
        }
        Event::ServerChanged { .. }
        | Event::RebuildRequested { .. }
        | Event::ServerFailed { .. }
        | Event::ServerWaiting { .. }
        | Event::HookStarted { .. }
        | Event::HookEnded { .. }
        | Event::FirewallsPinned { .. }
        | Event::FirewallsRestored { .. } => {}
        _ => *failure = None,
    }
}
