//! Warns when reads are put off for lack of budget, and counts this daemon's share of the calls.

use tidemark_events::{Event, Time, Warning, WarningKind};

use super::PoolLevel;

/// Rounds with enough budget that clear the warning. One is too few: other clients spend in waves.
const ROUNDS_TO_CLEAR: u32 = 3;
/// The warning is raised again once its figure is off by this many calls.
const NOTABLE_CALLS: u32 = 100;

#[derive(Default)]
pub(super) struct Shortage {
    /// The calls that would be missing from the pool if only this daemon used it.
    own_calls: u32,
    counted_at: Time,
    /// The calls left, as the current warning states them.
    reported: Option<u32>,
    quiet_rounds: u32,
}

impl Shortage {
    pub fn new(known: Option<&Warning>) -> Self {
        let reported = match known {
            Some(Warning::BudgetSpent { remaining, .. }) => Some(*remaining),
            _ => None,
        };
        Self {
            reported,
            ..Self::default()
        }
    }

    pub fn note_call(&mut self, level: PoolLevel, now: Time) {
        let refill = (now.0 - self.counted_at.0).clamp(0, 3600) * i64::from(level.limit) / 3600;
        self.own_calls = self.own_calls.saturating_sub(refill as u32) + 1;
        self.counted_at = now;
    }

    pub fn note_put_off(&mut self, level: PoolLevel) -> Option<Event> {
        self.quiet_rounds = 0;
        if self
            .reported
            .is_some_and(|reported| reported.abs_diff(level.remaining) < NOTABLE_CALLS)
        {
            return None;
        }
        self.reported = Some(level.remaining);
        let warning = Warning::BudgetSpent {
            remaining: level.remaining,
            limit: level.limit,
            own_calls: self
                .own_calls
                .min(level.limit.saturating_sub(level.remaining)),
        };
        Some(Event::WarningRaised { warning })
    }

    pub fn note_round(&mut self) -> Option<Event> {
        self.reported?;
        self.quiet_rounds += 1;
        if self.quiet_rounds < ROUNDS_TO_CLEAR {
            return None;
        }
        self.reported = None;
        Some(Event::WarningCleared {
            warning: WarningKind::BudgetSpent,
        })
    }
}
