//! What a group has learnt of its load, and the forecast that it makes from that.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Amount, Basis, ClockStep, Forecast, Headroom, Metric, Minute, PastLoad, Settings,
};

use super::demand::{self, CostOfRequests, Evidence, load_in};
use super::plans::{Aim, Outlook, Plans};
use super::predictor::Predictor;
use super::week;
use crate::load::history::History;
use crate::server::Setup;

/// Until half a day of forecasts has been judged, their errors say too little.
pub const LEAST_FORECASTS_JUDGED: u32 = 720;
/// How much of Hetzner's history a new group learns from.
pub const WARMING_DAYS: u32 = week::DAYS;
/// Plans are scored only after this many forecasts were judged, since earlier ones are too poor.
const JUDGED_BEFORE_PLANS_ARE: u32 = 110;
/// After a gap this long, the count of judged forecasts restarts.
const LONG_GAP_MINUTES: u32 = 1440;
const USUAL_BOOT_MINUTES: u32 = 3;
const LONGEST_LEAD_MINUTES: u32 = 30;
const BOOTS_KEPT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecaster {
    /// `None` until a minute has been learnt, so that groups with other policies stay small.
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

    /// Keeps the boot times, which do not depend on the metric.
    pub(crate) fn forget_the_load(&mut self) {
        *self = Self {
            boot_minutes: std::mem::take(&mut self.boot_minutes),
            ..Self::default()
        };
    }

    /// Moves all that was learnt with the clock, since no time passes in a clock step.
    pub(crate) fn follow_clock(&mut self, step: ClockStep) {
        if let Some(learnt) = &mut self.learnt {
            let minutes = step.to.minute().0 - step.from.minute().0;
            learnt.predictor.shift(minutes);
            self.learnt_until.0 += minutes;
        }
        // Read history again if little was learnt: a wrong clock may have asked for the wrong days.
        self.is_warmed &= self.judged() >= LEAST_FORECASTS_JUDGED;
    }

    /// The minutes from a decision until its new server first serves.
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
            // Add a margin: a pinned CPU hides how much is missing, and each try takes a boot.
            Basis::PinnedCpu => (load.max(outlook.load * 1.2), kind),
            _ => (load, kind),
        }
    }
}

impl Forecaster {
    /// `None` without a recent load. `until` is the newest minute whose metric is due, and `now`
    /// the newest that may be used. For `blind_minutes`, no source has anything new.
    pub fn forecast(
        &self,
        setup: &Setup,
        history: &History,
        until: Minute,
        now: Minute,
        blind_minutes: u32,
    ) -> Option<Forecast> {
        let aim = aim(setup.settings(), self.lead_minutes(blind_minutes))?;
        let known = self.evidence(setup, history);
        let blank;
        let learnt = match &self.learnt {
            Some(learnt) => learnt,
            None => {
                blank = Learnt::default();
                &blank
            }
        };
        // Allow a minute's lag: if reads fail in turn, each minute is complete only one read later.
        // No minute is used twice.
        let oldest = until.min(self.unlearnt(history)).max(until - 1);
        let (newest, reading) = oldest
            .through(now)
            .rev()
            .find_map(|minute| Some((minute, load_in(known, minute)?)))?;
        let mut recent = learnt.predictor.recent;
        for minute in self.unlearnt(history).through(newest - 1) {
            if let Some(reading) = load_in(known, minute) {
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

    fn evidence<'a>(&self, setup: &'a Setup, history: &'a History) -> Evidence<'a> {
        Evidence {
            setup,
            history,
            requests: self.requests,
        }
    }

    fn unlearnt(&self, history: &History) -> Minute {
        (self.learnt_until + 1).max(history.start())
    }

    /// Learns the minutes that a recorded forecast was made from.
    pub(crate) fn learn(&mut self, setup: &Setup, history: &History, forecast: &Forecast) {
        let Some(aim) = aim(setup.settings(), forecast.lead_minutes) else {
            return;
        };
        for minute in self.unlearnt(history).through(forecast.until) {
            let Some(reading) = load_in(self.evidence(setup, history), minute) else {
                continue;
            };
            let learnt = self.learnt.get_or_insert_default();
            learnt.learn(minute, reading.load, &aim);
            let was_over_the_limit =
                reading.servers > 0.0 && reading.load > reading.servers * aim.capacity;
            learnt.plans.note_outcome(was_over_the_limit, &aim);
            self.requests.note(reading.sample);
            self.learnt_until = minute;
        }
    }

    /// Learns from Hetzner's history, which replaces what was learnt only if the history is longer.
    pub(crate) fn warm(&mut self, settings: &Settings, past: &PastLoad) {
        let Some(aim) = aim(settings, self.lead_minutes(0)) else {
            return;
        };
        let (loads, requests) = demand::of_the_past(settings, past);
        let mut learnt = Box::<Learnt>::default();
        for (minute, load) in loads {
            learnt.learn(minute, load, &aim);
        }
        if learnt.predictor.judged > self.judged() {
            (self.learnt, self.requests, self.learnt_until) =
                (Some(learnt), requests, past.until());
        }
        self.is_warmed = true;
    }
}
