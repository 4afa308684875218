//! What the application on a simulated server answers.

use std::net::Ipv4Addr;

use http::{Request, Response};

use super::api::answer::text;
use super::server::Status;
use super::{Cloud, Source, seconds, utc};

pub const USUAL_MEMORY_USE: f64 = 0.3;

/// The request's host, if it lies in the ranges that servers get their addresses from.
pub(crate) fn address(request: &Request<Vec<u8>>) -> Option<Ipv4Addr> {
    let address: Ipv4Addr = request.uri().host()?.parse().ok()?;
    matches!(address.octets(), [127, 1 | 2, _, _]).then_some(address)
}

impl Cloud {
    pub(crate) fn ask_server(
        &mut self,
        address: Ipv4Addr,
        request: &Request<Vec<u8>>,
    ) -> Option<Response<Vec<u8>>> {
        self.record.counters.server_requests += 1;
        let mut servers = self.servers.values_mut();
        let server =
            servers.find(|it| [it.public_ip(), it.private_ip()].contains(&Some(address)))?;
        let id = server.id;
        if server.status != Status::Running {
            self.note_probe(id, false);
            return None;
        }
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
                server.draining_since.get_or_insert(self.now);
                if let Some(record) = self.record.servers.get_mut(&server.id) {
                    record.drain_called.get_or_insert(utc(self.now));
                }
                text(202, "draining\n")
            }
            ("GET", "/drain") => match server.draining_since {
                Some(since) if since <= drained_by && !server.has_job(self.now) => {
                    text(200, "drained\n")
                }
                _ => text(503, "not drained\n"),
            },
            ("GET", "/jobs") => match server.jobs_answer {
                Some(answer) => text(200, answer),
                None => text(200, format!("{}\n", u8::from(server.has_job(self.now)))),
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
