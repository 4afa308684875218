//! The metrics routes. Every series is a multiple of one of the readings taken each minute.

use std::collections::BTreeMap;

use chrono::DateTime;
use serde::Serialize;

use crate::cloud::api::answer::{Answer, ApiError, wrapped};
use crate::cloud::api::query::Query;
use crate::cloud::faults::effects::Effects;
use crate::cloud::server::{Server, Usage};
use crate::cloud::{Cloud, Effect, MetricsFault, Protocol, SampleLimit, rfc3339, utc};

pub(crate) const KEPT_MINUTES: i64 = 30 * 24 * 60;
const MAX_SAMPLES: i64 = 500;

/// Its `type`, its name, and what a unit of CPU and a request a second each add to it.
type Series = (&'static str, &'static str, f64, f64);

const SERVER_SERIES: [Series; 9] = [
    ("cpu", "cpu", 1.0, 0.0),
    ("disk", "disk.0.iops.read", 0.0, 0.01),
    ("disk", "disk.0.iops.write", 0.0, 0.05),
    ("disk", "disk.0.bandwidth.read", 0.0, 40.0),
    ("disk", "disk.0.bandwidth.write", 0.0, 200.0),
    ("network", "network.0.pps.in", 0.0, 6.0),
    ("network", "network.0.pps.out", 0.0, 10.0),
    ("network", "network.0.bandwidth.in", 0.0, 1_000.0),
    ("network", "network.0.bandwidth.out", 0.0, 10_000.0),
];

fn balancer_series(protocol: Protocol) -> [Series; 5] {
    let counted = if protocol == Protocol::Http { 1.0 } else { 0.0 };
    [
        ("open_connections", "open_connections", 0.0, 0.5),
        ("connections_per_second", "connections_per_second", 0.0, 0.1),
        ("requests_per_second", "requests_per_second", 0.0, counted),
        ("bandwidth", "bandwidth.in", 0.0, 1_000.0),
        ("bandwidth", "bandwidth.out", 0.0, 10_000.0),
    ]
}

#[derive(Clone, Copy)]
struct Reading {
    cpu: f64,
    requests: f64,
}

#[derive(Serialize)]
struct WireMetrics {
    start: String,
    end: String,
    step: i64,
    time_series: BTreeMap<&'static str, WireSeries>,
}

#[derive(Serialize)]
struct WireSeries {
    values: Vec<(i64, String)>,
}

impl Cloud {
    pub(crate) fn server_metrics(&self, id: u64, query: &Query, effects: &Effects) -> Answer {
        let server = self.find_server(id)?;
        let cores = f64::from(self.catalogue.types[server.kind].cores);
        self.metrics(query, &SERVER_SERIES, effects, |minute| {
            let usage = self.usage(server, minute).filter(|usage| usage.running)?;
            let noise = self.scenario.cpu_noise
                * (2.0 * fastrand::Rng::with_seed(id << 32 ^ minute as u64).f64() - 1.0);
            Some(Reading {
                cpu: f64::from(usage.busy) * (1.0 + noise) * 100.0 * cores,
                requests: usage.requests_per_second.into(),
            })
        })
    }

    fn usage(&self, server: &Server, minute: i64) -> Option<Usage> {
        if minute < self.began.div_euclid(60) {
            let state = &self.sites[server.founder_of?];
            let demand = state.site.load.at(utc(minute * 60));
            let share = demand / state.site.own_servers as f64;
            return Some(self.usage_at(&state.site, server, share));
        }
        let age = usize::try_from(self.now.div_euclid(60) - minute).ok()?;
        server
            .history
            .get(server.history.len().checked_sub(age + 1)?)
            .copied()
    }

    pub(crate) fn balancer_metrics(&self, id: u64, query: &Query, effects: &Effects) -> Answer {
        let balancer = self.find_balancer(id)?;
        let site = &self.sites[balancer.site].site;
        let minutes = self.record.sites.get(&site.name);
        self.metrics(query, &balancer_series(site.protocol), effects, |minute| {
            let demand = match usize::try_from(minute - self.began.div_euclid(60)) {
                Ok(index) => minutes?.get(index)?.demand,
                Err(_) => site.load.at(utc(minute * 60)),
            };
            let requests = demand * site.requests_per_server;
            (minute * 60 >= balancer.created).then_some(Reading { cpu: 0.0, requests })
        })
    }

    fn metrics(
        &self,
        query: &Query,
        offered: &[Series],
        effects: &Effects,
        read: impl Fn(i64) -> Option<Reading>,
    ) -> Answer {
        let types: Vec<&str> = query
            .all("type")
            .flat_map(|types| types.split(','))
            .collect();
        if types.is_empty()
            || types
                .iter()
                .any(|kind| offered.iter().all(|s| s.0 != *kind))
        {
            return Err(ApiError::invalid("type", "invalid metric type"));
        }
        let series: Vec<_> = offered
            .iter()
            .filter(|series| types.contains(&series.0))
            .collect();
        let (start, end) = (time(query, "start")?, time(query, "end")?);
        if end < start {
            return Err(ApiError::invalid("end", "end must not be before start"));
        }
        let fault = effects.metrics();
        let step = self.step(query, end - start, series.len() as i64, fault)?;

        let oldest = self.now.div_euclid(60) - KEPT_MINUTES;
        let recorded = |minute: &i64| match fault {
            Some(MetricsFault::EmptyValues) => false,
            Some(MetricsFault::MissingEveryNthMinute(n)) => minute % i64::from(n.max(1)) != 0,
            _ => true,
        };
        // A point is the mean of the minutes in the step that leads up to it.
        let point = |time: i64| {
            let last = time.div_euclid(60);
            let first = (last - (step / 60).max(1) + 1).max(oldest);
            let (mut cpu, mut requests, mut count) = (0.0, 0.0, 0.0);
            for reading in (first..=last).filter(recorded).filter_map(&read) {
                (cpu, requests, count) =
                    (cpu + reading.cpu, requests + reading.requests, count + 1.0);
            }
            (count > 0.0).then(|| {
                (
                    time,
                    Reading {
                        cpu: cpu / count,
                        requests: requests / count,
                    },
                )
            })
        };
        let published = self.now - 60 * effects.late_minutes();
        let times = (start..=end.min(published)).step_by(step as usize);
        let mut points: Vec<_> = times.filter_map(point).collect();
        if let Some((time, reading)) = points.last_mut()
            && effects.0.contains(&Effect::NewestMinuteLow)
            && time.div_euclid(60) == published.div_euclid(60)
        {
            reading.cpu /= 3.0;
            reading.requests /= 3.0;
        }

        let render = |&(_, name, per_cpu, per_request): &Series| {
            let values = points.iter().map(|(time, reading)| {
                let value = match fault {
                    Some(MetricsFault::NotANumber) => f64::NAN,
                    _ => reading.cpu * per_cpu + reading.requests * per_request,
                };
                (*time, ((value * 1e4).round() / 1e4).to_string())
            });
            (
                name,
                WireSeries {
                    values: values.collect(),
                },
            )
        };
        let series = series
            .into_iter()
            .filter(|_| fault != Some(MetricsFault::NoSeries));
        let time_series = series.map(render).collect();
        let metrics = WireMetrics {
            start: rfc3339(start),
            end: rfc3339(end),
            step,
            time_series,
        };
        Ok(wrapped(200, "metrics", metrics))
    }

    fn step(
        &self,
        query: &Query,
        span: i64,
        series: i64,
        fault: Option<MetricsFault>,
    ) -> Result<i64, ApiError> {
        let asked = match (fault, query.get("step")) {
            (Some(MetricsFault::Step(seconds)), _) => seconds.into(),
            (_, None) => span / 200,
            (_, Some(step)) => step
                .parse::<f64>()
                .ok()
                .filter(|step| (1.0..1e9).contains(step))
                .ok_or_else(|| ApiError::invalid("step", "step must be a positive number"))?
                as i64,
        };
        let allowed = match self.scenario.sample_limit {
            SampleLimit::PerSeries => MAX_SAMPLES,
            SampleLimit::PerAnswer => MAX_SAMPLES / series,
        };
        // Both ends count as samples, so a span of exactly 500 steps is one too many.
        Ok(asked.max(span / allowed + 1))
    }
}

fn time(query: &Query, key: &str) -> Result<i64, ApiError> {
    query
        .get(key)
        // chrono lets a space and lower case through, which the real API does not.
        .filter(|text| text.contains('T') && !text.ends_with('z'))
        .and_then(|text| DateTime::parse_from_rfc3339(text).ok())
        .map(|time| time.timestamp())
        .ok_or_else(|| ApiError::invalid(key, &format!("{key} must be an RFC 3339 time")))
}
