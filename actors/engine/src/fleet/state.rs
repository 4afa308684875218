//! What a group remembers of its servers as a whole.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{Reason, ServerId, ServerName, Stranger, Time};

use super::brake::Brake;
use super::choices::Placements;
use super::cost::Spending;
use super::monthly_price::Usage;
use super::names::Names;
use super::renewal::Renewal;
use super::twin::Twin;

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
    /// Servers that were handed over lately, which a read under way may show with their labels.
    pub disowned: Vec<(ServerId, Time)>,
    /// Failed or vanished managed servers that nothing has stood in for yet.
    pub replacements_owed: u32,
    pub renewal: Option<Renewal>,
    /// When the last renewal ended, and why if it failed.
    pub renewed: Option<(Time, Option<Reason>)>,
}

impl Fleet {
    pub fn is_frozen(&self, now: Time) -> bool {
        self.frozen_until.is_some_and(|until| now < until)
    }

    /// What stops every removal, apart from the brake.
    pub fn bars_removals(&self, now: Time) -> bool {
        self.is_frozen(now) || !self.strangers.is_empty() || self.twin.is_suspected(now.minute())
    }

    pub fn is_successor(&self, name: &ServerName) -> bool {
        self.renewal
            .as_ref()
            .is_some_and(|renewal| renewal.successors.contains(name))
    }
}
