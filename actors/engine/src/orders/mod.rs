//! What an operator has told a group to do, and how far that has come.

mod give;

use serde::{Deserialize, Serialize};
use tidemark_events::{
    AddCause, Event, Minute, Mode, Order, RemoveCause, Requester, ServerName, ServerRef, Time,
};

pub use give::{Command, Given, Refused, USUAL_HOLD, check_length, give};

use crate::{Group, Life};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Orders {
    /// The last `scale`, kept after its end so that its outcome can be told.
    pub hold: Option<Hold>,
    pub frozen_until: Option<Time>,
    pub renewal: Option<Renewal>,
    /// When the last renewal ended, and why if it failed.
    pub renewed: Option<(Time, Option<String>)>,
    pub retirement: Option<Retirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    pub size: u32,
    pub until: Time,
    /// The group has not been down to `size` since the order.
    pub shrinking: bool,
    pub reached: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Renewal {
    pub pending: Vec<ServerRef>,
    /// The new server that is to relieve the first of them.
    pub successor: Option<ServerName>,
    pub failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retirement {
    pub keep: bool,
    pub by: Requester,
}

impl Group {
    /// A hold binds the decision of its last minute too, so that the shortest one still has an effect.
    pub(crate) fn hold_in(&self, minute: Minute) -> Option<&Hold> {
        self.orders
            .hold
            .as_ref()
            .filter(|hold| minute <= hold.until.minute())
    }

    pub(crate) fn is_frozen(&self, now: Time) -> bool {
        self.orders.frozen_until.is_some_and(|until| now < until)
    }

    pub(crate) fn is_successor(&self, name: &ServerName) -> bool {
        self.orders
            .renewal
            .as_ref()
            .is_some_and(|renewal| renewal.successor.as_ref() == Some(name))
    }

    /// Runs after the rest of the group has taken the event in.
    pub(crate) fn follow_orders(&mut self, event: &Event, at: Time) {
        match event {
            Event::OrderGiven { order, by } => self.take_order(order, by, at),
            Event::Decided(decision) => {
                if let Some(hold) = self.orders.hold.as_mut().filter(|hold| !hold.reached) {
                    hold.shrinking &= decision.size > hold.size + decision.removed.len() as u32;
                    hold.reached = !hold.shrinking && decision.counted >= hold.size;
                }
            }
            Event::RenewalEnded { failure } => {
                (self.orders.renewal, self.orders.renewed) = (None, Some((at, failure.clone())));
            }
            Event::SettingsChanged(change) if change.settings.mode == Mode::Observe => {
                (self.orders.hold, self.orders.retirement) = (None, None);
                self.stop_renewal("the group was set to observe".into());
            }
            _ => self.follow_renewal(event),
        }
    }

    fn take_order(&mut self, order: &Order, by: &Requester, at: Time) {
        self.memory.last_change = at.minute();
        let orders = &mut self.orders;
        match *order {
            Order::Scale { size, until } => {
                orders.hold = Some(Hold {
                    size,
                    until,
                    shrinking: true,
                    reached: false,
                })
            }
            Order::EndHold => orders.hold = None,
            Order::Maintenance { ref server, on } => {
                self.members
                    .iter_mut()
                    .filter(|member| member.is(server))
                    .for_each(|member| member.maintenance = on);
            }
            Order::Freeze { until } => orders.frozen_until = Some(until),
            Order::EndFreeze => {
                orders.frozen_until = orders.frozen_until.map(|until| until.min(at))
            }
            Order::Replace { ref servers } => {
                orders.renewal = Some(Renewal {
                    pending: servers.clone(),
                    successor: None,
                    failure: None,
                });
                // Whoever orders it has usually just mended the image.
                self.memory.failed_boots = None;
            }
            Order::Adopt => {}
            Order::Retire { keep } => {
                (orders.hold, orders.retirement) = (
                    None,
                    Some(Retirement {
                        keep,
                        by: by.clone(),
                    }),
                );
                self.stop_renewal("the group is being retired".into());
                for member in &mut self.members {
                    if let Life::Leaving { cause, .. } = &mut member.life {
                        *cause = RemoveCause::Retired;
                    }
                }
            }
        }
    }

    fn follow_renewal(&mut self, event: &Event) {
        let (Some(renewal), Some(server)) = (&mut self.orders.renewal, event.server()) else {
            return;
        };
        renewal.pending.retain(|old| {
            self.members
                .iter()
                .any(|member| member.is(old) && !member.is_leaving())
        });
        let is_successor = renewal.successor.as_ref() == Some(&server.name);
        let failure = match event {
            Event::ServerRequested {
                cause: AddCause::Renewal,
                ..
            } => {
                return renewal.successor = Some(server.name.clone());
            }
            Event::RemovalStarted {
                cause: RemoveCause::Renewed,
                ..
            } => return renewal.successor = None,
            Event::CreateRefused { .. }
            | Event::RemovalStarted { .. }
            | Event::ServerDeleted { .. }
                if is_successor =>
            {
                event
            }
            _ => return,
        };
        self.stop_renewal(crate::words::sentence(failure));
    }

    fn stop_renewal(&mut self, failure: String) {
        if let Some(renewal) = &mut self.orders.renewal {
            renewal.failure.get_or_insert(failure);
        }
    }
}
