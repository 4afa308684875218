//! What was readable: each logged reading is held against the answer that must have carried it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tidemark_events::{Event, Metric, Minute, Series};
use tidemark_sim::cloud::{Reading, Shown, Source};

use super::{Evidence, Violation, require};
use crate::fault_log::Instant;
use crate::world::Place;

/// From an answer until it is logged. Under a minute, so that the last value cannot pass for a new one.
const LOGGED_WITHIN: TimeDelta = TimeDelta::seconds(55);
const ROUNDING: f64 = 0.01;

/// For each source and minute, the readings that the cloud gave, and when each was logged.
#[derive(Default)]
pub(super) struct Readings(BTreeMap<Source, BTreeMap<Minute, Vec<(Instant, f64)>>>);

impl Readings {
    pub fn of(all: &Evidence<'_>, place: &Place) -> Result<Self, Violation> {
        let mut readings = Self::default();
        for (at, commit) in all.commits_of(&place.site.name) {
            for event in &commit.events {
                if let Event::MetricsRead { series, .. } = event {
                    for series in series {
                        readings.take(all, place, series, at)?;
                    }
                }
            }
        }
        Ok(readings)
    }

    /// A later reading of a minute replaces the earlier.
    pub fn get(&self, source: &Source, minute: Minute, by: Instant) -> Option<f64> {
        let logged = self.0.get(source)?.get(&minute)?;
        logged.iter().rfind(|(at, _)| *at <= by).map(|it| it.1)
    }

    fn take(
        &mut self,
        all: &Evidence<'_>,
        place: &Place,
        series: &Series,
        at: Instant,
    ) -> Result<(), Violation> {
        let server = series.server.map_or(0, |id| id.0);
        let Some(source) = source(&series.metric, place, server) else {
            return Ok(());
        };
        let given = &all.clouds[place.project].record().answers.readings;
        let given = given.get(&source).map_or(&[][..], Vec::as_slice);
        let given = &given[..given.partition_point(|it| it.time <= at)];
        // These two answer for the present, which is filed under the host's minute.
        let is_instant = matches!(source, Source::Memory(_) | Source::Prometheus(_));
        let minutes = self.0.entry(source).or_default();
        for (minute, logged) in (series.from.0..).map(Minute).zip(&series.values) {
            let Some(logged) = logged.map(|it| it.to_f64()) else {
                continue;
            };
            let is_for_it = |it: &&Shown<Reading>| {
                if !is_instant {
                    return it.value.minute == minute.0;
                }
                let asked = it.time - LOGGED_WITHIN;
                at - it.time <= LOGGED_WITHIN && all.fault_log.is_host_minute(minute, asked, at)
            };
            let truth = given.iter().rfind(is_for_it).map(|it| it.value.value);
            let is_true = truth.is_some_and(|truth| (logged - truth).abs() < ROUNDING);
            require(is_true, at, "reading", || {
                let (metric, minute) = (&series.metric, minute.clock());
                format!("{metric} of {minute} is logged as {logged}, and the cloud gave {truth:?}")
            })?;
            minutes.entry(minute).or_default().push((at, logged));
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
