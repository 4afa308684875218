//! What a group remembers of its servers as a whole.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{Event, Reason, ServerId, ServerName, Stranger, Time};

use super::brake::Brake;
use super::choices::Placements;
use super::cost::Spending;
use super::monthly_price::Usage;
use super::names::Names;
use super::rollout::Rollout;
use super::twin::Twin;
use crate::count;
use crate::server::Servers;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    pub placements: Placements,
    pub names: Names,
    pub spending: Spending,
    pub usage: Usage,
    pub brake: Brake,
    /// The end of the last `freeze`.
    pub frozen_until: Option<Time>,
    pub twin: Twin,
    pub strangers: Vec<Stranger>,
    /// Managed servers that are gone, newest first. Hetzner may go on listing them.
    pub deleted: VecDeque<ServerId>,
    /// Servers that were handed over recently. A read under way may still show their owner labels.
    pub disowned: Vec<(ServerId, Time)>,
    /// How many failed or vanished managed servers have not been replaced yet.
    pub replacements_owed: u32,
    pub rollout: Option<Rollout>,
    pub last_rollout: Option<Ended>,
}

/// How the last rollout that was ordered has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub at: Time,
    /// `None` for `replace`.
    pub release: Option<String>,
    pub failure: Option<Reason>,
}

impl Fleet {
    pub fn is_frozen(&self, now: Time) -> bool {
        self.frozen_until.is_some_and(|until| now < until)
    }

    /// Whether anything other than the brake stops every removal.
    pub fn bars_removals(&self, now: Time) -> bool {
        self.is_frozen(now) || !self.strangers.is_empty() || self.twin.is_suspected(now.minute())
    }

    /// The rollout under way, unless it is an exchange.
    pub fn ordered_rollout(&self) -> Option<&Rollout> {
        self.rollout
            .as_ref()
            .filter(|it| it.exchanges_for().is_none())
    }

    /// By how many servers a rollout may exceed `max` now.
    pub fn successors(&self) -> u32 {
        count(self.rollout.iter().flat_map(|it| &it.successors))
    }

    pub(crate) fn follow_rollout(&mut self, servers: &Servers, event: &Event, at: Time) {
        if let Some(rollout) = &mut self.rollout {
            rollout.follow(servers, event, at);
        }
        self.rollout.take_if(|it| it.is_a_spent_exchange());
    }

    pub fn is_successor(&self, name: &ServerName) -> bool {
        self.rollout
            .as_ref()
            .is_some_and(|rollout| rollout.successors.contains(name))
    }
}
