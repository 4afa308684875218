use serde::{Deserialize, Serialize};

use crate::{Minute, Time};

/// The daemon's time was set from one instant to another. No time passed in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockStep {
    pub from: Time,
    pub to: Time,
}

impl ClockStep {
    pub fn seconds(self) -> i64 {
        self.to.0 - self.from.0
    }

    /// Shifts `time` by the size of the step.
    pub fn move_time(self, time: &mut Time) {
        time.0 += self.seconds();
    }

    /// Shifts `minute` by the step, rounded up so that no wait gets shorter.
    pub fn move_minute(self, minute: &mut Minute) {
        *minute = minute.second(self.seconds() + 59).minute();
    }
}
