//! The sliding windows of the rate cap and the cost guard.

use serde::{Deserialize, Serialize};
use tidemark_events::{Allowance, Minute, ServerName};

use crate::Group;
use crate::group::count;

/// A slot of the rate cap, of the cost guard, or of both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Addition {
    pub server: ServerName,
    /// `None` while the create is still being tried, which keeps its slots taken.
    pub minute: Option<Minute>,
    pub by_policy: bool,
    pub creation: bool,
}

impl Group {
    /// When each of the allowance's slots that is taken at `now` is free again.
    pub(crate) fn slots_taken(
        &self,
        allowance: Allowance,
        uses_a_slot: fn(&Addition) -> bool,
        now: Minute,
    ) -> impl Iterator<Item = Minute> + Clone {
        let additions = self
            .memory
            .additions
            .iter()
            .filter(move |addition| uses_a_slot(addition));
        additions
            .map(move |it| it.minute.unwrap_or(now) + allowance.within)
            .filter(move |frees| *frees > now)
    }

    /// Whether the cost guard would keep the group from having so many servers at once.
    pub(crate) fn cost_guard_cuts(&self, servers: u32, now: Minute) -> bool {
        self.settings().cost_guard.is_some_and(|guard| {
            let free =
                guard
                    .servers
                    .saturating_sub(count(self.slots_taken(guard, |it| it.creation, now)));
            servers > self.size() + count(self.managed().filter(|it| self.may_take_back(it))) + free
        })
    }
}
