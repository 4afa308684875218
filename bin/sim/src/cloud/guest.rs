//! What the application on a simulated server answers.

use std::net::Ipv4Addr;

use http::{Request, Response};

use super::api::answer::text;
use super::server::Status;
use super::{Cloud, Reply, Source, seconds, utc};

pub const USUAL_MEMORY_USE: f64 = 0.3;

/// The request's host, if it lies in the ranges that servers get their addresses from.
pub(crate) fn address(request: &Request<Vec<u8>>) -> Option<Ipv4Addr> {
    let address: Ipv4Addr = request.uri().host()?.parse().ok()?;
    matches!(address.octets(), [127, 1 | 2, _, _]).then_some(address)
}

impl Cloud {
    pub(crate) fn ask_server(&mut self, address: Ipv4Addr, request: &Request<Vec<u8>>) -> Reply {
        self.record.counters.server_requests += 1;
        let mut servers = self.servers.values();
        let Some(server) =
            servers.find(|it| [it.public_ip(), it.private_ip()].contains(&Some(address)))
        else {
            return Reply::at_once(None);
        };
        let id = server.id;
        if server.status != Status::Running {
            self.note_probe(id, false);
            return Reply::at_once(None);
        }
        // node_exporter is another program, and outlives the worker.
        if server.refuses_connections(self.now) && request.uri().path() != "/metrics" {
            if request.uri().path() == "/ready" {
                self.note_probe(id, false);
            }
            if request.method() == http::Method::POST
                && let Some(record) = self.record.servers.get_mut(&id)
            {
                record.drain_called.get_or_insert(utc(self.now));
            }
            return Reply::REFUSED;
        }
        Reply::at_once(self.ask_application(id, request))
    }

    fn ask_application(
        &mut self,
        id: u64,
        request: &Request<Vec<u8>>,
    ) -> Option<Response<Vec<u8>>> {
        let server = self.servers.get(&id)?;
        let drained_by = self.now - seconds(self.scenario.drain_time);
        Some(match (request.method().as_str(), request.uri().path()) {
            ("GET", "/ready") if self.ready_status.is_some() => {
                self.note_probe(id, false);
                text(self.ready_status?, "bad request\n")
            }
            ("GET", "/ready") => {
                let site_down = self
                    .sites
                    .iter()
                    .any(|site| site.down && site.labels(server));
                let is_ready = server.app_is_up(self.now) && !site_down;
                self.note_probe(id, is_ready);
                if is_ready {
                    text(200, "ready\n")
                } else {
                    text(503, "not ready\n")
                }
            }
            ("POST", "/drain") => {
                self.drain_worker(id);
                text(202, "draining\n")
            }
            ("GET", "/drain") => match server.worker.draining_since {
                Some(since) if since <= drained_by && !server.has_job(self.now) => {
                    text(200, "drained\n")
                }
                _ => text(503, "not drained\n"),
            },
            ("GET", "/jobs") => match server.worker.answer {
                Some(answer) => text(200, answer),
                None => text(200, format!("{}\n", server.worker.reported_jobs(self.now))),
            },
            ("GET", "/metrics") => {
                let gigabytes = self.catalogue.types[server.kind].memory_gigabytes;
                let total = f64::from(gigabytes) * f64::from(1 << 30);
                let used = server.memory_used.unwrap_or(USUAL_MEMORY_USE);
                self.note_reading(Source::Memory(id), self.now.div_euclid(60), 100.0 * used);
                let available = (total * (1.0 - used)).round();
                let gauge = |name, value: f64| format!("# TYPE {name} gauge\n{name} {value:e}\n");
                let available = gauge("node_memory_MemAvailable_bytes", available);
                text(200, available + &gauge("node_memory_MemTotal_bytes", total))
            }
            _ => text(404, "not found\n"),
        })
    }
}
