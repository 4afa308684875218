//! What the log says of a group's floor and ceiling, and of the slots that its caps have used.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    AddCause, ClockStep, Decision, Event, Minute, Mode, Order, Quantity, ServerName, ServerRef,
    Settings, Span, Time,
};

use crate::count::count;
use crate::server::{FloorSource, Member, Servers};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizing {
    pub scheduled: Scheduled,
    /// The last `scale` order, kept after its end so that its outcome can be reported.
    pub hold: Option<Hold>,
    pub additions: Vec<Addition>,
    /// Each change in the size that decisions saw, where the rate cap is a percentage of it.
    pub sizes: Vec<(Minute, u32)>,
}

/// The schedules in force, each as its servers and its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheduled {
    pub floor: Option<(u32, Minute)>,
    pub off_hours: Option<(u32, Minute)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub size: u32,
    pub until: Time,
    /// The group has not been down to `size` since the order.
    pub shrinking: bool,
    pub reached: bool,
    /// The servers to remove. `None` in an order that version 0.1 recorded.
    pub removes: Option<Vec<ServerRef>>,
}

/// A slot of the rate cap, of the cost guard, or of both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub server: ServerName,
    /// `None` while the create is still being tried, which keeps its slots taken.
    pub minute: Option<Minute>,
    pub by_policy: bool,
    pub creation: bool,
}

impl Sizing {
    /// A hold also applies to the decision of its last minute, so that the shortest hold still has
    /// an effect.
    pub fn hold_in(&self, minute: Minute) -> Option<&Hold> {
        let hold = self.hold.as_ref();
        hold.filter(|hold| minute <= hold.until.minute())
    }

    /// Which part of the floor asks for this server. A server that `min` alone needs is credited to
    /// `min`, even if a schedule or an order raises the floor further.
    pub(crate) fn floor_source(
        &self,
        servers: &Servers,
        server: &ServerRef,
        minute: Minute,
    ) -> FloorSource {
        let is_other = |it: &&Member| it.is_capacity() && !it.is(server);
        let others = count(servers.members.iter().filter(is_other));
        let scheduled = self.scheduled.floor.map_or(0, |(servers, _)| servers);
        match self.hold_in(minute) {
            _ if others < servers.settings().min => FloorSource::Min,
            _ if others < scheduled => FloorSource::Schedule,
            Some(_) => FloorSource::Order,
            None => FloorSource::Min,
        }
    }

    pub(crate) fn apply(&mut self, servers: &Servers, event: &Event, at: Time) {
        let (settings, now) = (servers.settings(), at.minute());
        match event {
            Event::ScheduleStarted { servers, until } => {
                self.scheduled.floor = Some((*servers, *until))
            }
            Event::ScheduleEnded => self.scheduled.floor = None,
            Event::OffHoursStarted { max, until } => {
                self.scheduled.off_hours = Some((*max, *until))
            }
            Event::OffHoursEnded => self.scheduled.off_hours = None,
            Event::ServerRequested { server, cause, .. } => {
                self.take_a_slot(settings, Addition::of(server, *cause, None), now)
            }
            Event::ServerTakenBack { server, cause }
            | Event::ServerReused { server, cause, .. } => {
                self.take_a_slot(settings, Addition::of(server, *cause, Some(now)), now)
            }
            Event::ServerCreated { server, .. } => {
                for addition in self
                    .additions
                    .iter_mut()
                    .filter(|it| it.server == server.name)
                {
                    addition.minute.get_or_insert(now);
                }
            }
            Event::CreateRefused { server, .. } => {
                self.additions.retain(|it| it.server != server.name)
            }
            Event::Decided(decision) => {
                self.note_size(settings, decision);
                if let Some(hold) = self.hold.as_mut().filter(|hold| !hold.reached) {
                    hold.follow(servers, decision);
                }
            }
            Event::OrderGiven { order, .. } => self.take_order(order),
            Event::SettingsChanged(change) if change.settings.mode == Mode::Observe => {
                self.hold = None
            }
            Event::ClockStepped(step) => self.follow_clock(*step),
            _ => {}
        }
    }

    fn take_a_slot(&mut self, settings: &Settings, addition: Addition, now: Minute) {
        let caps = [settings.rate_cap, settings.cost_guard]
            .into_iter()
            .flatten();
        // Keep at least an hour, so that a cap that is switched on or lengthened sees recent
        // additions.
        let longest = caps.map(|cap| cap.within).fold(Span::hours(1), Span::max);
        self.additions
            .retain(|it| it.minute.is_none_or(|minute| minute + longest > now));
        self.additions.push(addition);
    }

    fn note_size(&mut self, settings: &Settings, decision: &Decision) {
        let (rate_cap, sizes) = (settings.rate_cap, &mut self.sizes);
        let Some(cap) = rate_cap.filter(|it| matches!(it.servers, Quantity::Percent(_))) else {
            return sizes.clear();
        };
        if sizes.last().is_none_or(|(_, size)| *size != decision.size) {
            sizes.push((decision.minute, decision.size));
        }
        let before_the_window =
            sizes.partition_point(|(minute, _)| *minute + cap.within <= decision.minute);
        sizes.drain(..before_the_window.saturating_sub(1));
    }

    fn take_order(&mut self, order: &Order) {
        match order {
            Order::Scale {
                size,
                until,
                removes,
            } => {
                self.hold = Some(Hold {
                    size: *size,
                    until: *until,
                    shrinking: true,
                    reached: false,
                    removes: removes.clone(),
                })
            }
            Order::EndHold | Order::Retire { .. } => self.hold = None,
            _ => {}
        }
    }

    fn follow_clock(&mut self, step: ClockStep) {
        let additions = self.additions.iter_mut().flat_map(|it| &mut it.minute);
        for minute in additions.chain(self.sizes.iter_mut().map(|(minute, _)| minute)) {
            step.move_minute(minute);
        }
        if let Some(hold) = &mut self.hold {
            step.move_time(&mut hold.until);
        }
    }
}

impl Addition {
    /// `minute` is `None` for a create. Only a take-back and a reuse have a minute from the start.
    fn of(server: &ServerRef, cause: AddCause, minute: Option<Minute>) -> Self {
        Self {
            server: server.name.clone(),
            minute,
            by_policy: cause == AddCause::Load,
            creation: minute.is_none(),
        }
    }
}

impl Hold {
    fn follow(&mut self, servers: &Servers, decision: &Decision) {
        self.shrinking &= decision.size > self.size + count(decision.removed.iter());
        if let Some(named) = &self.removes {
            // No other server goes in place of a named one.
            let is_left = |server: &ServerRef| {
                servers.member(server).is_some_and(Member::is_capacity)
                    && decision
                        .removed
                        .iter()
                        .all(|it| it.server.name != server.name)
            };
            self.shrinking &= named.iter().any(is_left);
        }
        self.reached = !self.shrinking && decision.counted >= self.size;
    }
}
