//! The daemon's time, held against the cloud's.

use std::collections::BTreeSet;

use chrono::{SubsecRound, TimeDelta};
use tidemark_events::{Commit, Event, Minute};

use super::{Case, Evidence, Verdict, require};
use crate::fault_log::Instant;

/// Clocks agree within 30 seconds, and an answer's `Date` may have been 15 on its way.
const AGREES_WITHIN: TimeDelta = TimeDelta::seconds(47);
/// Two answers that agree set the time, and a spent budget allows one call a minute.
const MINUTES_TO_SET_IT: usize = 3;
const ANSWER_TAKES: TimeDelta = TimeDelta::seconds(20);
/// Both clocks are read in whole seconds.
const ROUNDING: TimeDelta = TimeDelta::seconds(2);
/// Between two forecasts.
const SHORT_GAP: TimeDelta = TimeDelta::minutes(25);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Break {
    Start,
    Step,
}

/// A commit at which the daemon started, or its lead over the cloud changed.
struct Setting {
    at: Instant,
    ahead: TimeDelta,
    /// Over the commit before.
    gain: TimeDelta,
    /// Since the commit before.
    silence: TimeDelta,
    cause: Option<Break>,
}

pub struct Clock(Vec<Setting>);

impl Clock {
    pub fn of(log: &[(Instant, Commit)]) -> Self {
        let mut settings: Vec<Setting> = Vec::new();
        let mut before = None;
        for (at, commit) in log {
            let at = at.trunc_subsecs(0);
            let silence = at - before.replace(at).unwrap_or(at);
            let ahead = commit.at.utc() - at;
            let gain = ahead - settings.last().map_or(ahead, |it| it.ahead);

            let cause = match commit.steps_the_clock() {
                true => Some(Break::Step),
                false => super::is_start(commit).then_some(Break::Start),
            };
            if cause.is_some() || gain.abs() >= ROUNDING {
                settings.push(Setting {
                    at,
                    ahead,
                    gain,
                    silence,
                    cause,
                });
            }
        }
        Self(settings)
    }

    /// The one in force at `from`, and those until `to`.
    fn during(&self, from: Instant, to: Instant) -> &[Setting] {
        let first = self.0.partition_point(|it| it.at < from).saturating_sub(1);
        &self.0[first..self.0.partition_point(|it| it.at <= to).max(first)]
    }

    /// What the daemon takes the time to be.
    pub(super) fn time(&self, at: Instant) -> Instant {
        at + self
            .during(at, at)
            .last()
            .map_or(TimeDelta::zero(), |it| it.ahead)
    }

    /// Whether the daemon's clock showed this minute between these times.
    pub(super) fn showed(&self, minute: Minute, from: Instant, to: Instant) -> bool {
        self.during(from, to).iter().any(|it| {
            let [first, last] =
                [from - ROUNDING, to + ROUNDING].map(|at| (at + it.ahead).timestamp() / 60);
            (first..=last).contains(&minute.0)
        })
    }

    /// How far from the cloud's time it was at worst.
    pub(super) fn error(&self, from: Instant, to: Instant) -> TimeDelta {
        let errors = self.during(from, to).iter().map(|it| it.ahead.abs());
        errors.max().unwrap_or_default()
    }

    pub(super) fn is_wrong(&self, at: Instant) -> bool {
        self.error(at, at) > AGREES_WITHIN
    }

    /// The latest start or step.
    pub(super) fn unbroken_since(&self, at: Instant) -> Instant {
        let mut settings = self.during(Instant::MIN_UTC, at).iter();
        settings
            .rfind(|it| it.cause.is_some())
            .map_or(at, |it| it.at)
    }

    /// What its clock gained while it was down. Nothing can tell that from downtime, unless the
    /// time was right before and Hetzner gives it at the start, and then there is no gain.
    pub(super) fn gained_while_down(&self, from: Instant, to: Instant) -> TimeDelta {
        self.gains_while_down(from, to)
            .map(|gain| gain.max(TimeDelta::zero()))
            .sum()
    }

    /// That looks like a shorter downtime, or like none if it takes a step, and makes every wait longer.
    pub(super) fn lost_while_down(&self, from: Instant, to: Instant) -> TimeDelta {
        let steps = self.during(from, to).iter();
        let steps = steps.filter(|it| it.at >= from && it.cause == Some(Break::Step));
        let losses = self
            .gains_while_down(from, to)
            .map(|gain| (-gain).max(TimeDelta::zero()));
        losses.chain(steps.map(|it| it.silence)).sum()
    }

    fn gains_while_down(&self, from: Instant, to: Instant) -> impl Iterator<Item = TimeDelta> {
        let starts = self.during(from, to).iter();
        let starts = starts.filter(move |it| it.at >= from && it.cause == Some(Break::Start));
        starts.map(|it| it.gain)
    }
}

/// The time never jumps unrecorded, and is the cloud's, or the host's until the cloud has told it.
pub(super) fn check(all: &Evidence<'_>) -> Verdict {
    let settings = &all.clock.0;
    for (index, it) in settings.iter().enumerate() {
        let seconds = it.ahead.num_seconds();
        // After a start, the log's time stands still for a clock that is a little behind it.
        let is_smooth = (-AGREES_WITHIN..=ROUNDING).contains(&it.gain);
        // Commits that waited for the database seem behind, and later ones make that up.
        let since_a_break = settings[..index].iter().rposition(|it| it.cause.is_some());
        let mut earlier = settings[since_a_break.unwrap_or(0)..index].iter();
        let makes_up = it.gain > TimeDelta::zero()
            && earlier.any(|before| it.ahead <= before.ahead + ROUNDING);
        require(
            it.cause.is_some() || is_smooth || makes_up,
            it.at,
            "clock",
            || format!("it jumped by {} s, with no event", it.gain.num_seconds()),
        )?;
        let until = settings.get(index + 1).map_or(all.end, |next| next.at);
        // Two answers set the time, and the second may come a minute after the first.
        let date_error = all
            .fault_log
            .date_error(it.at - TimeDelta::minutes(2), until);
        if it.ahead.abs() <= AGREES_WITHIN + date_error {
            continue;
        }
        let mut skews = all.fault_log.skews(it.at);
        let is_the_hosts = skews.any(|skew| (skew - it.ahead).abs() <= AGREES_WITHIN);
        require(is_the_hosts, it.at, "clock", || {
            format!("it is {seconds} s ahead, which the host never was")
        })?;
        let heard = all.clouds.map(|cloud| {
            let calls = super::calls_between(cloud, it.at + ROUNDING, until - ANSWER_TAKES);
            let dated = calls
                .iter()
                .filter(|call| call.dated && call.usable && !all.fault_log.is_reloading(call.time));
            let minutes = dated.map(|call| call.time.timestamp() / 60);
            minutes.collect::<BTreeSet<_>>().len()
        });
        require(
            heard.iter().all(|it| *it < MINUTES_TO_SET_IT),
            until,
            "clock",
            || format!("it is still {seconds} s ahead, after {heard:?} minutes with dated answers"),
        )?;
    }
    Ok(())
}

/// A step costs `auto` nothing of what it has learnt.
pub(super) fn check_forecasts(case: &Case<'_>) -> Verdict {
    let (mut before, mut has_stepped) = (None, false);
    for (at, event) in case.claims.all() {
        match event {
            Event::ClockStepped(_) => has_stepped = true,
            Event::SettingsChanged(_) | Event::GroupForgotten => before = None,
            Event::Decided(decision) => {
                let Some(judged) = decision.forecast.as_ref().map(|it| it.forecasts_judged) else {
                    continue;
                };
                // A long gap in the readings starts the count afresh, with or without a step.
                if let Some((_, earlier)) = before.replace((at, judged)).filter(|(since, _)| {
                    at - *since <= SHORT_GAP
                        && case.all.clock.gained_while_down(*since, at) <= SHORT_GAP
                }) {
                    require(!has_stepped || judged >= earlier, at, "forgot", || {
                        format!("a step left {judged} of {earlier} judged forecasts")
                    })?;
                }
                has_stepped = false;
            }
            _ => {}
        }
    }
    Ok(())
}
