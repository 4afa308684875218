//! The one type for everything that a server waits for.

use serde::{Deserialize, Serialize};
use tidemark_events::{ClockStep, Span, Time};

/// As a timer, a wait runs from `since` to `until`, and a clock step moves both. As a deadline, it
/// counts the minutes whose inventory was read, and the brake or a freeze resets that count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub since: Time,
    pub until: Time,
    read_minutes: u32,
    read_minutes_despite_the_brake: u32,
}

/// Why deadlines are restarted.
#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    /// The brake, or overload: something is wrong, but removing the server would not help.
    Outage,
    Freeze,
}

impl Wait {
    /// A wait with no stored length. The caller takes the length from the current settings.
    pub fn open(since: Time) -> Self {
        Self::of(Span(0), since)
    }

    pub fn of(length: Span, since: Time) -> Self {
        Self::between(since, since + length)
    }

    pub fn between(since: Time, until: Time) -> Self {
        Self {
            since,
            until,
            read_minutes: 0,
            read_minutes_despite_the_brake: 0,
        }
    }

    pub fn read_minutes(self) -> u32 {
        self.read_minutes
    }

    /// The count that the brake does not reset. It never removes a server, and only shows whether
    /// adding or replacing servers helps.
    pub fn read_minutes_despite_the_brake(self) -> u32 {
        self.read_minutes_despite_the_brake
    }

    pub(crate) fn after(self, read_minutes: u32) -> Self {
        Self {
            read_minutes: self.read_minutes + read_minutes,
            read_minutes_despite_the_brake: self.read_minutes_despite_the_brake + read_minutes,
            ..self
        }
    }

    pub(crate) fn restart_deadline(&mut self, pause: Pause) {
        self.read_minutes = 0;
        if pause == Pause::Freeze {
            self.read_minutes_despite_the_brake = 0;
        }
    }

    pub(crate) fn follow_clock(&mut self, step: ClockStep) {
        step.move_time(&mut self.since);
        step.move_time(&mut self.until);
    }
}
