//! The `auto` policy's forecast. It learns from each minute once, keeps bounded state, and computes
//! in integers, so that every machine reaches the same number.

mod days;
mod errors;
mod load;
mod tracker;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Auto, Forecast, Headroom, Minute, PastLoad};

use crate::Group;
use days::Days;
use errors::Errors;
use load::CostOfRequests;
use load::load_in;
use tracker::{Guess, Tracker};

/// Load is counted in millionths of what one server carries flat out.
const SERVER: i64 = 1_000_000;
/// Until half a day of forecasts has been judged, their errors say too little.
pub const LEAST_FORECASTS_JUDGED: u32 = 720;
/// How much of Hetzner's history a new group learns from.
pub const WARMING_DAYS: u32 = days::KEPT;
const USUAL_BOOT_MINUTES: u32 = 3;
const LONGEST_LEAD_MINUTES: u32 = 30;
const BOOTS_KEPT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecaster {
    tracker: Tracker,
    /// The forecasts that have not been judged yet, oldest first.
    guesses: VecDeque<Guess>,
    days: Days,
    errors: Errors,
    requests: CostOfRequests,
    learnt_until: Minute,
    pub is_warmed: bool,
    boot_minutes: VecDeque<u32>,
}

/// Moves a mean one step of `steps` toward a new value.
fn approach(mean: &mut i64, value: i64, steps: impl Into<i64>) {
    *mean += (value - *mean) / steps.into().max(1);
}

fn shown(load: i64) -> Amount {
    Amount((load.max(0) as u64 + 500) / 1000)
}

/// What one server carries at the limit.
fn capacity(auto: Auto) -> i64 {
    (auto.limit.0 as i64 * SERVER / 100_000).max(1)
}

impl Forecaster {
    pub fn note_boot(&mut self, minutes: u32) {
        self.boot_minutes.push_front(minutes);
        self.boot_minutes.truncate(BOOTS_KEPT);
    }

    /// From a decision to the first minute that its server serves.
    fn usual_boot_minutes(&self) -> u32 {
        let mut boots = [u32::MAX; BOOTS_KEPT];
        boots
            .iter_mut()
            .zip(&self.boot_minutes)
            .for_each(|(slot, minutes)| *slot = *minutes);
        boots.sort_unstable();
        if self.boot_minutes.is_empty() {
            USUAL_BOOT_MINUTES
        } else {
            boots[self.boot_minutes.len() / 2]
        }
    }

    fn guess_for(&self, minute: Minute) -> Option<&Guess> {
        self.guesses.iter().find(|guess| guess.minute == minute)
    }

    fn learn(&mut self, minute: Minute, load: i64, lead: u32, auto: Auto) {
        let guess = self.guess_for(minute).copied();
        self.guesses.retain(|guess| guess.minute > minute);
        if let Some(guess) = &guess {
            self.errors.note(guess, load, auto);
        }
        self.tracker.follow(minute, load, guess.as_ref());
        self.days.note(minute, self.tracker.level());
        let rise = self.days.rise(minute, lead, self.tracker.level()).0;
        self.guesses
            .push_back(self.tracker.guess(minute + lead, lead, rise));
    }
}

/// `None` unless the newest minute that is due has a load. `until` is the newest whose CPU is, and
/// `now` the newest that may be used. For `blind_minutes`, no source has anything new.
pub fn forecast(group: &Group, until: Minute, now: Minute, blind_minutes: u32) -> Option<Forecast> {
    let (auto, known) = (group.settings().auto?, &group.forecaster);
    let mut tracker = known.tracker;
    for minute in unlearnt(group).through(now) {
        if let Some(reading) = load_in(group, minute) {
            tracker.follow(minute, reading.load, known.guess_for(minute));
        }
    }
    let (newest, reading) = until
        .through(now)
        .rev()
        .find_map(|minute| Some((minute, load_in(group, minute)?)))?;

    let lead = known
        .usual_boot_minutes()
        .saturating_add(blind_minutes)
        .clamp(1, LONGEST_LEAD_MINUTES);
    let (rise, days) = known.days.rise(newest, lead, tracker.level());
    let guess = tracker.guess(newest + lead, lead, rise);
    let (headroom, headroom_from) = match tracker.judged < LEAST_FORECASTS_JUDGED {
        true => (guess.load / 2, Headroom::TooLittleHistory),
        false => known.errors.headroom(&tracker, lead, auto),
    };
    Some(Forecast {
        until,
        lead_minutes: lead,
        load: shown(reading.load),
        basis: reading.basis,
        level: shown(tracker.steady_level()),
        trend: shown(tracker.trend(lead)),
        daily_rise: shown(rise),
        days,
        headroom: shown(headroom),
        headroom_from,
        forecasts_judged: tracker.judged,
        needs: u32::try_from((guess.load + headroom + capacity(auto) - 1) / capacity(auto))
            .unwrap_or(u32::MAX),
    })
}

fn unlearnt(group: &Group) -> Minute {
    (group.forecaster.learnt_until + 1).max(group.history.start())
}

/// Takes in the minutes that a recorded forecast was made from.
pub fn learn(group: &mut Group, forecast: &Forecast) {
    let Some(auto) = group.settings().auto else {
        return;
    };
    for minute in unlearnt(group).through(forecast.until) {
        let Some(reading) = load_in(group, minute) else {
            continue;
        };
        let known = &mut group.forecaster;
        known.learn(minute, reading.load, forecast.lead_minutes, auto);
        known.errors.note_outcome(
            reading.servers > 0 && reading.load > reading.servers * capacity(auto),
            auto,
        );
        known.requests.note(reading.sample);
        known.learnt_until = minute;
    }
}

/// History replaces what was learnt only if it is longer.
pub fn warm(group: &mut Group, past: &PastLoad) {
    let Some(auto) = group.settings().auto else {
        return;
    };
    let boot_minutes = group.forecaster.boot_minutes.clone();
    let mut warmed = Forecaster {
        boot_minutes,
        learnt_until: past.until(),
        ..Forecaster::default()
    };
    let (loads, requests) = load::of_the_past(past);
    let lead = warmed.usual_boot_minutes().clamp(1, LONGEST_LEAD_MINUTES);
    for (minute, load) in loads {
        warmed.learn(minute, load, lead, auto);
    }
    if warmed.tracker.judged > group.forecaster.tracker.judged {
        group.forecaster = Forecaster { requests, ..warmed };
    }
    group.forecaster.is_warmed = true;
}
