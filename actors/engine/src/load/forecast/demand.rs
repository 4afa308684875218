//! One minute's load in servers' worth. The CPU stops at 100%, so requests show any load above it.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Amount, Basis, IDLE_PERCENT, Metric, Minute, PINNED_PERCENT, PastLoad, Settings,
};

use super::mean::approach;
use crate::load::history::{History, OLDEST_END_MINUTES};
use crate::load::source::LONGEST_LAG_MINUTES;
use crate::server::Setup;

const ASSUMED_WHEN_PINNED: f64 = 1.25;
/// If requests explain less than this share of the CPU load, something else keeps the CPU busy.
const LEAST_SHARE_EXPLAINED: f64 = 0.9;
const SAMPLE_MINUTES: u32 = 30;
/// The load is capped at this multiple of `max`. A higher reading would add no servers, and would
/// only be remembered for longer.
const LARGEST_LOAD_IN_MAXES: f64 = 2.0;

/// What a minute's load is worked out from.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub setup: &'a Setup,
    pub history: &'a History,
    pub requests: CostOfRequests,
}

pub(super) struct Reading {
    pub load: f64,
    pub basis: Basis,
    /// How many servers shared the load.
    pub servers: f64,
    /// The load and its requests, where they show what a request costs.
    pub sample: Option<(f64, f64)>,
}

/// The recent means of load and of requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct CostOfRequests {
    load: f64,
    requests: f64,
    samples: u32,
}

impl CostOfRequests {
    pub fn note(&mut self, sample: Option<(f64, f64)>) {
        let Some((load, requests)) = sample.filter(|(_, requests)| *requests > 0.0) else {
            return;
        };
        self.samples = (self.samples + 1).min(SAMPLE_MINUTES);
        approach(&mut self.load, load, self.samples);
        approach(&mut self.requests, requests, self.samples);
    }

    fn load_of(self, requests: f64) -> Option<f64> {
        (self.samples > 0).then(|| requests * self.load / self.requests)
    }
}

/// One server's worth is all of its CPU, or its limit of any other metric.
fn worth(settings: &Settings, metric: &Metric, total: Amount) -> f64 {
    match (metric, settings.auto) {
        (Metric::Cpu, _) | (_, None) => total.to_f64() / 100.0,
        (_, Some(auto)) => total.to_f64() / auto.limit.to_f64(),
    }
}

fn bounded(settings: &Settings, load: f64) -> f64 {
    load.min(LARGEST_LOAD_IN_MAXES * f64::from(settings.max))
}

pub(super) fn load_in(known: Evidence<'_>, minute: Minute) -> Option<Reading> {
    let (settings, counted) = (known.setup.settings(), known.history.counted(minute)?);
    let metric = settings.auto_metric()?;
    let total = known.history.with_warming(metric, minute);
    let measured = total.map(|it| worth(settings, metric, it.amount()));
    let (load, basis, sample) = match metric {
        Metric::Cpu => behind_the_cpu(known, minute, measured)?,
        _ => (measured?, Basis::Metric, None),
    };
    Some(Reading {
        load: bounded(settings, load),
        basis,
        servers: (counted.servers.len() + counted.warming.len() + counted.leaving.len()) as f64,
        sample,
    })
}

type Estimate = (f64, Basis, Option<(f64, f64)>);

fn requests_in(known: Evidence<'_>, minute: Minute) -> Option<f64> {
    let figure = known.history.figure(&Metric::Requests, minute)?;
    known
        .setup
        .counts_requests()
        .then(|| figure.load.amount().to_f64())
}

fn load_of_requests(known: Evidence<'_>, requests: f64) -> f64 {
    let as_set = requests / known.setup.settings().requests_per_server.to_f64();
    known.requests.load_of(requests).unwrap_or(as_set)
}

/// Whether requests may stand in for a CPU reading that is not in yet. Requests are read sooner,
/// and must not hide a load that they did not explain.
fn may_stand_in_for_the_cpu(known: Evidence<'_>, minute: Minute, by_requests: f64) -> bool {
    let mut earlier = (minute - (OLDEST_END_MINUTES + LONGEST_LAG_MINUTES))
        .through(minute)
        .rev();
    let cpu_in = |then| Some((then, known.history.with_warming(&Metric::Cpu, then)?));
    let Some((then, cpu)) = earlier.find_map(cpu_in) else {
        return true;
    };
    let by_cpu = worth(known.setup.settings(), &Metric::Cpu, cpu.amount());
    let by_requests_then = requests_in(known, then).map_or(0.0, |it| load_of_requests(known, it));
    by_requests.max(by_requests_then) >= by_cpu * LEAST_SHARE_EXPLAINED
}

fn behind_the_cpu(known: Evidence<'_>, minute: Minute, by_cpu: Option<f64>) -> Option<Estimate> {
    let requests = requests_in(known, minute);
    let by_requests = requests.map(|requests| load_of_requests(known, requests));
    let Some(by_cpu) = by_cpu else {
        let load = by_requests.filter(|it| may_stand_in_for_the_cpu(known, minute, *it))?;
        return Some((load, Basis::Requests, None));
    };
    let mean = known.history.figure(&Metric::Cpu, minute)?.value.amount();
    if mean < Amount::whole(PINNED_PERCENT) {
        let telling = requests.filter(|_| mean >= Amount::whole(IDLE_PERCENT));
        return Some((
            by_cpu,
            Basis::Cpu,
            telling.map(|requests| (by_cpu, requests)),
        ));
    }
    Some(match by_requests {
        Some(load) if load >= by_cpu * LEAST_SHARE_EXPLAINED => {
            (load.max(by_cpu), Basis::Requests, None)
        }
        _ => (by_cpu * ASSUMED_WHEN_PINNED, Basis::PinnedCpu, None),
    })
}

/// The loads in Hetzner's history. For the CPU, requests are preferred, since they include the
/// share of servers that no longer exist.
pub(super) fn of_the_past(
    settings: &Settings,
    past: &PastLoad,
) -> (Vec<(Minute, f64)>, CostOfRequests) {
    let metric = settings.auto_metric().unwrap_or(&Metric::Cpu);
    let (measured, requests) = (past.of_metric(metric), past.of_metric(&Metric::Requests));
    let mut cost = CostOfRequests::default();
    if *metric == Metric::Cpu {
        let newest_first = measured.iter().rev().zip(requests.iter().rev());
        let samples = newest_first.filter_map(|(cpu, requests)| {
            Some((worth(settings, metric, (*cpu)?), (*requests)?.to_f64()))
        });
        for sample in samples.take(SAMPLE_MINUTES as usize) {
            cost.note(Some(sample));
        }
    }
    let series = if cost.samples > 0 { requests } else { measured };
    let mut loads = Vec::new();
    for (minute, amount) in past.from.through(past.until()).zip(series) {
        if let Some(amount) = *amount {
            let load = cost
                .load_of(amount.to_f64())
                .unwrap_or(worth(settings, metric, amount));
            loads.push((minute, bounded(settings, load)));
        }
    }
    (loads, cost)
}
