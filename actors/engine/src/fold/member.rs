//! One server's way through its life, event by event. `lifecycle.rs` says what it needs next.

use crate::Group;
use crate::rules::busy;
use tidemark_events::Hook;
use tidemark_events::RemoveCause;
use tidemark_events::{Event, Health, Span, Step, Target, Time};

use crate::state::member::{Labelling, StepFailure, Waiting};
use crate::{Exit, Life, Managed, Member};

/// For requests in flight when a server that has finished its work leaves the load balancer.
const LAST_REQUESTS: Span = Span(10);

/// The group's settings, as they bear on one server's removal.
#[derive(Clone, Copy)]
pub(super) struct Waits {
    for_the_probe: Span,
    after_detach: Span,
    is_asked: bool,
}

impl Waits {
    pub fn of(group: &Group, member: &Member) -> Self {
        Self {
            for_the_probe: busy::drain_window(group, member),
            after_detach: busy::wait_after_detach(group),
            is_asked: busy::is_asked(group, member),
        }
    }
}

impl Member {
    /// The transitions that concern this server alone.
    pub(super) fn follow(&mut self, event: &Event, waits: Waits, at: Time) {
        let exit = match self.life {
            Life::Leaving { exit, .. } => Some(exit),
            _ => None,
        };
        match (event, exit) {
            (Event::HealthChanged { health, target, .. }, _) => {
                (self.health, self.target) = (*health, *target);
                self.changed_at = at;
                if *target != Target::None
                    && matches!(exit, Some(Exit::Draining { .. } | Exit::Released))
                {
                    self.move_to(Exit::Detaching {
                        wait: waits.after_detach,
                    });
                }
            }

            (Event::ServerUnlabelled { info, .. }, exit) => {
                self.info = Some((**info).clone());
                if matches!(
                    exit,
                    Some(Exit::Chosen | Exit::Draining { .. } | Exit::Released)
                ) {
                    self.move_to(Exit::Detaching {
                        wait: waits.after_detach,
                    });
                }
            }
            (Event::ServerCreated { info, .. } | Event::ServerLabelled { info, .. }, _) => {
                self.info = Some((**info).clone())
            }
            // It is read beside the server's other steps, which may know its labels better.
            (Event::FirewallsRestored { info: restored, .. }, _) => {
                if let Some(info) = &mut self.info {
                    info.firewalls.clone_from(&restored.firewalls);
                }
            }
            (Event::ServerAttached { .. }, _) if self.target == Target::None => {
                self.target = Target::Direct
            }
            (Event::RemovalStarted { cause, .. }, _) => {
                let exit = match &self.info {
                    Some(info) if waits.is_asked && *cause == RemoveCause::ScaleIn => {
                        Exit::Working {
                            until: busy::works_until(info, at),
                        }
                    }
                    _ => Exit::Chosen,
                };
                self.life = Life::Leaving {
                    cause: *cause,
                    exit,
                };
            }
            (Event::ServerFoundIdle { .. }, Some(Exit::Working { .. })) => {
                self.move_to(Exit::Chosen)
            }
            (Event::ServerTakenBack { .. }, Some(_)) => self.life = Life::JUST_REQUESTED,
            (Event::DrainCalled { .. }, Some(_)) => self.move_to(Exit::Finishing {
                until: at + waits.for_the_probe,
            }),
            (Event::DrainEnded { answered, .. }, Some(_)) => {
                // A server that never heard the call still needs its whole window.
                let wait = if *answered {
                    LAST_REQUESTS.min(waits.after_detach)
                } else {
                    waits.after_detach
                };
                self.move_to(Exit::Detaching { wait });
            }
            (Event::ServerDetached { .. }, _) => {
                (self.health, self.target) = (Health::Unknown, Target::None);
                let wait = if let Some(Exit::Detaching { wait }) = exit {
                    wait
                } else {
                    waits.after_detach
                };
                self.move_to(Exit::Draining { until: at + wait });
            }
            (Event::ServerReleased { .. }, Some(Exit::Draining { .. })) => {
                self.move_to(Exit::Released)
            }
            (Event::ShutdownRequested { .. }, Some(_)) => self.move_to(Exit::Stopping {
                since: at,
                signalled: false,
            }),
            (Event::ShutdownSent { .. }, Some(_)) => self.move_to(Exit::Stopping {
                since: at,
                signalled: true,
            }),
            _ => {}
        }
        if let Some(managed) = &mut self.managed {
            managed.ever_attached |= self.target != Target::None;
            managed.follow(event, at);
        }
    }

    fn move_to(&mut self, next: Exit) {
        if let Life::Leaving { exit, .. } = &mut self.life {
            *exit = next;
        }
    }
}

impl Managed {
    fn follow(&mut self, event: &Event, at: Time) {
        if matches!(
            event,
            Event::HookStarted {
                hook: Hook::BeforeRemove,
                ..
            } | Event::DrainCalled { .. }
                | Event::ServerUnlabelled { .. }
                | Event::ServerDetached { .. }
        ) {
            self.draining_since.get_or_insert(at);
        }
        match event {
            Event::HealthChanged { health, target, .. } => {
                self.waiting.take_if(|_| *health == Health::Healthy);
                self.step_failure.take_if(|step_failure| {
                    step_failure.step == Step::Attach && *target != Target::None
                });
                return;
            }
            Event::ServerFailed { .. } | Event::HookStarted { .. } | Event::HookEnded { .. } => {
                return;
            }
            Event::FirewallsPinned { firewalls, .. } => {
                return self.pinned_firewalls.clone_from(firewalls);
            }
            Event::FirewallsUnpinned { .. } => self.pinned_firewalls.clear(),
            Event::FirewallsRestored { firewalls, .. } => {
                self.acted_at = at;
                self.firewall_failure = None;
                self.firewalls_restored = Some((at, firewalls.clone()));
                return;
            }
            Event::ServerLabelled { .. } | Event::ServerUnlabelled { .. } => {
                let are_on = matches!(event, Event::ServerLabelled { .. });
                self.labelling = Some(Labelling { are_on, since: at });
                self.ever_attached |= are_on;
                self.acted_at = at;
                self.waiting = None;
            }
            Event::ServerWaiting {
                waiting_for,
                lasting,
                ..
            } => {
                self.waiting = Some(Waiting {
                    answer: waiting_for.clone(),
                    lasting: *lasting,
                    since: at,
                });
                return;
            }
            // The server's own status will tell what its actions could not.
            Event::StepFailed {
                step: Step::FollowActions,
                ..
            } => self.actions.clear(),
            Event::StepFailed {
                step,
                message,
                lasting,
                ..
            } => {
                let slot = match step {
                    Step::RestoreFirewalls => &mut self.firewall_failure,
                    _ => &mut self.step_failure,
                };
                let earlier = slot
                    .as_ref()
                    .filter(|step_failure| step_failure.step == *step);
                let failures = earlier
                    .map_or(0, |step_failure| step_failure.failures)
                    .saturating_add(1);
                let since = earlier.map_or(at, |step_failure| step_failure.since);
                let retry_at = at + retry_wait(failures, *lasting);
                return *slot = Some(StepFailure {
                    step: *step,
                    message: message.clone(),
                    is_lasting: *lasting,
                    failures,
                    since,
                    retry_at,
                });
            }
            Event::PlacementRefused { placement, .. } => {
                self.placements_tried.push(placement.clone())
            }
            Event::ServerCreated { spec, actions, .. } => {
                (self.spec, self.actions) = (spec.as_deref().cloned(), actions.clone());
                self.pinned_firewalls = spec
                    .iter()
                    .flat_map(|it| it.pinned_firewalls.clone())
                    .collect();
            }
            Event::ServerStarted { .. } => {
                self.actions.clear();
                self.has_run = true;
            }
            Event::StartFailed { message, .. } => self.start_failure = Some(message.clone()),
            Event::ServerTakenBack { cause, .. } => {
                (self.cause, self.requested, self.ever_attached) = (*cause, at, false);
                (self.drain_called, self.draining_since) = (false, None);
            }
            Event::RemovalStarted { .. } => self.removed_in = Some(at.minute()),
            Event::DrainCalled { .. } => self.drain_called = true,
            Event::ServerAttached { .. } | Event::ServerDetached { .. } => {
                self.acted_at = at;
                self.waiting = None;
            }
            _ => {}
        }
        if matches!(event, Event::ServerCreated { .. }) {
            self.acted_at = at;
        }
        self.step_failure = None;
    }
}

/// 5 s doubling to a minute, or for a lasting error a minute doubling to ten.
pub(super) fn retry_wait(failures: u32, lasting: bool) -> Span {
    let (first, longest) = if lasting { (60, 600) } else { (5, 60) };
    Span((first << failures.saturating_sub(1).min(8)).min(longest))
}
