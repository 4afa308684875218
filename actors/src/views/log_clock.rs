//! The daemon's time, as far as the log has followed it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tidemark_engine::Group;
use tidemark_events::Time;
use tidemark_query::trouble;

use crate::Clock;

pub struct LogClock {
    clock: Arc<dyn Clock>,
    started: AtomicI64,
    /// The time just before each clock step that is not yet logged.
    unlogged_steps: Mutex<VecDeque<Time>>,
}

impl LogClock {
    pub(super) fn of(clock: Arc<dyn Clock>) -> Self {
        Self {
            started: clock.now().0.into(),
            unlogged_steps: Mutex::default(),
            clock,
        }
    }

    pub(crate) fn unlogged_steps(&self) -> MutexGuard<'_, VecDeque<Time>> {
        self.unlogged_steps
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The time to compare a group's deadlines with. It stands still while a clock step is not yet
    /// logged, because the deadlines move only then.
    pub(crate) fn now(&self) -> Time {
        let stepped_from = self.unlogged_steps().front().copied();
        stepped_from.unwrap_or_else(|| self.clock.now())
    }

    pub fn started_at(&self) -> Time {
        Time(self.started.load(Ordering::Relaxed))
    }

    /// Resets the start time, once a starting daemon has learnt the right time.
    pub(crate) fn note_start(&self) {
        self.started.store(self.clock.now().0, Ordering::Relaxed);
    }

    /// Whether the group has had no decision for too long.
    pub fn is_undecided(&self, group: &Group) -> bool {
        // After a clock step the start time is unusable, so only the last decision's time counts.
        let started = match self.clock.steps() {
            0 => self.started_at(),
            _ => Time(0),
        };
        trouble::is_undecided(group, started, self.clock.now())
    }
}
