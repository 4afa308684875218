//! What a group lacks at one moment, by the cloud's own figures.

use chrono::TimeDelta;
use std::collections::BTreeSet;

use tidemark_events::{Metric, Rule, Settings, Source};
use tidemark_sim::cloud::JOBS_PER_SERVER;

use super::Case;
use super::roster::Read;
use super::size::MARGIN;
use crate::fault_log::Instant;

#[derive(Debug)]
pub(super) struct Shortage {
    pub is_below_min: bool,
    /// The sources of the scale-out rules that the true load is past, on every server that there is.
    pub overloads: Vec<Source>,
}

impl Shortage {
    pub fn of(case: &Case<'_>, settings: &Settings, read: &Read, at: Instant) -> Option<Self> {
        let capacity = &read.members.possibly - &read.down;
        // Where none is healthy, those that run stand in, so that overload still adds servers.
        let (bearers, size) = match read.healthy.possibly.is_empty() {
            true => (&read.running.surely, read.members.possibly.len()),
            false => (&read.healthy.surely, capacity.len()),
        };
        let is_over = |rule: &&Rule| {
            load(case, settings, &rule.metric, bearers, at)
                .is_some_and(|load| load > rule.threshold.to_f64() * MARGIN * size as f64)
        };
        let over = settings.scale_out.iter().filter(is_over);
        let ceiling = case
            .off_hours(at, TimeDelta::minutes(1))
            .unwrap_or(u32::MAX);
        if ceiling == 0 && capacity.is_empty() {
            // The group is meant to be empty, and does not look at the load.
            return None;
        }
        let shortage = Self {
            is_below_min: capacity.len() < settings.min.min(ceiling) as usize,
            overloads: over.map(|rule| rule.metric.source()).collect(),
        };
        (shortage.is_below_min || !shortage.overloads.is_empty()).then_some(shortage)
    }
}

/// In percent of all its cores, whether or not the cloud was asked for it.
pub(super) fn cpu(case: &Case<'_>, id: u64, at: Instant) -> Option<f64> {
    let server = case.cloud.record().servers.get(&id)?;
    Some(server.cpu_percent.get(&(at.timestamp() / 60))? / f64::from(server.cores))
}

/// The figure times the servers that bear it. Requests follow the CPU, and memory never moves.
fn load(
    case: &Case<'_>,
    settings: &Settings,
    metric: &Metric,
    bearers: &BTreeSet<u64>,
    at: Instant,
) -> Option<f64> {
    match metric {
        Metric::Cpu => bearers.iter().map(|id| cpu(case, *id, at)).sum(),
        Metric::Query(name) if !bearers.is_empty() || settings.min == 0 => {
            let minutes = case.cloud.record().sites.get(case.name())?;
            let minute = minutes[..minutes.partition_point(|it| it.time <= at)].last()?;
            // A reading has three decimals, so less than that wakes no group.
            let jobs = (minute.demand * JOBS_PER_SERVER * 1000.0).round() / 1000.0;
            if !settings.queries.get(name)?.per_server {
                return Some(jobs);
            }
            // A server that runs and is no target has none of the jobs.
            let bearers = bearers.len().min(minute.serving as usize);
            (minute.serving > 0).then(|| jobs / f64::from(minute.serving) * bearers as f64)
        }
        _ => None,
    }
}
