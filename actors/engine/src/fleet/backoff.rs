//! Backing off from creating servers after creates that failed.

use serde::{Deserialize, Serialize};
use tidemark_events::{Cap, Minute, Reason, Time};

/// Failures further apart than this are not "in a row".
const FORGOTTEN_AFTER_MINUTES: u32 = 120;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    pub cap: Cap,
    pub detail: Reason,
    pub since: Time,
    pub until: Minute,
    in_a_row: u32,
}

impl Backoff {
    /// A server requested before the last back-off began does not count as a further failure.
    pub fn after(
        earlier: Option<Self>,
        cap: Cap,
        detail: Reason,
        requested: Time,
        now: Time,
    ) -> Self {
        // Ignore a hook's back-off: a hook is retried every minute, so its failures say nothing of
        // how long to wait after other failures.
        let counts = |it: &Self| it.is_remembered(now.minute()) && it.cap != Cap::Hook;
        let earlier = earlier.filter(counts);
        let in_a_row = match &earlier {
            Some(earlier) if requested <= earlier.since => earlier.in_a_row,
            Some(earlier) => earlier.in_a_row.saturating_add(1),
            None => 0,
        };
        let (first, longest) = match cap {
            Cap::Hook => (1, 1),
            Cap::PrimaryIps => (1, 2),
            Cap::NoStock => (1, 5),
            Cap::Quota => (5, 15),
            // Wait longer after an early exit, which takes a minute or two and costs a whole hour.
            Cap::FailedBoots if matches!(detail, Reason::ExitedEarly(_)) => (5, 30),
            Cap::FailedBoots => (1, 30),
            _ => (2, 15),
        };
        let wait_minutes: u32 = (first << in_a_row.min(8)).min(longest);
        let until = now.minute() + wait_minutes;
        // A server that fails in another way must not shorten the wait that early exits have set.
        let earned = earlier.filter(|it| it.cap == cap).map(|it| it.until);
        Self {
            cap,
            detail,
            since: now,
            until: until.max(earned.unwrap_or(until)),
            in_a_row,
        }
    }

    pub fn is_remembered(&self, now: Minute) -> bool {
        now < self.until + FORGOTTEN_AFTER_MINUTES
    }
}
