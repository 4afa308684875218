//! What was readable: each logged reading is held against the answer that must have carried it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tidemark_events::{Event, Metric, Minute, Seq, Series};
use tidemark_sim::cloud::{Reading, Shown, Source};

use super::roster::Decided;
use super::{Evidence, Violation, require};
use crate::fault_log::Instant;
use crate::world::Place;

/// From an answer until it is logged. Under a minute, so that the last value cannot pass for a new one.
const LOGGED_WITHIN: TimeDelta = TimeDelta::seconds(55);
const ROUNDING: f64 = 0.01;

/// A source that is later counts as missing.
pub(super) const LONGEST_DELAY_MINUTES: i64 = 15;
/// A window that is measured rests on a delivery that is no older.
const DELAY_SHOWN_WITHIN: TimeDelta = TimeDelta::minutes(10 + LONGEST_DELAY_MINUTES);

#[derive(Default)]
pub(super) struct Readings {
    /// For each source and minute, the readings that the cloud gave, and the commit of each.
    logged: BTreeMap<Source, BTreeMap<Minute, Vec<(Seq, f64)>>>,
    /// Each source's newest minute since the group last forgot what it had read.
    newest: BTreeMap<Source, Minute>,
    forgot_at: Seq,

    /// When a metric's source brought a new minute late, and by how many minutes.
    delays: Vec<(Instant, Metric, i64)>,
    /// When a reading was first replaced by another value.
    first_revised: Option<Instant>,
    /// When the CPU of some servers was read, and that of others was not.
    partial_reads: Vec<Instant>,
}

impl Readings {
    pub fn of(all: &Evidence<'_>, place: &Place) -> Result<Self, Violation> {
        let mut readings = Self::default();
        for (at, commit) in all.commits_of(&place.site.name) {
            for event in &commit.events {
                match event {
                    // It was under way when the clock stepped back.
                    Event::MetricsRead { minute, .. } if *minute > commit.at.minute() => {}
                    Event::MetricsRead {
                        series,
                        minute,
                        misses,
                        ..
                    } => {
                        if misses.iter().any(|it| it.metric == Metric::Cpu) && !series.is_empty() {
                            readings.partial_reads.push(at);
                        }
                        for series in series {
                            readings.take(all, place, series, *minute, at, commit.first)?;
                        }
                    }
                    Event::ClockStepped(_) | Event::GroupForgotten => {
                        readings.newest.clear();
                        readings.forgot_at = commit.first;
                    }
                    _ => {}
                }
            }
        }
        Ok(readings)
    }

    /// A later reading of a minute replaces the earlier.
    pub fn get(&self, source: &Source, minute: Minute, decided: &Decided<'_>) -> Option<f64> {
        let logged = self.logged.get(source)?.get(&minute)?;

        logged
            .iter()
            .rfind(|(commit, _)| decided.remembers.contains(commit))
            .map(|it| it.1)
    }

    /// How much earlier the metric's windows may end. A source that has stopped earns nothing.
    pub fn delay(&self, metric: &Metric, at: Instant) -> i64 {
        let known = &self.delays[..self.delays.partition_point(|it| it.0 <= at)];
        let lately = known
            .iter()
            .rev()
            .take_while(|it| at - it.0 <= DELAY_SHOWN_WITHIN);
        let delays = lately.filter(|it| it.1 == *metric).map(|it| it.2);

        let is_lately = |read: &Instant| (at - DELAY_SHOWN_WITHIN..=at).contains(read);
        let stays_provisional = *metric == Metric::Cpu && self.partial_reads.iter().any(is_lately);
        let provisional = i64::from(self.were_revised(at)) * (1 + i64::from(stays_provisional));

        delays.max().unwrap_or(0).min(LONGEST_DELAY_MINUTES) + provisional
    }

    fn were_revised(&self, by: Instant) -> bool {
        self.first_revised.is_some_and(|it| it <= by)
    }

    fn take(
        &mut self,
        all: &Evidence<'_>,
        place: &Place,
        series: &Series,
        polled: Minute,
        at: Instant,
        commit: Seq,
    ) -> Result<(), Violation> {
        let server = series.server.map_or(0, |id| id.0);
        let Some(source) = source(&series.metric, place, server) else {
            return Ok(());
        };
        let given = &all.clouds[place.project].record().answers.readings;
        let given = given.get(&source).map_or(&[][..], Vec::as_slice);
        let given = &given[..given.partition_point(|it| it.time <= at)];
        // These two answer for the present, which is filed under the daemon's minute.
        let is_instant = matches!(source, Source::Memory(_) | Source::Prometheus(_));
        let minutes = self.logged.entry(source.clone()).or_default();
        let mut newest = None;
        for (minute, logged) in (series.from.0..).map(Minute).zip(&series.values) {
            let Some(logged) = logged.map(|it| it.to_f64()) else {
                continue;
            };
            let is_for_it = |it: &&Shown<Reading>| {
                if !is_instant {
                    return it.value.minute == minute.0;
                }
                let asked = it.time - LOGGED_WITHIN;
                at - it.time <= LOGGED_WITHIN && all.clock.showed(minute, asked, at)
            };
            let mut answers = given.iter().rev().filter(is_for_it);
            let latest = answers.next();
            // A read of the history may overtake it, and bring a revised value.
            let overtaken = answers.take_while(|it| !is_instant && at - it.time <= LOGGED_WITHIN);
            let is_logged = |it: &Shown<Reading>| (logged - it.value.value).abs() < ROUNDING;
            let is_true = latest.into_iter().chain(overtaken).any(is_logged);
            let truth = latest.map(|it| it.value.value);
            require(is_true, at, "reading", || {
                let (metric, minute) = (&series.metric, minute.clock());
                format!("{metric} of {minute} is logged as {logged}, and the cloud gave {truth:?}")
            })?;
            let earlier = minutes.entry(minute).or_default();
            // A daemon that starts on a clock that is behind reads a past minute again.
            let is_remembered = earlier.last().is_some_and(|it| it.0 > self.forgot_at);
            if is_instant && is_remembered && self.newest.get(&source) > Some(&minute) {
                continue;
            }
            if !is_instant
                && earlier
                    .last()
                    .is_some_and(|it| (it.1 - logged).abs() >= ROUNDING)
            {
                self.first_revised.get_or_insert(at);
            }
            earlier.push((commit, logged));
            newest = Some(minute);
        }
        if let Some(newest) = newest.filter(|it| self.newest.get(&source) < Some(it)) {
            self.newest.insert(source, newest);
            let delay = (at, series.metric.clone(), polled.0 - newest.0);
            self.delays.extend((newest < polled).then_some(delay));
        }
        Ok(())
    }
}

/// `None` for the metrics that no world has a rule on, and that the cloud keeps no record of.
pub(super) fn source(metric: &Metric, place: &Place, server: u64) -> Option<Source> {
    let site = || place.site.name.clone();
    match metric {
        Metric::Cpu => Some(Source::Cpu(server)),
        Metric::Memory => Some(Source::Memory(server)),
        Metric::Requests => Some(Source::Requests(site())),
        Metric::Connections => Some(Source::Connections(site())),
        Metric::Query(_) => Some(Source::Prometheus(site())),
        Metric::Network | Metric::Bandwidth => None,
    }
}
