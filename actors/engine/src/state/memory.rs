use super::hooks::Departed;
use super::usage::Usage;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidemark_events::{Decision, Metric, Minute, Money, Price, ServerId, ServerName, Skip, Time};

use super::activity::Activity;
use crate::rules::slots::Addition;

/// What later decisions need to know of earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub last_change: Minute,
    pub last_minute: Option<Minute>,
    pub last_decision: Option<Arc<Decision>>,
    /// The time of that decision, or of the group's beginning.
    pub decided_at: Time,
    pub skipping: Option<Skip>,
    pub additions: Vec<Addition>,
    /// Each change in the size that decisions saw, where the rate cap is a percentage of it.
    pub sizes: Vec<(Minute, u32)>,
    pub departed: Vec<Departed>,
    /// Of the last managed server that went, for simulations of a group that is empty.
    pub last_prices: Vec<Price>,
    /// The number that ends the newest server's name.
    pub last_number: u64,
    /// Names given up on. A create whose answer was lost may still turn up under one.
    pub abandoned: VecDeque<ServerName>,
    /// Managed servers that are gone, newest first. Hetzner may go on listing them.
    pub deleted: VecDeque<ServerId>,
    /// Servers that were handed over lately, which a read under way may show with their labels.
    pub disowned: Vec<(ServerId, Time)>,
    /// The last minutes in which someone had undone the group's attaching or detaching.
    pub reversals: Vec<Minute>,
    /// Failed or vanished managed servers that nothing has stood in for yet.
    pub replacements_owed: u32,

    /// The brake or a freeze had stopped the deadlines when health was last read.
    pub deadlines_stopped: bool,
    pub spending: Spending,
    pub activity: Activity,
    pub usage: Usage,
    /// When each metric that a rule reads was first wanted.
    pub watched_since: BTreeMap<Metric, Minute>,
}

/// The cost of the servers that are gone. Those that exist are priced when asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub month: Time,
    pub of_the_deleted: Money,
}
