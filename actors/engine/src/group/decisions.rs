//! What later decisions need to know of earlier ones.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidemark_events::{AddCause, Decision, Event, Minute, Order, RemoveCause, Skip, Time};

use crate::server::{Member, Servers};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decisions {
    /// The minute in which the cooldown begins.
    pub last_change: Minute,
    /// The latest minute that has a decision, or a record of why it has none.
    pub last_minute: Option<Minute>,
    pub last: Option<Arc<Decision>>,
    /// The time of the last decision, or of the group's beginning.
    pub decided_at: Time,
    pub skipping: Option<Skip>,
}

impl Decisions {
    pub(super) fn begin(at: Time) -> Self {
        Self {
            last_change: at.minute(),
            decided_at: at,
            ..Self::default()
        }
    }

    /// `servers` have not applied the event yet.
    pub(super) fn apply(&mut self, servers: &Servers, event: &Event, at: Time) {
        if is_a_change(servers, event) {
            self.last_change = at.minute();
        }
        match event {
            Event::Decided(decision) => {
                (self.last_minute, self.skipping) = (Some(decision.minute), None);
                (self.last, self.decided_at) = (Some(decision.clone()), at);
            }
            Event::DecisionSkipped { minute, cause } => {
                (self.last_minute, self.skipping) = (Some(*minute), Some(*cause))
            }
            Event::ClockStepped(step) => {
                *self = Self {
                    last_minute: Some(step.to.minute() - 1),
                    skipping: self.skipping,
                    ..Self::begin(step.to)
                }
            }
            _ => {}
        }
    }
}

/// Whether the event restarts the cooldown. A drill does not, since it changes nothing about the
/// group. Nor do an exchange's tries, which would hold up every scale-in.
fn is_a_change(servers: &Servers, event: &Event) -> bool {
    match event {
        Event::SettingsChanged(change) => change.settings != *servers.settings(),
        Event::ServerRequested { cause, .. }
        | Event::ServerTakenBack { cause, .. }
        | Event::ServerReused { cause, .. } => {
            !matches!(cause, AddCause::Drill | AddCause::Exchange)
        }
        Event::RemovalStarted { cause, .. } => *cause != RemoveCause::Drilled,
        Event::OrderGiven { order, .. } => !matches!(order, Order::Drill { .. } | Order::EndDrill),
        Event::ServerDeleted { server, .. } | Event::ServerDisowned { server } => {
            servers.member(server).is_some_and(Member::is_capacity)
        }
        Event::ServerJoined { .. }
        | Event::ServerLeft { .. }
        | Event::ServerAdopted { .. }
        | Event::ScheduleStarted { .. }
        | Event::ScheduleEnded
        | Event::OffHoursStarted { .. }
        | Event::OffHoursEnded => true,
        _ => false,
    }
}
