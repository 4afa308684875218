//! The `auto` policy's forecast. It learns from each minute once, and keeps bounded state.
//!
//! Loads are in servers' worth, as floats. It only adds, subtracts, multiplies and divides them,
//! which IEEE 754 fixes to the last bit, so every machine reaches the same number.

mod load;
mod plans;
mod predictor;
mod recent;
mod regression;
mod week;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Basis, Forecast, Headroom, Metric, Minute, PastLoad, Settings};

use crate::Group;
use load::{CostOfRequests, load_in};
use plans::{Aim, Outlook, Plans};
use predictor::Predictor;

/// Until half a day of forecasts has been judged, their errors say too little.
pub const LEAST_FORECASTS_JUDGED: u32 = 720;
/// How much of Hetzner's history a new group learns from.
pub const WARMING_DAYS: u32 = week::DAYS;
/// A server is paid for by the hour, so what counts is the highest load of some minutes.
pub const HORIZON_MINUTES: u32 = 12;
/// Earlier forecasts are too poor to judge a plan by.
const JUDGED_BEFORE_PLANS_ARE: u32 = 110;
/// After such a gap, what was learnt has to prove itself again.
const LONG_GAP_MINUTES: u32 = 1440;
const USUAL_BOOT_MINUTES: u32 = 3;
const LONGEST_LEAD_MINUTES: u32 = 30;
const BOOTS_KEPT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecaster {
    /// `None` until it has learnt a minute, so that groups of other policies stay small.
    learnt: Option<Box<Learnt>>,
    requests: CostOfRequests,
    learnt_until: Minute,
    pub is_warmed: bool,
    boot_minutes: VecDeque<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Learnt {
    predictor: Predictor,
    plans: Plans,
}

/// Moves a mean one step of `steps` toward a new value.
fn approach(mean: &mut f64, value: f64, steps: u32) {
    *mean += (value - *mean) / f64::from(steps.max(1));
}

fn shown(load: f64) -> Amount {
    Amount::from_f64(load).unwrap_or_default()
}

fn aim(settings: &Settings, lead_minutes: u32) -> Option<Aim> {
    let auto = settings.auto?;
    let capacity = match settings.auto_metric()? {
        Metric::Cpu => auto.limit.to_f64() / 100.0,
        _ => 1.0,
    };
    Some(Aim {
        capacity,
        allowance: auto.allowance.to_f64() / 100.0,
        fewest_servers: settings.min.into(),
        most_servers: settings.max.into(),
        lead_minutes,
    })
}

impl Forecaster {
    pub fn note_boot(&mut self, minutes: u32) {
        self.boot_minutes.push_front(minutes);
        self.boot_minutes.truncate(BOOTS_KEPT);
    }

    /// Boot times hold whatever is measured.
    pub(crate) fn forget_the_load(&mut self) {
        *self = Self {
            boot_minutes: std::mem::take(&mut self.boot_minutes),
            ..Self::default()
        };
    }

    /// From a decision to the first minute that its server serves.
    fn lead_minutes(&self, blind_minutes: u32) -> u32 {
        let mut boots = [u32::MAX; BOOTS_KEPT];
        for (slot, minutes) in boots.iter_mut().zip(&self.boot_minutes) {
            *slot = *minutes;
        }
        boots.sort_unstable();
        let usual = match self.boot_minutes.len() {
            0 => USUAL_BOOT_MINUTES,
            known => boots[known / 2],
        };
        usual
            .saturating_add(blind_minutes)
            .clamp(1, LONGEST_LEAD_MINUTES)
    }

    fn judged(&self) -> u32 {
        self.learnt.as_ref().map_or(0, |it| it.predictor.judged)
    }
}

impl Learnt {
    fn is_outdated(&self, now: Minute) -> bool {
        self.predictor
            .recent
            .newest
            .is_some_and(|it| it + LONG_GAP_MINUTES < now)
    }

    fn learn(&mut self, minute: Minute, load: f64, aim: &Aim) {
        if self.is_outdated(minute) {
            self.predictor.judged = 0;
        }
        if self.predictor.judged >= JUDGED_BEFORE_PLANS_ARE
            && let Some(outlook) = self.predictor.outlook_for(minute)
        {
            self.plans.note(outlook, load, aim);
        }
        self.predictor.learn(minute, load, aim.lead_minutes);
    }

    /// The load to provide for, and by which plan.
    fn provision(
        &self,
        outlook: &Outlook,
        judged: u32,
        basis: Basis,
        aim: &Aim,
    ) -> (f64, Headroom) {
        if judged < LEAST_FORECASTS_JUDGED {
            return (
                outlook.expected.max(outlook.load) * 1.5,
                Headroom::TooLittleHistory,
            );
        }
        let (load, kind) = self.plans.provision(outlook, aim);
        match basis {
            // Nothing shows how much is missing, and each try takes a boot.
            Basis::PinnedCpu => (load.max(outlook.load * 1.2), kind),
            _ => (load, kind),
        }
    }
}

/// `None` without a recent load. `until` is the newest minute whose metric is due, and `now` the
/// newest that may be used. For `blind_minutes`, no source has anything new.
pub fn forecast(group: &Group, until: Minute, now: Minute, blind_minutes: u32) -> Option<Forecast> {
    let aim = aim(
        group.settings(),
        group.forecaster.lead_minutes(blind_minutes),
    )?;
    let blank;
    let learnt = match &group.forecaster.learnt {
        Some(learnt) => learnt,
        None => {
            blank = Learnt::default();
            &blank
        }
    };
    // Where reads fail in turn, each minute is complete only one read later. None is used twice.
    let oldest = until.min(unlearnt(group)).max(until - 1);
    let (newest, reading) = oldest
        .through(now)
        .rev()
        .find_map(|minute| Some((minute, load_in(group, minute)?)))?;
    let mut recent = learnt.predictor.recent;
    for minute in unlearnt(group).through(newest - 1) {
        if let Some(reading) = load_in(group, minute) {
            recent.follow(minute, reading.load);
        }
    }
    if recent.newest < Some(newest) {
        recent.follow(newest, reading.load);
    }

    let prediction = learnt.predictor.predict(&recent, newest, aim.lead_minutes);
    let judged = if learnt.is_outdated(newest) {
        0
    } else {
        learnt.predictor.judged
    };
    let expected = prediction.outlook.expected;
    let (provided, headroom_from) =
        learnt.provision(&prediction.outlook, judged, reading.basis, &aim);
    Some(Forecast {
        until: until.min(newest),
        lead_minutes: aim.lead_minutes,
        load: shown(reading.load),
        basis: reading.basis,
        level: shown(recent.level),
        trend: shown(expected - recent.level - prediction.recurring),
        daily_rise: shown(prediction.recurring),
        days: prediction.days,
        expected: Some(shown(expected)),
        headroom: shown(provided - expected),
        headroom_from,
        overloaded_percent: (judged >= LEAST_FORECASTS_JUDGED)
            .then(|| shown(100.0 * learnt.plans.overloaded_share())),
        forecasts_judged: judged,
        needs: (provided / aim.capacity).ceil() as u32,
    })
}

fn unlearnt(group: &Group) -> Minute {
    (group.forecaster.learnt_until + 1).max(group.history.start())
}

/// Takes in the minutes that a recorded forecast was made from.
pub fn learn(group: &mut Group, forecast: &Forecast) {
    let Some(aim) = aim(group.settings(), forecast.lead_minutes) else {
        return;
    };
    for minute in unlearnt(group).through(forecast.until) {
        let Some(reading) = load_in(group, minute) else {
            continue;
        };
        let known = &mut group.forecaster;
        let learnt = known.learnt.get_or_insert_default();
        learnt.learn(minute, reading.load, &aim);
        let was_over_the_limit =
            reading.servers > 0.0 && reading.load > reading.servers * aim.capacity;
        learnt.plans.note_outcome(was_over_the_limit, &aim);
        known.requests.note(reading.sample);
        known.learnt_until = minute;
    }
}

/// History replaces what was learnt only if it is longer.
pub fn warm(group: &mut Group, past: &PastLoad) {
    let Some(aim) = aim(group.settings(), group.forecaster.lead_minutes(0)) else {
        return;
    };
    let (loads, requests) = load::of_the_past(group.settings(), past);
    let mut learnt = Box::<Learnt>::default();
    for (minute, load) in loads {
        learnt.learn(minute, load, &aim);
    }
    let known = &mut group.forecaster;
    if learnt.predictor.judged > known.judged() {
        (known.learnt, known.requests, known.learnt_until) = (Some(learnt), requests, past.until());
    }
    known.is_warmed = true;
}
