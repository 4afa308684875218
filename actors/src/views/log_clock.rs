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
    /// When each step of the clock was taken that is on its way into the log.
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

    /// The time to hold a group's waits against. They move with a step of the clock only once that
    /// is logged, so until then this stands still.
    pub(crate) fn now(&self) -> Time {
        let stepped_from = self.unlogged_steps().front().copied();
        stepped_from.unwrap_or_else(|| self.clock.now())
    }

    pub fn started_at(&self) -> Time {
        Time(self.started.load(Ordering::Relaxed))
    }

    /// For a start that has just learnt the right time.
    pub(crate) fn note_start(&self) {
        self.started.store(self.clock.now().0, Ordering::Relaxed);
    }

    /// Whether the group has had no decision for too long.
    pub fn is_undecided(&self, group: &Group) -> bool {
        // After a step, the group's own time of its last decision is the one to go by.
        let started = match self.clock.steps() {
            0 => self.started_at(),
            _ => Time(0),
        };
        trouble::is_undecided(group, started, self.clock.now())
    }
}
