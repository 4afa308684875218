//! What an order will do. The confirmation shows it, and the group carries it out.

use serde::{Deserialize, Serialize};
use tidemark_events::{Blueprint, Cap, CapTest, Event, Order, Requester, ServerName, Time};

use crate::server::Member;

#[derive(Clone, Debug)]
pub struct OrderPlan {
    pub order: Order,
    /// The event that ends a rollout which has stopped, and which no decision has closed yet.
    pub closes: Option<Event>,
    /// Events that are recorded with the order.
    pub consequences: Vec<Event>,
    pub deletes: Vec<ServerName>,
    /// The caps that will withhold some of the servers that the order adds.
    pub caps: Vec<CapTest>,
    /// The end of a longer hold or freeze that the order replaces.
    pub cuts_short: Option<Time>,
    /// What a rollout creates its servers from.
    pub rolls_out: Option<Blueprint>,
    /// The release of the rollout that the order cuts short. Empty for a `replace` rollout.
    pub cuts_rollout: Option<String>,
}

/// What a user agrees to. An order that comes with terms is given only if they still hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    pub deletes: Vec<ServerName>,
    pub caps: Vec<Cap>,
    pub cuts_short: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolls_out: Option<Blueprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuts_rollout: Option<String>,
}

impl Terms {
    /// Whether the confirmed terms cover `now`. Fewer caps are fine, and so is a missing
    /// `rolls_out`, which an older version's command does not send back.
    pub fn cover(&self, now: &Self) -> bool {
        self.deletes.len() == now.deletes.len()
            && now.deletes.iter().all(|name| self.deletes.contains(name))
            && now.caps.iter().all(|cap| self.caps.contains(cap))
            && now
                .cuts_short
                .is_none_or(|end| self.cuts_short == Some(end))
            && (now.cuts_rollout.is_none() || self.cuts_rollout == now.cuts_rollout)
            && (self.rolls_out.is_none() || self.rolls_out == now.rolls_out)
    }
}

impl OrderPlan {
    pub(super) fn of(order: Order, deleted: &[&Member]) -> Self {
        let deletes = deleted.iter().map(|member| member.name.clone()).collect();
        Self {
            order,
            closes: None,
            consequences: Vec::new(),
            deletes,
            caps: Vec::new(),
            cuts_short: None,
            rolls_out: None,
            cuts_rollout: None,
        }
    }

    /// Whether the order ends something that may have kept servers above the ceiling.
    pub fn is_a_release(&self) -> bool {
        matches!(
            self.order,
            Order::EndHold
                | Order::EndFreeze
                | Order::EndReplace
                | Order::Maintenance { on: false, .. }
        )
    }

    pub fn terms(&self) -> Terms {
        Terms {
            deletes: self.deletes.clone(),
            caps: self.caps.iter().map(|test| test.cap).collect(),
            cuts_short: self.cuts_short,
            rolls_out: self.rolls_out.clone(),
            cuts_rollout: self.cuts_rollout.clone(),
        }
    }

    pub fn events(self, by: Requester) -> Vec<Event> {
        let mut events = Vec::from_iter(self.closes);
        events.push(Event::OrderGiven {
            order: self.order,
            by,
        });
        events.extend(self.consequences);
        events
    }
}
