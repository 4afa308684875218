//! The last minutes' loads, and their moving means.

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

use super::mean::approach;

const KEPT_MINUTES: usize = 15;
/// After a longer gap, the means restart from the new load.
pub(super) const LONGEST_GAP_MINUTES: u32 = 10;
/// The highest load loses this share of itself each minute, and so halves in about ten days.
const PEAK_FADING: f64 = 1.0 / 20_160.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Recent {
    pub newest: Option<Minute>,
    /// Newest first.
    loads: [f64; KEPT_MINUTES],
    pub two_minute_mean: f64,
    /// The mean of about eight minutes.
    pub level: f64,
    pub hourly_mean: f64,
    /// The highest load of the last weeks.
    pub peak: f64,
}

impl Recent {
    pub fn follow(&mut self, minute: Minute, load: f64) {
        let before = self.newest.replace(minute);
        if before.is_none_or(|before| before + LONGEST_GAP_MINUTES < minute) {
            self.loads = [load; KEPT_MINUTES];
            (self.two_minute_mean, self.level, self.hourly_mean) = (load, load, load);
        }
        self.loads.copy_within(..KEPT_MINUTES - 1, 1);
        self.loads[0] = load;
        approach(&mut self.two_minute_mean, load, 2);
        approach(&mut self.level, load, 8);
        approach(&mut self.hourly_mean, load, 64);
        self.peak = load.max(self.peak * (1.0 - PEAK_FADING));
    }

    pub fn load(&self) -> f64 {
        self.loads[0]
    }

    pub fn highest_of(&self, minutes: usize) -> f64 {
        self.loads.iter().copied().take(minutes).fold(0.0, f64::max)
    }
}
