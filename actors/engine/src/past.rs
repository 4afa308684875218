//! A group's load over weeks, as Hetzner remembers it or as the log recorded it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Metric, Minute, PastLoad, Series, ServerId, ServerInfo};

use crate::fold::comparable;
use crate::forecast::{IDLE_PERCENT, PINNED_PERCENT};
use crate::group::count;
use crate::history::Fine;
use crate::{Group, Member};

const LEAST_TELLING_MINUTES: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    pub from: Minute,
    /// How many servers shared each minute's load.
    pub servers: Vec<u32>,
    /// Each metric summed over them. CPU is in percent of one server.
    pub loads: BTreeMap<Metric, Vec<Option<Amount>>>,
}

impl Past {
    pub fn blank(from: Minute, until: Minute) -> Self {
        Self {
            from,
            servers: vec![0; from.through(until).count()],
            loads: BTreeMap::new(),
        }
    }

    /// A minute has a load only if each of `servers` that existed in it has a reading.
    pub fn of(servers: &[ServerInfo], all: &[Series], from: Minute, until: Minute) -> Self {
        let mut past = Self::blank(from, until);
        let mut by_metric: BTreeMap<&Metric, BTreeMap<Option<ServerId>, &Series>> = BTreeMap::new();
        all.iter().for_each(|series| {
            _ = by_metric
                .entry(&series.metric)
                .or_default()
                .insert(series.server, series)
        });
        for (index, minute) in from.through(until).enumerate() {
            let existing = || servers.iter().filter(|info| info.created < minute.start());
            past.servers[index] = count(existing());
            for (metric, sources) in &by_metric {
                let value = |server| {
                    let series = sources.get(&server)?;
                    *series
                        .values
                        .get(usize::try_from(minute.0 - series.from.0).ok()?)?
                };
                let share = |info: &ServerInfo| {
                    Some(comparable(metric, value(Some(info.id))?, Some(info.cores))?.0)
                };
                let sum = || {
                    existing()
                        .map(share)
                        .sum::<Option<u128>>()
                        .filter(|_| existing().next().is_some())
                };
                let load = if sources.contains_key(&None) {
                    value(None)
                } else {
                    sum().map(|sum| Fine(sum).amount())
                };
                past.set(metric, index, load);
            }
        }
        past
    }

    /// Takes one minute from the group's own readings, where they are complete.
    pub fn take_recorded(&mut self, group: &Group, minute: Minute) {
        let index = usize::try_from(minute.0 - self.from.0)
            .ok()
            .filter(|index| *index < self.servers.len());
        let Some((index, counted)) = index.zip(group.history.counted(minute)) else {
            return;
        };
        let queries = group.settings().queries.keys().cloned().map(Metric::Query);
        for metric in Metric::BUILT_IN.into_iter().chain(queries) {
            if group
                .history
                .figure(&metric, minute)
                .is_some_and(|figure| figure.complete)
            {
                self.servers[index] = count(counted.servers.iter().chain(&counted.warming));
                self.set(
                    &metric,
                    index,
                    group
                        .history
                        .with_warming(&metric, minute)
                        .map(Fine::amount),
                );
            }
        }
    }

    fn set(&mut self, metric: &Metric, index: usize, load: Option<Amount>) {
        if load.is_some() {
            self.loads
                .entry(metric.clone())
                .or_insert_with(|| vec![None; self.servers.len()])[index] = load;
        }
    }

    pub fn load(&self, metric: &Metric, index: usize) -> Option<Amount> {
        *self.loads.get(metric)?.get(index)?
    }

    pub fn per_server(&self, metric: &Metric, index: usize) -> Option<f64> {
        Some(
            self.load(metric, index)?.to_f64()
                / f64::from(*self.servers.get(index).filter(|it| **it > 0)?),
        )
    }

    pub fn is_saturated(&self, index: usize) -> bool {
        self.per_server(&Metric::Cpu, index)
            .is_some_and(|percent| percent >= PINNED_PERCENT as f64)
    }

    pub fn saturated(&self) -> impl Iterator<Item = usize> {
        (0..self.servers.len()).filter(|index| self.is_saturated(*index))
    }

    /// What one server would answer at 100% CPU, by the minutes that were neither idle nor saturated.
    pub fn requests_per_server(&self) -> Option<f64> {
        let minutes = (0..self.servers.len()).filter(|index| !self.is_saturated(*index));
        let pairs = minutes.filter_map(|index| {
            self.per_server(&Metric::Cpu, index)
                .zip(self.per_server(&Metric::Requests, index))
        });
        let telling =
            pairs.filter(|(cpu, requests)| *cpu >= IDLE_PERCENT as f64 && *requests > 0.0);
        let (minutes, cpu, requests) = telling.fold((0, 0.0, 0.0), |sum, it| {
            (sum.0 + 1, sum.1 + it.0, sum.2 + it.1)
        });
        (minutes >= LEAST_TELLING_MINUTES).then(|| 100.0 * requests / cpu)
    }

    /// Without the minutes before the first CPU reading and after the last. `None` if there is none.
    pub fn trimmed(mut self) -> Option<Self> {
        let cpu = self.loads.get(&Metric::Cpu)?;
        let kept = cpu.iter().position(Option::is_some)?..=cpu.iter().rposition(Option::is_some)?;
        self.loads
            .values_mut()
            .for_each(|loads| *loads = loads[kept.clone()].to_vec());
        Some(Self {
            from: self.from + *kept.start() as u32,
            servers: self.servers[kept].to_vec(),
            ..self
        })
    }

    pub fn for_warming(mut self) -> PastLoad {
        let mut series = |metric| self.loads.remove(&metric).unwrap_or_default();
        let (cpu, requests) = (series(Metric::Cpu), series(Metric::Requests));
        PastLoad {
            until: self.from + self.servers.len() as u32 - 1,
            cpu,
            requests,
        }
    }
}

impl Group {
    /// The servers whose history is the group's: those that carry its load now.
    pub fn loaded_servers(&self) -> Vec<ServerInfo> {
        let bears = |member: &&Member| {
            member.is_running() && !member.is_leaving() && !member.is_on_its_way()
        };
        self.members
            .iter()
            .filter(bears)
            .filter_map(|member| member.info.clone())
            .collect()
    }
}
