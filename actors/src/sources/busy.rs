//! Asks servers whether they have work: by a probe, a command or a URL for each, or one query for
//! all.

use std::net::IpAddr;

use futures::{StreamExt, stream};
use http::Method;
use tidemark_engine::Group;
use tidemark_events::{Amount, Busy, BusyReading, GroupName, Probe, ServerInfo};
use tidemark_hetzner::Body;

use super::answer::{LONGEST_NUMBER_KIB, Silence, number_in};
use super::in_the_file::Read;
use super::prometheus::{samples, value_of};
use super::prometheus_answer::Sample;
use crate::{Environment, probe};

const PROBES_AT_ONCE: usize = 64;
const LARGEST_NUMBER: Body = Body::UpToKib(LONGEST_NUMBER_KIB);
/// Room for a thousand servers with a few series each.
const LARGEST_VECTOR: Body = Body::UpToKib(4 << 10);

pub(crate) struct Question {
    group: GroupName,
    busy: Busy,
    /// Each server, with the address that probes use.
    servers: Vec<(ServerInfo, Option<IpAddr>)>,
}

impl Question {
    /// `None` for a group without `busy`.
    pub fn new<'a>(group: &Group, servers: impl Iterator<Item = &'a ServerInfo>) -> Option<Self> {
        Some(Self {
            group: group.name().clone(),
            busy: group.settings().busy.clone()?,
            servers: servers
                .map(|info| (info.clone(), group.setup().address_of(info)))
                .collect(),
        })
    }

    pub async fn ask(&self, environment: &Environment) -> Vec<BusyReading> {
        let answers: Vec<Result<f64, Silence>> = match &self.busy {
            _ if self.servers.is_empty() => Vec::new(),
            Busy::Probe(probe) => {
                let each = self
                    .servers
                    .iter()
                    .map(|(_, address)| by_probe(environment, *address, probe));
                stream::iter(each).buffered(PROBES_AT_ONCE).collect().await
            }
            Busy::InTheFile(_) => {
                let each = self.servers.iter().map(async |(info, address)| {
                    let read = Read {
                        group: &self.group,
                        key: "busy",
                        server: Some((info, *address)),
                        is_quiet: false,
                    };
                    read.number(environment).await
                });
                stream::iter(each).buffered(PROBES_AT_ONCE).collect().await
            }
            Busy::Query {
                prometheus,
                query,
                label,
            } => {
                let all = series(environment, prometheus, query).await;
                let of = |info| by_series(all.as_ref().map_err(String::clone)?, label, info);
                self.servers.iter().map(|(info, _)| of(info)).collect()
            }
        };
        let reading = |((info, _), answer): (&(ServerInfo, _), Result<f64, Silence>)| BusyReading {
            server: info.id,
            jobs: answer.as_ref().ok().map(|jobs| amount(*jobs)),
            absent: answer.as_ref().is_err_and(|it| it.absent),
            cause: answer.err().map(|it| it.cause),
        };
        self.servers.iter().zip(answers).map(reading).collect()
    }
}

pub(crate) async fn series(
    environment: &Environment,
    source: &str,
    query: &str,
) -> Result<Vec<Sample>, String> {
    let all = samples(environment, source, query, LARGEST_VECTOR).await;
    all.map_err(|cause| format!("Prometheus: {cause}"))
}

/// Converts a count of jobs, and never rounds a positive count to zero.
fn amount(jobs: f64) -> Amount {
    let rounded = Amount::from_f64(jobs.min(Amount::LARGEST)).unwrap_or_default();
    rounded.max(Amount((jobs > 0.0).into()))
}

async fn by_probe(
    environment: &Environment,
    address: Option<IpAddr>,
    probe: &Probe,
) -> Result<f64, Silence> {
    let asked = format!("its busy probe, GET {} on port {},", probe.path, probe.port);
    let response = probe::call(environment, Method::GET, address, probe, LARGEST_NUMBER).await;
    let response = response.map_err(|error| {
        Silence::of_a_call(&error).reworded(|why| format!("{asked} failed: {why}"))
    })?;
    if !response.status().is_success() {
        return Err(format!("{asked} answered {}", response.status()).into());
    }
    number_in(response.body()).map_err(|what| format!("{asked} answered {what}").into())
}

/// Sums the server's series. It may have several, such as one for each queue.
fn by_series(all: &[Sample], label: &str, server: &ServerInfo) -> Result<f64, Silence> {
    let is_its = |it: &&Sample| {
        it.labels[label]
            .as_str()
            .is_some_and(|value| names(value, server))
    };
    let mut its = all.iter().filter(is_its).peekable();
    if its.peek().is_none() {
        return Err(Silence {
            cause: format!("the busy query has no series whose {label} is its name or address"),
            absent: true,
        });
    }
    its.map(|it| Ok(value_of(it)?)).sum()
}

/// Whether `value` is the server's address or name. A port or a domain is ignored.
fn names(value: &str, server: &ServerInfo) -> bool {
    let with_port = value.parse::<std::net::SocketAddr>().map(|it| it.ip());
    if let Ok(address) = with_port.or_else(|_| value.trim_matches(['[', ']']).parse()) {
        let mut known = [server.public_ipv4, server.public_ipv6, server.private_ip]
            .into_iter()
            .flatten();
        return known.any(|it| it == address)
            || server.private_ips.iter().any(|it| it.1 == address);
    }
    let host = value.split(':').next().unwrap_or(value);
    let short = host.split('.').next().unwrap_or(host);
    [host, short]
        .iter()
        .any(|it| it.eq_ignore_ascii_case(&server.name))
}
