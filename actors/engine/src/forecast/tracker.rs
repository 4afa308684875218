//! The load's level, trend and noise.

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

use super::{SERVER, approach};

/// The level is a moving mean over whichever of these many minutes has lately forecast best.
const PACES: [u32; 5] = [1, 2, 4, 8, 16];
const LONG_MINUTES: u32 = 720;
const RECENT_MINUTES: u32 = 32;
const TREND_MINUTES: u32 = 4;
/// A dip often ends as suddenly as it began, so the forecast follows it down this slowly.
const DIP_MINUTES: u32 = 8;
/// After a longer gap, the old level says nothing.
const LONGEST_GAP_MINUTES: u32 = 10;
/// One wild reading may count as this many times the noise, and no more.
const WILDEST: i64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracker {
    newest: Option<Minute>,
    means: [i64; PACES.len()],
    misses: [i64; PACES.len()],
    level: i64,
    lagging_level: i64,
    slope: i64,
    recent_noise: i64,
    usual_noise: i64,
    pub judged: u32,
}

/// A forecast, kept until its minute comes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Guess {
    pub minute: Minute,
    pub load: i64,
    pub noise: i64,
    means: [i64; PACES.len()],
}

impl Tracker {
    pub fn follow(&mut self, minute: Minute, load: i64, guess: Option<&Guess>) {
        if self
            .newest
            .replace(minute)
            .is_none_or(|before| before + LONGEST_GAP_MINUTES < minute)
        {
            (self.means, self.level, self.lagging_level, self.slope) =
                ([load; PACES.len()], load, load, 0);
        }
        if let Some(guess) = guess {
            self.judge(guess, load);
        }
        self.means
            .iter_mut()
            .zip(PACES)
            .for_each(|(mean, minutes)| approach(mean, load, minutes));
        let level = self
            .means
            .into_iter()
            .zip(self.misses)
            .min_by_key(|(_, miss)| *miss)
            .map_or(load, |best| best.0);
        approach(&mut self.slope, level - self.level, TREND_MINUTES);
        approach(&mut self.lagging_level, level, DIP_MINUTES);
        self.level = level;
    }

    fn judge(&mut self, guess: &Guess, load: i64) {
        self.judged = self.judged.saturating_add(1);
        let largest = WILDEST * (2 * self.noise() + SERVER / 100);
        let miss = |expected: i64| (load - expected).abs().min(largest);
        let long = self.judged.min(LONG_MINUTES);
        self.misses
            .iter_mut()
            .zip(guess.means)
            .for_each(|(mean, expected)| approach(mean, miss(expected), long));
        approach(
            &mut self.recent_noise,
            miss(guess.load),
            self.judged.min(RECENT_MINUTES),
        );
        approach(&mut self.usual_noise, miss(guess.load), long);
    }

    pub fn level(&self) -> i64 {
        self.level
    }

    pub fn steady_level(&self) -> i64 {
        self.level.max(self.lagging_level)
    }

    /// The rise within `lead` minutes, as far as it stands out from the noise.
    pub fn trend(&self, lead: u32) -> i64 {
        (self.slope * i64::from(lead) - 2 * self.usual_noise).max(0)
    }

    /// Never zero, since errors are divided by it.
    pub fn noise(&self) -> i64 {
        (self.recent_noise + self.usual_noise) / 2 + SERVER / 1000
    }

    pub fn usual_noise(&self) -> i64 {
        self.usual_noise + SERVER / 1000
    }

    pub fn guess(&self, minute: Minute, lead: u32, daily_rise: i64) -> Guess {
        let load = self.steady_level() + self.trend(lead).max(daily_rise);
        Guess {
            minute,
            load,
            noise: self.noise(),
            means: self.means,
        }
    }
}
