//! Applies an event before the servers do, while what the event ends or removes can still be read.

use tidemark_events::{
    AddCause, ClockStep, Event, Mode, Order, Reason, Refusal, RemoveCause, Requester, ServerRef,
    Span, Step, Time, Warning, WarningKind,
};

use super::rollout::Rollout;
use super::state::{Ended, Fleet};
use crate::server::{Member, Servers};

/// As many as the largest group can delete at once.
const DELETED_IDS_KEPT: usize = 1000;

impl Fleet {
    pub(crate) fn apply(&mut self, servers: &Servers, event: &Event, at: Time) {
        self.placements.apply(servers, event, at);
        match event {
            Event::ServerRequested { server, cause, .. } => {
                self.names.note_in_use(&server.name);
                self.note_addition(*cause);
            }
            Event::ServerTakenBack { cause, .. } => self.note_addition(*cause),
            Event::ServerReused { name, cause, .. } => {
                self.names.note_in_use(name);
                self.note_addition(*cause);
            }
            Event::StepFailed {
                server,
                step: Step::Attach,
                ..
            } => self.twin.note_failed_attach(&server.name),
            Event::CreateRefused {
                server, refusal, ..
            } => self.abandon(servers, server, *refusal),
            Event::RemovalStarted {
                cause: RemoveCause::Exchanged,
                ..
            } => {}
            Event::RemovalStarted { cause, .. }
                if cause.is_surplus() || *cause == RemoveCause::Retired =>
            {
                self.replacements_owed = 0
            }
            Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } => {
                let is_deleted = matches!(event, Event::ServerDeleted { .. });
                if let Some(member) = servers.member(server) {
                    self.close(servers, member, is_deleted, at);
                }
            }
            Event::ServerAdopted { info } => {
                self.names.note_in_use(&info.name);
                self.strangers.retain(|it| it.info.id != info.id);
            }
            Event::StrangersSeen { strangers } => self.strangers.clone_from(strangers),
            Event::WarningRaised {
                warning: Warning::AnotherController { .. },
            } => self.twin.is_warned_of = true,
            Event::WarningCleared {
                warning: WarningKind::AnotherController,
            } => self.twin.is_warned_of = false,
            Event::OrderGiven { order, by } => self.take_order(servers, order, by, at),
            Event::RolloutPassed { .. } | Event::RolloutTurnedBack { .. } => {
                let watch = self.rollout.as_ref().and_then(|it| it.watch.as_ref());
                let images = watch.map_or(&[][..], |it| &it.images);
                match event {
                    Event::RolloutPassed { .. } => self
                        .placements
                        .release_images(images.iter().map(|it| it.new)),
                    _ => self.placements.hold_images(images),
                }
            }
            Event::ExchangeTried {
                server,
                replaces,
                placement,
            } => {
                let rollout = self
                    .rollout
                    .get_or_insert_with(|| Rollout::exchange(placement.clone()));
                rollout.pending.push(replaces.clone());
                rollout.successors.push(server.name.clone());
            }
            Event::ExchangeDropped => self.rollout = None,
            // Keep the rollout: the order that follows in the same commit takes it over.
            Event::RenewalEnded {
                failure: Some(Reason::CutShortBy(_)),
            } => {}
            Event::RenewalEnded { failure } => {
                let release = self
                    .rollout
                    .take()
                    .and_then(|it| Some(it.release()?.name.clone()));
                self.last_rollout = Some(Ended {
                    at,
                    release,
                    failure: failure.clone(),
                });
            }
            Event::SettingsChanged(change) => {
                if change.settings.project != servers.settings().project {
                    self.strangers.clear();
                }
                if change.settings.mode == Mode::Observe {
                    self.stop_rollout(Reason::SetToObserve);
                }
            }
            Event::ClockStepped(step) => self.follow_clock(*step),
            _ => {}
        }
    }

    /// Call this just before the server is marked as failed.
    pub(crate) fn note_failure(&mut self, servers: &Servers, member: &Member) {
        // Under the brake, the floor has already requested a replacement for a server that is off.
        let is_for_the_floor = |it: &Member| {
            it.is_on_its_way() && it.origin().is_some_and(|it| it.cause == AddCause::Floor)
        };
        let has_stand_in = self.brake.is_engaged() && servers.members.iter().any(is_for_the_floor);
        let stays = member.is_own() || member.maintenance;
        if !stays && !has_stand_in {
            self.note_loss(servers, member);
        }
    }

    fn note_loss(&mut self, servers: &Servers, member: &Member) {
        let rollout = self.rollout.as_mut();
        let is_made_up_for = rollout.is_some_and(|it| it.makes_up_for(servers, member));
        if !is_made_up_for && !self.is_successor(&member.name) {
            self.replacements_owed += 1;
        }
    }

    /// Counts a server as the replacement for a lost server, if any is owed.
    pub(crate) fn note_replacement(&mut self) {
        self.replacements_owed = self.replacements_owed.saturating_sub(1);
    }

    fn note_addition(&mut self, cause: AddCause) {
        if !matches!(
            cause,
            AddCause::Drill | AddCause::Renewal | AddCause::Turnover | AddCause::Exchange
        ) {
            self.note_replacement();
        }
    }

    fn abandon(&mut self, servers: &Servers, server: &ServerRef, refusal: Refusal) {
        let Some(origin) = servers.member(server).and_then(Member::origin) else {
            return;
        };
        self.names.abandon(&server.name);
        if refusal != Refusal::Cancelled && origin.cause == AddCause::Healing {
            self.replacements_owed += 1;
        }
    }

    fn close(&mut self, servers: &Servers, member: &Member, is_deleted: bool, at: Time) {
        if is_deleted && member.is_capacity() {
            self.note_loss(servers, member);
        }
        let Some(info) = member.info() else {
            return;
        };
        self.spending.close(&servers.setup, info, at);
        if is_deleted {
            self.deleted.push_front(info.id);
            self.deleted.truncate(DELETED_IDS_KEPT);
        } else {
            self.disowned
                .retain(|(_, went)| *went + Span::hours(1) > at);
            self.disowned.push((info.id, at));
        }
    }

    fn take_order(&mut self, servers: &Servers, order: &Order, by: &Requester, at: Time) {
        match order {
            // The order sets the whole size, so no replacement is owed any more.
            Order::Scale { .. } => {
                self.replacements_owed = 0;
                self.rollout.take_if(|it| it.exchanges_for().is_some());
            }
            Order::Freeze { until } => self.frozen_until = Some(*until),
            Order::EndFreeze => self.frozen_until = self.frozen_until.map(|until| until.min(at)),
            Order::Replace {
                servers,
                surge,
                watch,
            } => {
                self.placements
                    .hold_images(watch.as_ref().map_or(&[], |it| &it.images));
                self.rollout = Some(Rollout::replace(servers.clone(), *surge, watch.clone()));
            }
            Order::Deploy(deploy) => {
                // An image that the order names gets another chance.
                let named = servers
                    .setup
                    .blueprint
                    .iter()
                    .filter(|_| deploy.image.is_some());
                self.placements
                    .release_images(named.flat_map(|it| &it.placements).map(|it| it.image));
                self.placements.hold_images(&deploy.watch.images);
                let rollout = Rollout::deploy(deploy, servers.setup.release.clone(), by);
                self.rollout = Some(rollout.after(self.rollout.take()));
            }
            Order::EndReplace => self.stop_rollout(Reason::Stopped),
            Order::Retire { .. } => self.stop_rollout(Reason::Retiring),
            Order::Adopt => self.twin.reversals.clear(),
            _ => {}
        }
    }

    fn stop_rollout(&mut self, failure: Reason) {
        if let Some(rollout) = &mut self.rollout {
            rollout.stop(failure);
        }
    }

    fn follow_clock(&mut self, step: ClockStep) {
        self.brake.follow_clock(step);
        for (minute, _) in &mut self.twin.reversals {
            step.move_minute(minute);
        }
        let disowned = self.disowned.iter_mut().map(|(_, at)| at);
        let ended = self.last_rollout.as_mut().map(|it| &mut it.at);
        let deployed = self.rollout.as_mut().and_then(|it| it.deployed_at.as_mut());
        for time in disowned
            .chain(ended)
            .chain(deployed)
            .chain(&mut self.frozen_until)
        {
            step.move_time(time);
        }
        self.spending.follow_clock(step);
    }
}
