//! A past load as a model meets it: the readings that it gives on any number of servers.

use std::collections::BTreeSet;

use tidemark_engine::Group;
use tidemark_events::{Amount, Metric, Minute, PastLoad, Series, Settings};

use crate::trace::Trace;

#[derive(Clone, Debug)]
pub struct Workload {
    pub start: Minute,
    /// In servers' worth. `None` in a gap.
    pub demand: Vec<Option<f64>>,
    pub servers_at_the_start: u32,
    /// Minutes of saturated CPU whose demand nothing else showed.
    pub understated_minutes: usize,
    past: PastLoad,
    metrics: Vec<(Metric, Spread)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spread {
    /// Read for the whole group.
    Total,
    /// A total of so much for each server's worth of demand.
    TotalByDemand(f64),
    /// Read on each server, which bears its share.
    Shared,
    /// The same on each server, however many there are.
    Fixed,
}

impl Workload {
    /// In a gap, demand stays at its last value. Requests, and a queue's jobs, are in step with it.
    pub fn of_trace(trace: &Trace, peak_servers: f64, settings: &Settings) -> Self {
        let requests = Spread::TotalByDemand(settings.requests_per_server.to_f64());
        let mut metrics = vec![(Metric::Cpu, Spread::Shared), (Metric::Requests, requests)];
        if let Some(queue) = &settings.queue {
            metrics.push((
                queue.metric.clone(),
                Spread::TotalByDemand(queue.per_server.to_f64()),
            ));
        }
        Self {
            start: trace.start,
            demand: trace.demand(peak_servers).into_iter().map(Some).collect(),
            servers_at_the_start: 0,
            understated_minutes: 0,
            past: PastLoad::default(),
            metrics,
        }
    }

    /// Gaps stay missing. Demand is what the CPU showed or, where that was saturated, what the
    /// requests did. That of a queue is its jobs.
    pub fn of_past(past: &PastLoad, group: &Group) -> Self {
        let flat_out = past.requests_per_server();
        let by_requests = |index| Some(past.load(&Metric::Requests, index)?.to_f64() / flat_out?);
        let demand = |index| {
            if let Some(queue) = &group.settings().queue {
                return Some(past.load(&queue.metric, index)?.to_f64() / queue.per_server.to_f64());
            }
            if past.was_empty(index) {
                return Some(0.0);
            }
            let shown = past.load(&Metric::Cpu, index)?.to_f64() / 100.0;
            match by_requests(index) {
                Some(asked) if past.is_saturated(index) => Some(asked.max(shown)),
                _ => Some(shown),
            }
        };
        let spread = |metric: &Metric| match metric {
            Metric::Memory => Spread::Fixed,
            _ if group.settings().is_total(metric) => Spread::Total,
            _ => Spread::Shared,
        };
        Self {
            start: past.from,
            demand: (0..past.servers.len()).map(demand).collect(),
            understated_minutes: past
                .saturated()
                .filter(|index| by_requests(*index).is_none() && group.settings().queue.is_none())
                .count(),
            servers_at_the_start: past.servers.first().copied().unwrap_or(0),
            past: past.clone(),
            metrics: past
                .loads
                .keys()
                .map(|metric| (metric.clone(), spread(metric)))
                .collect(),
        }
    }

    pub(crate) fn missing_minutes(&self) -> usize {
        self.demand.iter().filter(|demand| demand.is_none()).count()
    }

    /// The metrics that the settings' rules read, and that it does not have.
    pub fn lacks(&self, settings: &Settings) -> BTreeSet<Metric> {
        let read = settings.scale_out.iter().map(|rule| rule.metric.clone());
        read.filter(|wanted| !self.has(wanted)).collect()
    }

    pub(crate) fn has(&self, wanted: &Metric) -> bool {
        self.metrics.iter().any(|(metric, _)| metric == wanted)
    }

    pub(crate) fn readings(&self, index: usize, serving: u32, minute: Minute) -> Vec<Series> {
        let series = |(metric, spread): &(Metric, Spread)| {
            let value = match spread {
                Spread::Total | Spread::TotalByDemand(_) => self.value(metric, *spread, index)?,
                Spread::Shared | Spread::Fixed => self.figure(metric, *spread, index, serving)?,
            };
            Some(Series {
                metric: metric.clone(),
                server: None,
                from: minute,
                values: vec![Amount::from_f64(value)],
            })
        };
        self.metrics.iter().filter_map(series).collect()
    }

    pub(crate) fn is_past_a_threshold(&self, group: &Group, index: usize, serving: u32) -> bool {
        let figure = |wanted: &Metric| {
            let (metric, spread) = self.metrics.iter().find(|(metric, _)| metric == wanted)?;
            Amount::from_f64(self.figure(metric, *spread, index, serving)?)
        };
        group
            .setup()
            .scale_out_rules()
            .any(|rule| figure(&rule.metric) > Some(rule.threshold))
    }

    fn value(&self, metric: &Metric, spread: Spread, index: usize) -> Option<f64> {
        match spread {
            _ if *metric == Metric::Cpu => Some(self.demand[index]? * 100.0),
            Spread::TotalByDemand(flat_out) => Some(self.demand[index]? * flat_out),
            Spread::Fixed => self.past.per_server(metric, index),
            Spread::Total | Spread::Shared => self.past.load(metric, index).map(Amount::to_f64),
        }
    }

    fn figure(&self, metric: &Metric, spread: Spread, index: usize, serving: u32) -> Option<f64> {
        if serving == 0 {
            return None;
        }
        let value = self.value(metric, spread, index)?;
        Some(if spread == Spread::Fixed {
            value
        } else {
            value / f64::from(serving)
        })
    }
}
