//! One minute's load in servers' worth: from the CPU, and from requests where the CPU cannot show
//! it.

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Basis, Metric, Minute, PastLoad};
use tidemark_events::{IDLE_PERCENT, PINNED_PERCENT};

use super::{SERVER, approach};
use crate::Group;

const ASSUMED_PERCENT_WHEN_PINNED: i64 = 125;
const SAMPLE_MINUTES: u32 = 30;
/// Far above any group, and low enough that nothing overflows.
const LARGEST_LOAD: i64 = 100_000 * SERVER;

pub(super) struct Reading {
    pub load: i64,
    pub basis: Basis,
    /// How many shared it.
    pub servers: i64,
    /// The load and its requests, where they show what a request costs.
    pub sample: Option<(i64, Amount)>,
}

/// The recent means of load and of requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct CostOfRequests {
    load: i64,
    requests: i64,
    samples: u32,
}

impl CostOfRequests {
    pub fn note(&mut self, sample: Option<(i64, Amount)>) {
        let Some((load, requests)) = sample.filter(|(_, requests)| requests.0 > 0) else {
            return;
        };
        self.samples = (self.samples + 1).min(SAMPLE_MINUTES);
        approach(&mut self.load, load, self.samples);
        approach(&mut self.requests, requests.0 as i64, self.samples);
    }

    fn load_of(self, requests: Amount) -> Option<i64> {
        let load =
            (i128::from(requests.0) * i128::from(self.load)).checked_div(self.requests.into())?;
        Some(load.min(LARGEST_LOAD.into()) as i64)
    }
}

fn from_percent(summed: Amount) -> i64 {
    (summed.0 as i64)
        .saturating_mul(SERVER / 100_000)
        .min(LARGEST_LOAD)
}

pub(super) fn load_in(group: &Group, minute: Minute) -> Option<Reading> {
    let counted = group.history.counted(minute)?;
    let servers = (counted.servers.len() + counted.warming.len()) as i64;
    let requests = group
        .history
        .figure(&Metric::Requests, minute)
        .filter(|_| group.counts_requests());
    let requests = requests.map(|figure| figure.load.amount());
    let by_requests = requests.and_then(|requests| {
        let as_set = CostOfRequests {
            load: SERVER,
            requests: group.settings().requests_per_server.0 as i64,
            samples: 0,
        };
        group
            .forecaster
            .requests
            .load_of(requests)
            .or_else(|| as_set.load_of(requests))
    });
    let Some(cpu) = group.history.figure(&Metric::Cpu, minute) else {
        return Some(Reading {
            load: by_requests?,
            basis: Basis::Requests,
            servers,
            sample: None,
        });
    };
    let (mean, by_cpu) = (
        cpu.value.amount(),
        from_percent(group.history.with_warming(&Metric::Cpu, minute)?.amount()),
    );
    let (load, basis) = match by_requests {
        _ if mean < Amount::whole(PINNED_PERCENT) => (by_cpu, Basis::Cpu),
        // Requests that explain much less than the CPU shows are not what keeps it busy.
        Some(load) if load * 10 >= by_cpu * 9 => (load.max(by_cpu), Basis::Requests),
        _ => (by_cpu * ASSUMED_PERCENT_WHEN_PINNED / 100, Basis::PinnedCpu),
    };
    let is_telling = basis == Basis::Cpu && mean >= Amount::whole(IDLE_PERCENT);
    Some(Reading {
        load,
        basis,
        servers,
        sample: requests.filter(|_| is_telling).map(|it| (load, it)),
    })
}

/// Requests are preferred, since they include the share of servers that no longer exist.
pub(super) fn of_the_past(past: &PastLoad) -> (Vec<(Minute, i64)>, CostOfRequests) {
    let (cpu, requests) = (
        past.of_metric(&Metric::Cpu),
        past.of_metric(&Metric::Requests),
    );
    let newest_first = cpu.iter().rev().zip(requests.iter().rev());
    let samples =
        newest_first.filter_map(|(cpu, requests)| Some((from_percent((*cpu)?), (*requests)?)));
    let mut cost = CostOfRequests::default();
    for sample in samples.take(SAMPLE_MINUTES as usize) {
        cost.note(Some(sample));
    }
    let series = if cost.samples > 0 { requests } else { cpu };
    let mut loads = Vec::new();
    for (minute, amount) in past.from.through(past.until()).zip(series) {
        if let Some(amount) = *amount {
            loads.push((minute, cost.load_of(amount).unwrap_or(from_percent(amount))));
        }
    }
    (loads, cost)
}
