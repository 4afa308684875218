//! How far past forecasts fell short, and the headroom that would have covered all but the
//! allowance.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{Auto, Headroom};

use super::tracker::{Guess, Tracker};
use super::{SERVER, approach, capacity};

/// Minutes are counted in hundred-thousandths, the unit of an allowance.
const MINUTE: i64 = 100_000;
/// Each day, what is known loses one part in this many of its weight.
const FADING: i64 = 8;
const DEBT_MINUTES: u32 = 3 * 1440;
/// In days' allowances.
const DEBT_RANGE: (i64, i64) = (-2, 20);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Errors {
    /// Suits spikes that come out of nowhere.
    in_servers: Tally,
    /// Suits a load whose surprises come when it is restless.
    in_noise: Tally,
    minutes: i64,
    minutes_since_fading: u32,
    /// Minutes over the limit beyond the allowance, or below zero the allowance that went unused.
    debt: i64,
}

/// The minutes that each shortfall occurred in. Shortfalls are rounded up to 5 bits, which bounds
/// it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally(BTreeMap<i64, i64>);

impl Tally {
    fn note(&mut self, shortfall: i64) {
        if shortfall > 0 {
            let dropped_bits = shortfall.ilog2().saturating_sub(4);
            *self
                .0
                .entry(((shortfall >> dropped_bits) + 1) << dropped_bits)
                .or_default() += MINUTE;
        }
    }

    fn fade(&mut self) {
        self.0
            .values_mut()
            .for_each(|minutes| *minutes -= *minutes / FADING);
        self.0.retain(|_, minutes| *minutes > MINUTE / 100);
    }

    /// The smallest shortfall that was exceeded in no more than these minutes.
    fn exceeded_in(&self, mut tolerated: i64) -> i64 {
        let mut worst_first = self.0.iter().rev();
        let last = worst_first.find(|(_, minutes)| {
            tolerated -= **minutes;
            tolerated < 0
        });
        last.map_or(0, |(shortfall, _)| *shortfall)
    }
}

impl Errors {
    /// Servers come whole, so a forecast fell short only by what it lacked to reach the last one
    /// needed.
    pub fn note(&mut self, guess: &Guess, load: i64, auto: Auto) {
        let shortfall = (load - 1) / capacity(auto) * capacity(auto) - guess.load;
        self.in_servers.note(shortfall);
        self.in_noise.note(shortfall * SERVER / guess.noise);
        self.minutes += MINUTE;
        self.minutes_since_fading = (self.minutes_since_fading + 1) % 1440;
        if self.minutes_since_fading == 0 {
            self.minutes -= self.minutes / FADING;
            self.in_servers.fade();
            self.in_noise.fade();
        }
    }

    pub fn note_outcome(&mut self, was_over_the_limit: bool, auto: Auto) {
        let allowed = auto.allowance.0 as i64;
        let debt = self.debt + i64::from(was_over_the_limit) * MINUTE - allowed;
        self.debt = debt.clamp(DEBT_RANGE.0 * 1440 * allowed, DEBT_RANGE.1 * 1440 * allowed);
        approach(&mut self.debt, 0, DEBT_MINUTES);
    }

    /// Of the two ways to measure errors, the one that usually asks for less is followed.
    pub fn headroom(&self, tracker: &Tracker, lead: u32, auto: Auto) -> (i64, Headroom) {
        let tolerated = self.tolerated(lead, auto);
        let (in_servers, in_noise) = (
            self.in_servers.exceeded_in(tolerated),
            self.in_noise.exceeded_in(tolerated),
        );
        let at = |noise: i64| in_noise.saturating_mul(noise) / SERVER;
        let (headroom, source) = match at(tracker.usual_noise()) <= in_servers {
            true => (at(tracker.noise()), Headroom::PastErrorsByNoise),
            false => (in_servers, Headroom::PastErrors),
        };
        if headroom < tracker.noise() {
            (tracker.noise(), Headroom::Noise)
        } else {
            (headroom, source)
        }
    }

    fn tolerated(&self, lead: u32, auto: Auto) -> i64 {
        let allowance = auto.allowance.0 as i64;
        let (allowed, a_day, felt) = (
            self.minutes / MINUTE * allowance,
            (1440 * allowance).max(1),
            self.debt * 3 / 4,
        );
        let corrected = if felt > 0 {
            allowed * a_day / (a_day + felt)
        } else {
            allowed * (a_day - felt) / a_day
        };
        // A single step is missed until a server has booted, and must not set the headroom for
        // days.
        let one_surprise = i64::from(lead + 1) * MINUTE.min(allowance * 1000);
        corrected.max(one_surprise)
    }
}
