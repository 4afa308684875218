//! Server metrics and load balancer metrics.

use tidemark_engine::{Group, Member, Project};
use tidemark_events::{Amount, GroupName, Metric, Minute, ServerId, Source, Time};
use tidemark_hetzner::calls::{self, Measured};
use tidemark_hetzner::{Error, Metrics};

use super::Polling;
use super::readings::{Answer, gather, record};
use crate::GroupHandle;
use crate::budget::{Purpose, Wish};

const BYTES_PER_MEGABYTE: f64 = 1e6;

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
        let read = |source, metrics: Vec<Metric>, subjects: Vec<Measured>| {
            let from = |of| metrics.iter().map(|metric| group.read_from(metric, server_of(of), minute, is_first)).min();
            let calls: Vec<_> = subjects.into_iter().filter_map(|of| Some((of, from(of)?))).collect();
            (!calls.is_empty()).then(|| Self { group: group.name().clone(), source, minute, metrics, calls })
        };
        let is_due = is_first || group.server_metrics_due(project, minute);
        let servers =
            group.servers_to_read(minute).filter(|_| is_due).filter_map(Member::id).map(|id| Measured::Server(id.0));
        let of_servers = [Metric::Cpu].into_iter().chain(Some(Metric::Network).filter(|it| group.reads(it)));
        let balancer = group.cloud.balancer.iter().map(|balancer| Measured::LoadBalancer(balancer.id));
        let of_balancer = group
            .counts_requests()
            .then_some(Metric::Requests)
            .into_iter()
            .chain([Metric::Connections, Metric::Bandwidth]);
        let servers = read(Source::Servers, of_servers.collect(), servers.collect());
        servers.into_iter().chain(read(Source::LoadBalancer, of_balancer.collect(), balancer.collect())).collect()
    }

    pub fn wish(&self) -> Wish {
        let purpose = if self.source == Source::Servers { Purpose::ServerMetrics } else { Purpose::BalancerMetrics };
        Wish { group: self.group.clone(), purpose, calls: self.calls.len() as u32 }
    }

    pub async fn run(self, polling: &Polling, handle: &GroupHandle, is_granted: bool) {
        if !is_granted {
            let put_off = |metric: &Metric| Answer {
                metric: metric.clone(),
                server: None,
                values: Err(Error::NoBudget.to_string()),
            };
            return record(handle, self.source, self.minute, self.metrics.iter().map(put_off).collect()).await;
        }
        let types: Vec<&str> = self.metrics.iter().map(|metric| wire_names(metric).0).collect();
        let purpose = self.wish().purpose;
        let call = async |&(of, from): &(Measured, Minute)| {
            let call = calls::metrics(of, &types, from.start().utc(), self.minute.start().utc());
            let answer = polling.budget.call(purpose, call).await.map_err(|error| error.to_string());
            let each = |metric: &Metric| {
                let values =
                    answer.as_ref().map_err(String::clone).and_then(|it| new_values(it, metric, from, self.minute));
                Answer { metric: metric.clone(), server: server_of(of), values }
            };
            self.metrics.iter().map(each).collect()
        };
        gather(polling, handle, self.source, self.minute, self.calls.iter().map(call)).await;
    }
}

pub(crate) fn server_of(measured: Measured) -> Option<ServerId> {
    match measured {
        Measured::Server(id) => Some(ServerId(id)),
        Measured::LoadBalancer(_) => None,
    }
}

/// The type to ask for, the series that add up to the metric, and how many series the type has.
pub(crate) fn wire_names(metric: &Metric) -> (&'static str, &'static [&'static str], u32) {
    match metric {
        Metric::Network => ("network", &["network.0.bandwidth.in", "network.0.bandwidth.out"], 4),
        Metric::Requests => ("requests_per_second", &["requests_per_second"], 1),
        Metric::Connections => ("open_connections", &["open_connections"], 1),
        Metric::Bandwidth => ("bandwidth", &["bandwidth.in", "bandwidth.out"], 2),
        _ => ("cpu", &["cpu"], 1),
    }
}

/// A value for each minute from `from` to `until`. A sum is missing if any of its parts is.
pub(crate) fn values(
    answer: &Metrics,
    metric: &Metric,
    from: Minute,
    until: Minute,
) -> Result<Vec<Option<Amount>>, String> {
    if answer.step != 60.0 {
        return Err(format!("Hetzner answered with a step of {} s instead of 60", answer.step));
    }
    let parts = wire_names(metric).1;
    let units = if matches!(metric, Metric::Network | Metric::Bandwidth) { BYTES_PER_MEGABYTE } else { 1.0 };
    let mut sums = vec![Some(0.0); from.through(until).count()];
    for part in parts {
        let mut values = vec![None; sums.len()];
        for (seconds, value) in answer.points(part) {
            let index = usize::try_from(Time(seconds.round() as i64).minute().0.saturating_sub(from.0));
            if let Some(slot) = index.ok().and_then(|index| values.get_mut(index)) {
                *slot = Some(value).filter(|value| *value >= 0.0);
            }
        }
        sums = sums.into_iter().zip(values).map(|(sum, value)| Some(sum? + value?)).collect();
    }
    Ok(sums.into_iter().map(|sum| Amount::from_f64(sum? / units)).collect())
}

fn new_values(
    answer: &Metrics,
    metric: &Metric,
    from: Minute,
    until: Minute,
) -> Result<(Minute, Vec<Option<Amount>>), String> {
    let values = values(answer, metric, from, until)?;
    let first = values.iter().position(Option::is_some).ok_or("Hetzner's answer has no usable value")?;
    Ok((from + first as u32, values[first..].to_vec()))
}
