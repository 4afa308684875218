use tidemark_events::{
    AddCause, Cap, Event, Health, Minute, Refusal, RemoveCause, ServerInfo, ServerRef, Span, Step,
    Target, Time,
};

use crate::backoff::Backoff;
use crate::member::StepFailure;
use crate::slots::Addition;
use crate::{Exit, Group, Life, Managed, Member};

/// For requests in flight when a server that has finished its work leaves the load balancer.
const LAST_REQUESTS: Span = Span(10);
const ABANDONED_NAMES_KEPT: usize = 64;

impl Group {
    pub(crate) fn apply_to_server(&mut self, event: &Event, at: Time) {
        match event {
            Event::ServerJoined {
                info,
                health,
                target,
            } => self.join(info, *health, *target, at),
            Event::ServerLeft { server } => {
                self.take_member(server);
                self.memory.last_change = at.minute();
            }
            Event::ServerChanged { info } => self.update(info),
            Event::ServerRequested { server, cause } => {
                let managed = Some(Managed::new(*cause, at));
                self.members.push(Member {
                    managed,
                    ..Member::new(server.name.clone(), None)
                });
                self.note_name(&server.name);
                self.note_addition(server, *cause, None, at);
            }
            Event::ServerTakenBack { server, cause } => {
                self.note_addition(server, *cause, Some(at.minute()), at)
            }
            Event::ServerCreated { server, .. } => self.note_creation(server, at),
            Event::CreateRefused {
                server,
                refusal,
                message,
            } => self.abandon(server, *refusal, message, at),
            Event::RemovalStarted { server, cause } => self.note_removal(server, *cause, at),
            Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } => {
                self.close(server, event, at)
            }
            Event::ServerAdopted { info } => self.adopt(info, at),
            _ => {}
        }
        let window = self.settings().drain_window;
        if let Some(member) = event
            .server()
            .and_then(|server| self.members.iter_mut().find(|it| it.is(server)))
        {
            member.follow(event, window, at);
        }
    }

    fn join(&mut self, info: &ServerInfo, health: Health, target: Target, at: Time) {
        // What was there before Tidemark looked has had its warm-up.
        let life = match (self.cloud.read_in, health) {
            (Some(_), _) => Life::SETTING_OUT,
            (None, Health::Healthy) => Life::Healthy { since: Minute(0) },
            (None, _) => Life::Unhealthy { minutes: 0 },
        };
        self.members.push(Member {
            health,
            target,
            life,
            ..Member::new(info.name.clone(), Some(info.clone()))
        });
        self.memory.last_change = at.minute();
    }

    fn update(&mut self, info: &ServerInfo) {
        let Some(member) = self.members.iter_mut().find(|it| it.id() == Some(info.id)) else {
            return;
        };
        (member.name, member.info) = (info.name.clone(), Some(info.clone()));
        if let Some(managed) = &mut member.managed {
            managed.unclaimed &= info.owner.as_ref() != Some(&self.owner);
        }
    }

    fn note_addition(
        &mut self,
        server: &ServerRef,
        cause: AddCause,
        minute: Option<Minute>,
        at: Time,
    ) {
        let settings = &self.config.settings;
        let windows = [settings.rate_cap, settings.cost_guard]
            .into_iter()
            .flatten()
            .map(|cap| cap.within);
        // An hour at least, so that a cap that is switched on or lengthened knows the recent past.
        let longest = windows.fold(Span::hours(1), Span::max);
        let memory = &mut self.memory;
        memory.additions.retain(|addition| {
            addition
                .minute
                .is_none_or(|minute| minute + longest > at.minute())
        });
        let (by_policy, creation) = (cause == AddCause::Load, minute.is_none());
        memory.additions.push(Addition {
            server: server.name.clone(),
            minute,
            by_policy,
            creation,
        });
        memory.replacements_owed = memory
            .replacements_owed
            .saturating_sub(u32::from(cause != AddCause::Renewal));
        memory.last_change = at.minute();
    }

    fn note_creation(&mut self, server: &ServerRef, at: Time) {
        let requested = self
            .member(server)
            .and_then(|member| member.managed.as_ref())
            .map(|it| it.requested);
        self.memory
            .refused
            .take_if(|backoff| Some(backoff.since) < requested);
        for addition in self
            .memory
            .additions
            .iter_mut()
            .filter(|it| it.server == server.name)
        {
            addition.minute.get_or_insert(at.minute());
        }
    }

    fn abandon(&mut self, server: &ServerRef, refusal: Refusal, message: &str, at: Time) {
        let Some(managed) = self.take_member(server).and_then(|member| member.managed) else {
            return;
        };
        let memory = &mut self.memory;
        memory
            .additions
            .retain(|addition| addition.server != server.name);
        memory.abandoned.push_front(server.name.clone());
        memory.abandoned.truncate(ABANDONED_NAMES_KEPT);
        let cap = match refusal {
            Refusal::NoStock => Cap::NoStock,
            Refusal::Quota => Cap::Quota,
            Refusal::Rejected => Cap::Rejected,
            Refusal::Cancelled => return,
        };
        memory.replacements_owed += u32::from(managed.cause == AddCause::Healing);
        memory.refused = Some(Backoff::after(
            memory.refused.take(),
            cap,
            message,
            managed.requested,
            at,
        ));
    }

    fn note_removal(&mut self, server: &ServerRef, cause: RemoveCause, at: Time) {
        self.memory.last_change = at.minute();
        let Some(managed) = self
            .member(server)
            .and_then(|member| member.managed.as_ref())
        else {
            return;
        };
        let detail = match cause {
            RemoveCause::NotReady => format!("{server} was not healthy in time"),
            RemoveCause::StartFailed => format!("{server} did not start"),
            RemoveCause::Failed | RemoveCause::Renewed => return,
            _ => return self.memory.replacements_owed = 0,
        };
        let requested = managed.requested;
        let earlier = self.memory.failed_boots.take();
        self.memory.failed_boots = Some(Backoff::after(
            earlier,
            Cap::FailedBoots,
            &detail,
            requested,
            at,
        ));
    }

    fn close(&mut self, server: &ServerRef, event: &Event, at: Time) {
        let Some(member) = self.take_member(server) else {
            return;
        };
        let is_deleted = matches!(event, Event::ServerDeleted { .. });
        if member.is_capacity() {
            self.memory.replacements_owed +=
                u32::from(is_deleted && !self.is_successor(&member.name));
            self.memory.last_change = at.minute();
        }
        if let Some(info) = &member.info {
            self.close_bill(info, at);
            self.memory
                .departed
                .retain(|(_, went)| *went + Span::hours(1) > at);
            self.memory.departed.push((info.id, at));
        }
        if !is_deleted {
            self.members.push(Member {
                managed: None,
                ..member
            });
        }
    }

    fn adopt(&mut self, info: &ServerInfo, at: Time) {
        let known = self.take_member(&info.server());
        let member = known.unwrap_or_else(|| Member::new(info.name.clone(), Some(info.clone())));
        let managed = Managed {
            unclaimed: info.owner.as_ref() != Some(&self.owner),
            ever_attached: member.target != Target::None,
            ..Managed::new(AddCause::Adoption, at)
        };
        self.members.push(Member {
            managed: Some(managed),
            ..member
        });
        self.note_name(&info.name);
        self.cloud
            .strangers
            .retain(|stranger| stranger.info.id != info.id);
        self.memory.abandoned.retain(|name| *name != info.name);
        self.memory.last_change = at.minute();
    }

    /// Adopted servers count too: a restored log must not use their names again.
    fn note_name(&mut self, name: &str) {
        let number = name
            .rsplit('-')
            .next()
            .and_then(|number| number.parse::<u32>().ok());
        self.memory.last_number = self.memory.last_number.max(number.map_or(0, u64::from));
    }

    fn take_member(&mut self, server: &ServerRef) -> Option<Member> {
        let index = self.members.iter().position(|member| member.is(server))?;
        Some(self.members.remove(index))
    }
}

impl Member {
    /// The transitions that concern this server alone.
    fn follow(&mut self, event: &Event, drain_window: Span, at: Time) {
        let exit = match self.life {
            Life::Leaving { exit, .. } => Some(exit),
            _ => None,
        };
        match (event, exit) {
            (Event::HealthChanged { health, target, .. }, _) => {
                (self.health, self.target) = (*health, *target);
                if *target != Target::None
                    && matches!(exit, Some(Exit::Draining { .. } | Exit::Released))
                {
                    self.move_to(Exit::Detaching { wait: drain_window });
                }
            }
            (Event::ServerFailed { .. }, None) => self.life = Life::Failed { announced: true },
            (Event::ServerCreated { info, .. }, _) => self.info = Some((**info).clone()),
            (Event::ServerAttached { .. }, _) if self.target == Target::None => {
                self.target = Target::Direct
            }
            (Event::RemovalStarted { cause, .. }, _) => {
                self.life = Life::Leaving {
                    cause: *cause,
                    exit: Exit::Chosen,
                }
            }
            (Event::ServerTakenBack { .. }, Some(_)) => self.life = Life::SETTING_OUT,
            (Event::DrainCalled { .. }, Some(_)) => self.move_to(Exit::Finishing {
                until: at + drain_window,
            }),
            (Event::DrainEnded { answered, .. }, Some(_)) => {
                // A server that never heard the call still needs its whole window.
                let wait = if *answered {
                    LAST_REQUESTS.min(drain_window)
                } else {
                    drain_window
                };
                self.move_to(Exit::Detaching { wait });
            }
            (Event::ServerDetached { .. }, _) => {
                (self.health, self.target) = (Health::Unknown, Target::None);
                let wait = if let Some(Exit::Detaching { wait }) = exit {
                    wait
                } else {
                    drain_window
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
        match event {
            Event::HealthChanged { target, .. } => {
                self.step_failure.take_if(|step_failure| {
                    step_failure.step == Step::Attach && *target != Target::None
                });
                return;
            }
            Event::ServerFailed { .. } => return,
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
                let earlier = self
                    .step_failure
                    .as_ref()
                    .filter(|step_failure| step_failure.step == *step);
                let failures = earlier
                    .map_or(0, |step_failure| step_failure.failures)
                    .saturating_add(1);
                let retry_at = at + retry_wait(failures, *lasting);
                return self.step_failure = Some(StepFailure {
                    step: *step,
                    message: message.clone(),
                    failures,
                    retry_at,
                });
            }
            Event::PlacementRefused { .. } => self.placements_tried += 1,
            Event::ServerCreated { spec, actions, .. } => {
                (self.spec, self.actions) = (spec.as_deref().cloned(), actions.clone());
            }
            Event::ServerStarted { .. } => self.actions.clear(),
            Event::StartFailed { message, .. } => self.start_failure = Some(message.clone()),
            Event::ServerTakenBack { cause, .. } => {
                (self.cause, self.requested, self.ever_attached) = (*cause, at, false)
            }
            Event::RemovalStarted { .. } => self.removed_in = Some(at.minute()),
            Event::DrainCalled { .. } => self.drain_called = true,
            Event::ServerAttached { .. } | Event::ServerDetached { .. } => self.acted_at = at,
            _ => {}
        }
        if matches!(event, Event::ServerCreated { .. }) {
            self.acted_at = at;
        }
        self.step_failure = None;
    }
}

/// 5 s doubling to a minute, or for a lasting error a minute doubling to ten.
fn retry_wait(failures: u32, lasting: bool) -> Span {
    let (first, longest) = if lasting { (60, 600) } else { (5, 60) };
    Span((first << (failures - 1).min(8)).min(longest))
}
