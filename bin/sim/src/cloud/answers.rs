//! What the cloud's usable answers showed. No autoscaler can know more than this.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use http::{Request, Response};
use serde::Deserialize;

use super::faults::effects::Effects;
use super::server::{Server, Status};
use super::{Cloud, Health};

/// Kept with the reads. Each list is in the order of time.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    pub server_lists: Vec<Shown<BTreeMap<u64, ListedServer>>>,
    /// The health of every load balancer's targets, by server id.
    pub balancer_lists: Vec<Shown<BTreeMap<u64, Health>>>,
    /// Whether `GET /ready` passed, by server id.
    pub probes: BTreeMap<u64, Vec<Shown<bool>>>,
    pub readings: BTreeMap<Source, Vec<Shown<Reading>>>,
}

#[derive(Clone, Debug)]
pub struct Shown<T> {
    pub time: DateTime<Utc>,
    pub value: T,
}

#[derive(Clone, Copy, Debug)]
pub struct ListedServer {
    pub running: bool,
    /// It has the `role` label of a site's own servers.
    pub has_role: bool,
    /// Only the list still has it.
    pub deleted: bool,
}

/// A server by its id, or a site by its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Cpu(u64),
    Memory(u64),
    Requests(String),
    Connections(String),
    Prometheus(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// Minutes since 1970.
    pub minute: i64,
    pub value: f64,
}

#[derive(Deserialize)]
struct MetricsAnswer<'a> {
    #[serde(borrow)]
    metrics: Metrics<'a>,
}

#[derive(Deserialize)]
struct Metrics<'a> {
    step: i64,
    #[serde(borrow)]
    time_series: BTreeMap<&'a str, Series<'a>>,
}

#[derive(Deserialize)]
struct Series<'a> {
    #[serde(borrow)]
    values: Vec<(i64, &'a str)>,
}

impl Cloud {
    pub(crate) fn note_answer(
        &mut self,
        request: &Request<Vec<u8>>,
        response: &Response<Vec<u8>>,
        effects: &Effects,
    ) {
        let (time, query) = (self.now(), request.uri().query().unwrap_or(""));
        let is_whole_list = !query.contains("name=") && !query.contains("label_selector=");
        let segments: Vec<&str> = request.uri().path().split('/').skip(2).collect();
        match segments[..] {
            ["servers"] if is_whole_list => {
                let living = self.servers.values().map(|it| listed(it, false));
                let deleted = self.still_listed(effects).map(|it| listed(it, true));
                let value = living.chain(deleted).collect();
                self.record.answers.server_lists.push(Shown { time, value });
            }
            ["load_balancers"] if is_whole_list => {
                let value = self.health_of_targets();
                let lists = &mut self.record.answers.balancer_lists;
                lists.push(Shown { time, value });
            }
            [_, id, "metrics"] => self.note_metrics(id.parse().unwrap_or(0), response.body()),
            _ => {}
        }
    }

    pub(crate) fn note_probe(&mut self, server: u64, value: bool) {
        if self.scenario.record_reads {
            let time = self.now();
            let probes = self.record.answers.probes.entry(server).or_default();
            probes.push(Shown { time, value });
        }
    }

    pub(crate) fn note_reading(&mut self, source: Source, minute: i64, value: f64) {
        if self.scenario.record_reads {
            let (time, value) = (self.now(), Reading { minute, value });
            let readings = self.record.answers.readings.entry(source).or_default();
            readings.push(Shown { time, value });
        }
    }

    fn health_of_targets(&self) -> BTreeMap<u64, Health> {
        let mut health = BTreeMap::new();
        for balancer in self.balancers.values() {
            let targets = balancer.members.keys();
            for server in targets.filter_map(|id| self.servers.get(id)) {
                health.insert(server.id, self.reported_health(balancer, server));
            }
        }
        health
    }

    /// Reads the body that was sent, so that no fault can be overlooked.
    fn note_metrics(&mut self, id: u64, body: &[u8]) {
        let Ok(MetricsAnswer { metrics }) = serde_json::from_slice(body) else {
            return;
        };
        if metrics.step != 60 {
            return;
        }
        let balancer = self.balancers.get(&id);
        let site = balancer.map(|it| self.sites[it.site].site.name.clone());
        for (name, series) in metrics.time_series {
            let source = match (name, site.clone()) {
                ("cpu", _) => Source::Cpu(id),
                ("requests_per_second", Some(site)) => Source::Requests(site),
                ("open_connections", Some(site)) => Source::Connections(site),
                _ => continue,
            };
            for (time, text) in series.values {
                if let Some(value) = text.parse().ok().filter(|it: &f64| it.is_finite()) {
                    self.note_reading(source.clone(), time.div_euclid(60), value);
                }
            }
        }
    }
}

fn listed(server: &Server, deleted: bool) -> (u64, ListedServer) {
    let listed = ListedServer {
        running: server.status == Status::Running,
        has_role: server.labels.contains_key("role"),
        deleted,
    };
    (server.id, listed)
}
