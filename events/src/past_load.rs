//! A group's load over days or weeks, as Hetzner remembers it or as the log recorded it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Amount, Metric, Minute, Settings};

/// A mean CPU at or above this is saturated, and may hide any amount of load.
pub const PINNED_PERCENT: u64 = 98;
/// Below this, the CPU shows mostly the system's own work, and says little of what a request costs.
pub const IDLE_PERCENT: u64 = 10;
const LEAST_TELLING_MINUTES: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastLoad {
    pub from: Minute,
    /// How many servers shared each minute's load. 0 where that is not known.
    pub servers: Vec<u32>,
    /// Each metric summed over those servers. CPU is in percent of one server.
    pub loads: BTreeMap<Metric, Vec<Option<Amount>>>,
}

impl PastLoad {
    pub fn blank(from: Minute, until: Minute) -> Self {
        Self {
            from,
            servers: vec![0; from.through(until).count()],
            loads: BTreeMap::new(),
        }
    }

    /// The last minute covered.
    pub fn until(&self) -> Minute {
        self.from + self.servers.len() as u32 - 1
    }

    pub fn index_of(&self, minute: Minute) -> Option<usize> {
        let index = usize::try_from(minute.0 - self.from.0).ok()?;
        (index < self.servers.len()).then_some(index)
    }

    pub fn set(&mut self, metric: &Metric, index: usize, load: Amount) {
        let minutes = self.servers.len();
        let loads = self
            .loads
            .entry(metric.clone())
            .or_insert_with(|| vec![None; minutes]);
        if let Some(slot) = loads.get_mut(index) {
            *slot = Some(load);
        }
    }

    /// Empty if no minute has a load of this metric.
    pub fn of_metric(&self, metric: &Metric) -> &[Option<Amount>] {
        self.loads.get(metric).map_or(&[], Vec::as_slice)
    }

    pub fn load(&self, metric: &Metric, index: usize) -> Option<Amount> {
        *self.of_metric(metric).get(index)?
    }

    pub fn per_server(&self, metric: &Metric, index: usize) -> Option<f64> {
        let servers = *self.servers.get(index)?;
        let load = self.load(metric, index)?;
        (servers > 0).then(|| load.to_f64() / f64::from(servers))
    }

    pub fn is_saturated(&self, index: usize) -> bool {
        self.per_server(&Metric::Cpu, index)
            .is_some_and(|percent| percent >= PINNED_PERCENT as f64)
    }

    pub fn saturated(&self) -> impl Iterator<Item = usize> {
        (0..self.servers.len()).filter(|index| self.is_saturated(*index))
    }

    /// The requests that one server would answer at 100% CPU, estimated from the minutes that were
    /// neither idle nor saturated.
    pub fn requests_per_server(&self) -> Option<f64> {
        let (mut minutes, mut cpu_sum, mut requests_sum) = (0, 0.0, 0.0);
        for index in 0..self.servers.len() {
            let cpu = self.per_server(&Metric::Cpu, index).unwrap_or(0.0);
            let requests = self.per_server(&Metric::Requests, index).unwrap_or(0.0);
            if cpu >= IDLE_PERCENT as f64 && requests > 0.0 && !self.is_saturated(index) {
                minutes += 1;
                cpu_sum += cpu;
                requests_sum += requests;
            }
        }
        (minutes >= LEAST_TELLING_MINUTES).then(|| 100.0 * requests_sum / cpu_sum)
    }

    /// Whether the group was read, and had no server.
    pub fn was_empty(&self, index: usize) -> bool {
        self.servers.get(index) == Some(&0)
            && self
                .loads
                .keys()
                .any(|it| matches!(it, Metric::Query(_)) && self.load(it, index).is_some())
    }

    /// Drops the leading and trailing minutes whose load is unknown. `None` if no minute is known.
    pub fn trimmed(mut self, settings: &Settings) -> Option<Self> {
        let metric = settings.load_metric();
        let is_known =
            |index: &usize| self.load(metric, *index).is_some() || self.was_empty(*index);
        let all = || 0..self.servers.len();
        let kept = all().find(is_known)?..=all().rfind(is_known)?;
        for loads in self.loads.values_mut() {
            *loads = loads.get(kept.clone())?.to_vec();
        }
        self.from = self.from + *kept.start() as u32;
        self.servers = self.servers.get(kept)?.to_vec();
        Some(self)
    }
}
