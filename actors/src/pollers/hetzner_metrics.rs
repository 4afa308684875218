//! Server metrics and load balancer metrics.

use futures::future::OptionFuture;
use tidemark_engine::load::polling;
use tidemark_engine::{Group, Member, Project};
use tidemark_events::{Amount, GroupName, Metric, Minute, Source};
use tidemark_hetzner::calls::{self, Measured};
use tidemark_hetzner::{Error, Metrics};

use super::Polling;
use super::readings::{Answer, gather, record};
use crate::GroupHandle;
use crate::budget::{PlannedRead, Purpose};
use crate::series::{server_of, values, wire_names};

/// The calls for one source of one group.
pub(super) struct Read {
    group: GroupName,
    source: Source,
    minute: Minute,
    metrics: Vec<Metric>,
    calls: Vec<(Measured, Minute)>,
}

impl Read {
    pub fn plan(group: &Group, project: &Project, minute: Minute, is_first: bool) -> Vec<Self> {
        if group.settings().queue.is_some() {
            return Vec::new();
        }
        let read = |source, metrics: Vec<Metric>, subjects: Vec<Measured>| {
            let from = |of| {
                metrics
                    .iter()
                    .map(|metric| {
                        polling::read_from(
                            group.setup(),
                            &group.load,
                            metric,
                            server_of(of),
                            minute,
                            is_first,
                        )
                    })
                    .min()
            };
            let calls: Vec<_> = subjects
                .into_iter()
                .filter_map(|of| Some((of, from(of)?)))
                .collect();
            (!calls.is_empty()).then(|| Self {
                group: group.name().clone(),
                source,
                minute,
                metrics,
                calls,
            })
        };
        let is_due = |source| {
            is_first
                || group
                    .metrics(project)
                    .current_poll(source, minute)
                    .is_none()
        };
        let servers = polling::servers_to_read(&group.servers, &group.load, minute)
            .filter(|_| is_due(Source::Servers))
            .filter_map(Member::id)
            .map(|id| Measured::Server(id.0));
        let of_servers = [Metric::Cpu]
            .into_iter()
            .chain(Some(Metric::Network).filter(|it| group.setup().reads(it)));
        let balancer = group
            .setup()
            .balancer
            .iter()
            .filter(|_| is_due(Source::LoadBalancer))
            .map(|balancer| Measured::LoadBalancer(balancer.id));
        let of_balancer = group
            .setup()
            .counts_requests()
            .then_some(Metric::Requests)
            .into_iter()
            .chain([Metric::Connections, Metric::Bandwidth]);
        let servers = read(Source::Servers, of_servers.collect(), servers.collect());
        servers
            .into_iter()
            .chain(read(
                Source::LoadBalancer,
                of_balancer.collect(),
                balancer.collect(),
            ))
            .collect()
    }

    pub fn planned(&self) -> PlannedRead {
        let purpose = if self.source == Source::Servers {
            Purpose::ServerMetrics
        } else {
            Purpose::BalancerMetrics
        };
        PlannedRead {
            group: self.group.clone(),
            purpose,
            calls: self.calls.len() as u32,
        }
    }

    pub async fn run(self, polling: &Polling, handle: &GroupHandle, is_granted: bool) {
        if !is_granted {
            let put_off = |metric: &Metric| Answer {
                metric: metric.clone(),
                server: None,
                values: Err(Error::NoBudget.to_string()),
            };
            return record(
                handle,
                self.source,
                self.minute,
                self.metrics.iter().map(put_off).collect(),
            )
            .await;
        }
        let types: Vec<&str> = self
            .metrics
            .iter()
            .map(|metric| wire_names(metric).0)
            .collect();
        let purpose = self.planned().purpose;
        let call = async |&(of, from): &(Measured, Minute)| {
            let _turn =
                OptionFuture::from(server_of(of).map(|_| polling.server_reads.acquire())).await;
            let call = calls::metrics(of, &types, from.start().utc(), self.minute.start().utc());
            let answer = polling
                .budget
                .call(purpose, call)
                .await
                .map_err(|error| error.to_string());
            let each = |metric: &Metric| {
                let values = answer
                    .as_ref()
                    .map_err(String::clone)
                    .and_then(|it| new_values(it, metric, from, self.minute));
                Answer {
                    metric: metric.clone(),
                    server: server_of(of),
                    values,
                }
            };
            self.metrics.iter().map(each).collect()
        };
        gather(
            polling,
            handle,
            self.source,
            self.minute,
            self.calls.iter().map(call),
        )
        .await;
    }
}

fn new_values(
    answer: &Metrics,
    metric: &Metric,
    from: Minute,
    until: Minute,
) -> Result<(Minute, Vec<Option<Amount>>), String> {
    let values = values(answer, metric, from, until)?;
    let first = values
        .iter()
        .position(Option::is_some)
        .ok_or("Hetzner's answer has no usable value")?;
    Ok((from + first as u32, values[first..].to_vec()))
}
