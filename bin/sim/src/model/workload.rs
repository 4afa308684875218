//! The load that a model is run on, and the readings that it gives on any number of servers.

use tidemark_engine::Group;
use tidemark_engine::past::Past;
use tidemark_events::{Amount, Metric, Minute, Series, Settings};

use crate::trace::Trace;

#[derive(Clone, Debug)]
pub struct Workload {
    pub start: Minute,
    /// In servers' worth. `None` in a gap.
    pub demand: Vec<Option<f64>>,
    pub servers_at_the_start: u32,
    /// Minutes of saturated CPU whose demand nothing else showed.
    pub understated_minutes: usize,
    metrics: Vec<MetricLoad>,
}

/// One metric, minute by minute.
#[derive(Clone, Debug)]
struct MetricLoad {
    metric: Metric,
    spread: Spread,
    values: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spread {
    /// Read for the whole group.
    Total,
    /// Read on each server, which bears its share.
    Shared,
    /// The same on each server, however many there are.
    Fixed,
}

impl Workload {
    /// In a gap, demand stays at its last value. Requests are in step with it.
    pub fn of_trace(trace: &Trace, peak_servers: f64, settings: &Settings) -> Self {
        let demand: Vec<_> = trace.demand(peak_servers).into_iter().map(Some).collect();
        let metric_load = |metric, spread, flat_out: f64| MetricLoad {
            metric,
            spread,
            values: demand
                .iter()
                .map(|demand| Some((*demand)? * flat_out))
                .collect(),
        };
        let requests = metric_load(
            Metric::Requests,
            Spread::Total,
            settings.requests_per_server.to_f64(),
        );
        let metrics = vec![metric_load(Metric::Cpu, Spread::Shared, 100.0), requests];
        Self {
            start: trace.start,
            demand,
            servers_at_the_start: 0,
            understated_minutes: 0,
            metrics,
        }
    }

    /// Gaps stay missing. Demand is what the CPU showed or, where that was saturated, what the requests did.
    pub fn of_past(past: &Past, group: &Group) -> Self {
        let (indices, flat_out) = (|| 0..past.servers.len(), past.requests_per_server());
        let by_requests = |index| Some(past.load(&Metric::Requests, index)?.to_f64() / flat_out?);
        let demand = |index| {
            let shown = past.load(&Metric::Cpu, index)?.to_f64() / 100.0;
            Some(
                by_requests(index)
                    .filter(|_| past.is_saturated(index))
                    .map_or(shown, |it| it.max(shown)),
            )
        };
        let metric_load = |metric: &Metric| {
            let spread = match metric {
                Metric::Memory => Spread::Fixed,
                _ if group.is_total(metric) => Spread::Total,
                _ => Spread::Shared,
            };
            let value = |index| match spread {
                _ if *metric == Metric::Cpu => demand(index).map(|it| it * 100.0),
                Spread::Fixed => past.per_server(metric, index),
                _ => past.load(metric, index).map(Amount::to_f64),
            };
            MetricLoad {
                metric: metric.clone(),
                spread,
                values: indices().map(value).collect(),
            }
        };
        Self {
            start: past.from,
            demand: indices().map(demand).collect(),
            understated_minutes: past
                .saturated()
                .filter(|index| by_requests(*index).is_none())
                .count(),
            servers_at_the_start: past.servers.first().copied().unwrap_or(0),
            metrics: past.loads.keys().map(metric_load).collect(),
        }
    }

    pub(super) fn missing_minutes(&self) -> usize {
        self.demand.iter().filter(|demand| demand.is_none()).count()
    }

    /// The metrics that the settings' rules read, and that it does not have.
    pub fn lacks(&self, settings: &Settings) -> std::collections::BTreeSet<Metric> {
        let read = settings.scale_out.iter().map(|rule| rule.metric.clone());
        read.filter(|metric| self.metrics.iter().all(|it| it.metric != *metric))
            .collect()
    }

    pub(super) fn readings(&self, index: usize, serving: u32, minute: Minute) -> Vec<Series> {
        let series = |metric_load: &MetricLoad| {
            let value = if metric_load.spread == Spread::Total {
                metric_load.values[index]
            } else {
                metric_load.figure(index, serving)
            };
            Some(Series {
                metric: metric_load.metric.clone(),
                server: None,
                from: minute,
                values: vec![Amount::from_f64(value?)],
            })
        };
        self.metrics.iter().filter_map(series).collect()
    }

    pub(super) fn is_past_a_threshold(&self, group: &Group, index: usize, serving: u32) -> bool {
        group.scale_out_rules().any(|rule| {
            let figure = self
                .metrics
                .iter()
                .find(|it| it.metric == rule.metric)
                .and_then(|it| it.figure(index, serving));
            figure
                .and_then(Amount::from_f64)
                .is_some_and(|figure| figure > rule.threshold)
        })
    }
}

impl MetricLoad {
    fn figure(&self, index: usize, serving: u32) -> Option<f64> {
        let value = self.values[index].filter(|_| serving > 0)?;
        Some(if self.spread == Spread::Fixed {
            value
        } else {
            value / f64::from(serving)
        })
    }
}
