//! Weeks of metrics from Hetzner. They have the lowest priority, and use only spare budget.

mod archive;
mod warming;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tidemark_engine::Group;
use tidemark_engine::count;
use tidemark_engine::load::figure::Fine;
use tidemark_events::{Amount, PastLoad, ServerId, ServerInfo};
use tidemark_events::{Metric, Minute, Series};
use tidemark_hetzner::Error;
use tidemark_hetzner::calls::{self, MOST_SAMPLES, Measured};

use crate::budget::{Budget, Purpose};
use crate::series::{server_of, values, wire_names};
pub(crate) use archive::advance;
pub use archive::{Fetched, Step, kept_history};
pub(crate) use warming::warm;

const CALLS_AT_ONCE: usize = 4;

/// One server or load balancer, and its metrics as far as they have been read, without a gap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    series: Vec<Series>,
    /// The first minute that has not been asked for.
    next: Minute,
    minutes_per_call: u32,
}

impl Source {
    /// Each source of the group, starting at `from` or at its creation.
    fn all(group: &Group, from: Minute) -> Vec<(Measured, Self)> {
        let blank = |of, metrics: &[Metric], from| {
            let wanted = metrics.iter().filter(|it| match it {
                Metric::Requests => group.setup().counts_requests(),
                Metric::Network | Metric::Bandwidth => group.setup().reads(it),
                _ => true,
            });
            let series = wanted.map(|it| Series {
                metric: it.clone(),
                server: server_of(of),
                from,
                values: Vec::new(),
            });
            (
                of,
                Self {
                    series: series.collect(),
                    next: from,
                    minutes_per_call: MOST_SAMPLES,
                },
            )
        };
        let servers = group.loaded_servers().into_iter().map(|info| {
            blank(
                Measured::Server(info.id.0),
                &[Metric::Cpu, Metric::Network],
                from.max(info.created.minute()),
            )
        });
        let of_balancer = [Metric::Requests, Metric::Connections, Metric::Bandwidth];
        let balancer = group
            .setup()
            .balancer
            .iter()
            .map(|it| blank(Measured::LoadBalancer(it.id), &of_balancer, from));
        servers.chain(balancer).collect()
    }

    /// Reads on toward `until`. What arrived before an error is kept.
    async fn extend(
        &mut self,
        budget: &Budget,
        of: Measured,
        until: Minute,
        most_calls: usize,
    ) -> Result<(), Error> {
        let types: Vec<&str> = self
            .series
            .iter()
            .map(|it| wire_names(&it.metric).0)
            .collect();
        let (length, types) = (self.minutes_per_call, &types);
        let starts = self
            .next
            .through(until)
            .step_by(length as usize)
            .take(most_calls);
        let read = |from: Minute| async move {
            let last = until.min(from + (length - 1));
            (
                from,
                last,
                budget
                    .call(
                        Purpose::History,
                        calls::metrics(of, types, from.start().utc(), last.start().utc()),
                    )
                    .await,
            )
        };
        let mut answers = stream::iter(starts).map(read).buffered(CALLS_AT_ONCE);
        while let Some((from, last, answer)) = answers.next().await {
            let answer = answer?;
            let read: Result<Vec<_>, _> = self
                .series
                .iter()
                .map(|it| values(&answer, &it.metric, from, last))
                .collect();
            let shared = MOST_SAMPLES
                / self
                    .series
                    .iter()
                    .map(|it| wire_names(&it.metric).2)
                    .sum::<u32>()
                    .max(1);
            match read {
                Ok(read) => self
                    .series
                    .iter_mut()
                    .zip(read)
                    .for_each(|(series, more)| series.values.extend(more)),
                // Retries with shorter reads, as Hetzner's limit may count all series' samples
                // together.
                Err(_) if shared < length => {
                    self.minutes_per_call = shared;
                    break;
                }
                Err(why) => return Err(Error::Malformed(why)),
            }
            self.next = last + 1;
        }
        Ok(())
    }
}

pub(crate) async fn read(
    budget: &Budget,
    group: &Group,
    from: Minute,
    until: Minute,
) -> Result<Vec<Series>, Error> {
    let mut series = Vec::new();
    for (of, mut source) in Source::all(group, from) {
        while source.next <= until {
            source.extend(budget, of, until, usize::MAX).await?;
        }
        series.extend(source.series);
    }
    Ok(series)
}

/// A minute has a load only if each of `servers` that existed in it has a reading.
pub(crate) fn past_load(
    servers: &[ServerInfo],
    all: &[Series],
    from: Minute,
    until: Minute,
) -> PastLoad {
    let mut by_metric: BTreeMap<&Metric, BySource<'_>> = BTreeMap::new();
    for series in all {
        by_metric
            .entry(&series.metric)
            .or_default()
            .insert(series.server, series);
    }
    let mut past = PastLoad::blank(from, until);
    for (index, minute) in from.through(until).enumerate() {
        let existing: Vec<_> = servers
            .iter()
            .filter(|info| info.created < minute.start())
            .collect();
        past.servers[index] = count(existing.iter());
        for (metric, sources) in &by_metric {
            if let Some(load) = load_in(minute, sources, &existing) {
                past.set(metric, index, load);
            }
        }
    }
    past
}

/// One metric's series, by server. The key `None` is the load balancer.
type BySource<'a> = BTreeMap<Option<ServerId>, &'a Series>;

fn load_in(minute: Minute, sources: &BySource<'_>, servers: &[&ServerInfo]) -> Option<Amount> {
    let value = |series: &Series| {
        *series
            .values
            .get(usize::try_from(minute.0 - series.from.0).ok()?)?
    };
    if let Some(total) = sources.get(&None) {
        return value(total);
    }
    let mut sum = None;
    for info in servers {
        let series = sources.get(&Some(info.id))?;
        *sum.get_or_insert(0) += Fine::of_reading(&series.metric, value(series)?, info.cores)?.0;
    }
    Some(Fine(sum?).amount())
}
