//! What a group lacks at one moment, by the cloud's own figures.

use chrono::TimeDelta;
use std::collections::BTreeSet;

use tidemark_events::{Metric, Rule, Settings, Source};
use tidemark_sim::cloud::{JOBS_PER_SERVER, ServerRecord};

use super::roster::Read;
use super::size::MARGIN;
use super::{Case, load};
use crate::fault_log::Instant;

#[derive(Debug)]
pub(super) struct Shortage {
    pub is_below_min: bool,
    /// The sources of the scale-out rules that the true load is past, on every server that there is.
    pub overloads: Vec<Source>,
}

impl Shortage {
    /// `size` is the number of servers that count against the need.
    pub fn of(
        case: &Case<'_>,
        settings: &Settings,
        read: &Read,
        size: usize,
        at: Instant,
    ) -> Option<Self> {
        // Where none is healthy, those that run stand in, so that overload still adds servers.
        let nobody = BTreeSet::new();
        let has_joined = |id: &u64| {
            let is_attached = |it: &ServerRecord| it.attachments.iter().any(|it| it.attached <= at);
            !case.place.site.load_balancer
                || case.server(*id).is_some_and(|it| it.own || is_attached(it))
        };
        let stand_ins = read
            .running
            .surely
            .iter()
            .copied()
            .filter(has_joined)
            .collect();
        let (servers, against_load) = match read.healthy.possibly.is_empty() {
            true => ([&stand_ins, &nobody], read.members.possibly.len()),
            false => ([&read.healthy.surely, &read.bearing.surely], size),
        };
        let is_over = |rule: &&Rule| {
            load(case, settings, &rule.metric, servers, at)
                .is_some_and(|load| load > rule.threshold.to_f64() * MARGIN * against_load as f64)
        };
        let over = case.in_force(&settings.scale_out).filter(is_over);
        let ceiling = case
            .off_hours(at, TimeDelta::minutes(1))
            .unwrap_or(u32::MAX);
        if ceiling == 0 && size == 0 {
            // The group is meant to be empty, and does not look at the load.
            return None;
        }
        if size == 0 && has_nothing_to_wake_it(case, settings, at) {
            return None;
        }
        let shortage = Self {
            is_below_min: size < settings.min.min(ceiling) as usize,
            overloads: over.map(|rule| rule.metric.source()).collect(),
        };
        (shortage.is_below_min || !shortage.overloads.is_empty()).then_some(shortage)
    }
}

/// The group may be empty, and its total is 0. Any CPU is then a failed own server's other work.
fn has_nothing_to_wake_it(case: &Case<'_>, settings: &Settings, at: Instant) -> bool {
    let is_a_total = |rule: &Rule| settings.is_total(&rule.metric);
    settings.min == 0
        && case.in_force(&settings.scale_out).any(is_a_total)
        && case.minute(at).is_some_and(|it| it.demand == 0.0)
}

/// In percent of all its cores, whether or not the cloud was asked for it.
pub(super) fn cpu(case: &Case<'_>, id: u64, at: Instant) -> Option<f64> {
    let server = case.cloud.record().servers.get(&id)?;
    Some(server.cpu_percent.get(&(at.timestamp() / 60))? / f64::from(server.cores))
}

/// The figure times the servers that stay.
fn load(
    case: &Case<'_>,
    settings: &Settings,
    metric: &Metric,
    [staying, leaving]: [&BTreeSet<u64>; 2],
    at: Instant,
) -> Option<f64> {
    let minute = case.minute(at)?;
    if staying.is_empty() && settings.min > 0 {
        return None;
    }
    // A reading has three decimals, so less than that wakes no group.
    let total = |per_server: f64| (minute.demand * per_server * 1000.0).round() / 1000.0;
    match metric {
        Metric::Cpu => load::of_cpu(case, at, [staying, leaving], |id| cpu(case, id, at)),
        Metric::Memory => {
            let memory = |id: &u64| Some(case.server(*id)?.memory_percent(at));
            staying.iter().map(memory).sum()
        }
        // `auto` reads requests only to see past a pinned CPU.
        Metric::Requests if settings.auto.is_none() => {
            Some(total(case.place.site.requests_per_server))
        }
        Metric::Query(name) => {
            let jobs = total(JOBS_PER_SERVER);
            if !settings.queries.get(name)?.per_server {
                return Some(jobs);
            }
            // A server that runs and is no target has none of the jobs.
            let bearers = (staying.len() + leaving.len()).min(minute.serving as usize);
            (minute.serving > 0).then(|| jobs / f64::from(minute.serving) * bearers as f64)
        }
        _ => None,
    }
}
