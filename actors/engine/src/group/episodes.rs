//! Conditions whose start is in the log and whose end is not, and since when each has held.

use serde::{Deserialize, Serialize};
use tidemark_events::{ClockStep, Event, HoldBack, Minute, Time};

use super::decisions::Decisions;
use crate::fleet::Fleet;
use crate::server::Setup;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episodes {
    pub hold_backs: Vec<(Minute, HoldBack)>,
    pub inventory_error: Option<String>,
    pub since: Onsets,
}

/// When each of these last changed or began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Onsets {
    pub settings: Time,
    pub blueprint: Time,
    pub inventory_error: Time,
    pub skipping: Time,
    pub strangers: Time,
    pub seed_lost: Time,
    /// When the load balancer's id last changed, as it does when the load balancer is rebuilt.
    pub balancer: Time,
}

impl Episodes {
    /// `setup`, `fleet` and `decisions` have not applied the event yet.
    pub(super) fn apply(
        &mut self,
        setup: &Setup,
        fleet: &Fleet,
        decisions: &Decisions,
        event: &Event,
        at: Time,
    ) {
        let since = &mut self.since;
        match event {
            Event::HoldBackStarted(it) => self.hold_backs.push((at.minute(), (**it).clone())),
            Event::HoldBackChanged(it) => {
                for (_, open) in self
                    .hold_backs
                    .iter_mut()
                    .filter(|open| open.1.cap == it.cap)
                {
                    *open = (**it).clone();
                }
            }
            Event::HoldBackEnded { cap } => self.hold_backs.retain(|(_, open)| open.cap != *cap),
            Event::InventoryRead { .. } => self.inventory_error = None,
            Event::InventoryMissed { cause } => {
                if self.inventory_error.is_none() {
                    since.inventory_error = at;
                }
                self.inventory_error = Some(cause.clone());
            }
            Event::SettingsChanged(change) => {
                since.settings = at;
                if change.settings.project != setup.settings().project {
                    self.inventory_error = None;
                }
            }
            Event::BlueprintResolved { .. } | Event::BlueprintRefused { .. } => {
                since.blueprint = at
            }
            Event::BalancerSeen { balancer }
                if setup
                    .balancer
                    .as_ref()
                    .is_none_or(|it| it.id != balancer.id) =>
            {
                since.balancer = at
            }
            Event::SeedLost => since.seed_lost = at,
            Event::StrangersSeen { .. } if fleet.strangers.is_empty() => since.strangers = at,
            Event::DecisionSkipped { .. } if decisions.skipping.is_none() => since.skipping = at,
            Event::ClockStepped(step) => self.follow_clock(*step),
            _ => {}
        }
    }

    fn follow_clock(&mut self, step: ClockStep) {
        for (since, _) in &mut self.hold_backs {
            step.move_minute(since);
        }
        let Onsets {
            settings,
            blueprint,
            inventory_error,
            skipping,
            strangers,
            seed_lost,
            balancer,
        } = &mut self.since;
        for since in [
            settings,
            blueprint,
            inventory_error,
            skipping,
            strangers,
            seed_lost,
            balancer,
        ] {
            step.move_time(since);
        }
    }
}
