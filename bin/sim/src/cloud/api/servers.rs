//! Reading, changing, powering and deleting servers.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::cloud::api::actions::Resource;
use crate::cloud::api::answer::{Answer, ApiError, wrapped};
use crate::cloud::api::query::{Query, parse_body};
use crate::cloud::catalogue::{INCLUDED_TRAFFIC, NETWORK};
use crate::cloud::faults::effects::Effects;
use crate::cloud::server::{Server, Status};
use crate::cloud::timeline::Event;
use crate::cloud::{Cloud, Effect, Labels, labels, rfc3339, seconds, utc};

const NONE: [u64; 0] = [];

#[derive(Serialize)]
pub(crate) struct WireServer<'a> {
    id: u64,
    name: &'a str,
    status: &'static str,
    created: String,
    public_net: PublicNet<'a>,
    private_net: Vec<PrivateNet>,
    server_type: &'a RawValue,
    location: &'a RawValue,
    image: &'a RawValue,
    protection: Protection,
    labels: &'a Labels,
    placement_group: Option<Value>,
    #[serde(flatten)]
    details: Option<Details>,
}

/// What a terse list leaves out.
#[derive(Serialize)]
struct Details {
    iso: (),
    rescue_enabled: bool,
    locked: bool,
    backup_window: (),
    outgoing_traffic: (),
    ingoing_traffic: (),
    included_traffic: u64,
    volumes: Vec<u64>,
    load_balancers: Vec<u64>,
    primary_disk_size: u32,
}

#[derive(Serialize)]
struct PublicNet<'a> {
    ipv4: Option<PrimaryIp<Ipv4Addr, &'a str>>,
    ipv6: Option<PrimaryIp<String, [u64; 0]>>,
    floating_ips: Vec<u64>,
    firewalls: Vec<Firewall>,
}

#[derive(Serialize)]
struct PrimaryIp<Address, Pointer> {
    id: u64,
    ip: Address,
    blocked: bool,
    dns_ptr: Pointer,
}

#[derive(Serialize)]
struct Firewall {
    id: u64,
    status: &'static str,
}

#[derive(Serialize)]
struct PrivateNet {
    network: u64,
    ip: Ipv4Addr,
    alias_ips: [u64; 0],
    mac_address: &'static str,
}

#[derive(Serialize)]
struct Protection {
    delete: bool,
    rebuild: bool,
}

#[derive(Deserialize)]
struct Update {
    name: Option<String>,
    labels: Option<Labels>,
}

impl Cloud {
    pub(crate) fn wire_server<'a>(&'a self, server: &'a Server) -> WireServer<'a> {
        let kind = &self.catalogue.types[server.kind];
        let firewalls = server.firewalls.iter().filter_map(|(id, attachment)| {
            let status = attachment.status(self.now)?;
            Some(Firewall { id: *id, status })
        });
        let private_net = server.private_ip().map(|ip| PrivateNet {
            network: NETWORK.0,
            ip,
            alias_ips: NONE,
            mac_address: "86:00:00:00:00:01",
        });
        let image = &self.catalogue.images[server.image];
        let is_terse = self.scenario.terse_lists;
        WireServer {
            id: server.id,
            name: &server.name,
            status: server.status.into(),
            created: rfc3339(server.created),
            public_net: PublicNet {
                ipv4: server.public_ip().map(|ip| PrimaryIp {
                    id: server.id * 10 + 4,
                    ip,
                    blocked: false,
                    dns_ptr: server.name.as_str(),
                }),
                // The only IPv6 loopback address is ::1, so this is from the documentation range.
                ipv6: server.ipv6.then(|| PrimaryIp {
                    id: server.id * 10 + 6,
                    ip: format!("2001:db8:1:{:x}::/64", server.address),
                    blocked: false,
                    dns_ptr: NONE,
                }),
                floating_ips: Vec::from_iter(server.has_extras.then_some(server.id * 10 + 1)),
                firewalls: firewalls.collect(),
            },
            private_net: private_net.into_iter().collect(),
            server_type: if is_terse {
                &kind.terse[server.location]
            } else {
                &kind.wire
            },
            location: self.wire_location(server.location),
            image: if is_terse { &image.terse } else { &image.wire },
            protection: Protection {
                delete: server.protected,
                rebuild: server.protected,
            },
            labels: &server.labels,
            placement_group: server.placement_group.map(|it| self.placement_group(it)),
            details: (!is_terse).then(|| self.details(server)),
        }
    }

    fn details(&self, server: &Server) -> Details {
        let balancers = self
            .balancers
            .values()
            .filter(|lb| lb.members.contains_key(&server.id));
        Details {
            iso: (),
            rescue_enabled: false,
            locked: false,
            backup_window: (),
            outgoing_traffic: (),
            ingoing_traffic: (),
            included_traffic: INCLUDED_TRAFFIC,
            volumes: Vec::from_iter(server.has_extras.then_some(server.id * 10 + 2)),
            load_balancers: balancers.map(|balancer| balancer.id).collect(),
            primary_disk_size: self.catalogue.types[server.kind].disk_gigabytes(),
        }
    }

    pub(crate) fn wire_location(&self, index: usize) -> &RawValue {
        if self.scenario.terse_lists {
            &self.catalogue.terse_locations[index]
        } else {
            &self.catalogue.locations[index]
        }
    }

    pub(crate) fn find_server(&self, id: u64) -> Result<&Server, ApiError> {
        self.servers
            .get(&id)
            .ok_or_else(|| ApiError::not_found("server"))
    }

    pub(crate) fn check_name(&self, name: &str, holder: Option<u64>) -> Result<(), ApiError> {
        if !labels::is_hostname(name) {
            return Err(ApiError::invalid("name", "name must be a valid hostname"));
        }
        if self
            .servers
            .values()
            .any(|server| server.name == name && Some(server.id) != holder)
        {
            return Err(ApiError::new(
                409,
                "uniqueness_error",
                "server name is already used",
            ));
        }
        Ok(())
    }

    /// The deleted servers that a lagging list has.
    pub(crate) fn still_listed(&self, effects: &Effects) -> impl Iterator<Item = &Server> {
        let lags = effects.0.contains(&Effect::DeletedStillListed);
        let gone = self.lately_deleted.iter();
        gone.filter(move |(until, _)| lags && self.now < *until)
            .map(|(_, server)| server)
    }

    pub(crate) fn list_servers(&self, query: &Query, effects: &Effects) -> Answer {
        let selector = query.selector()?;
        let all = self.servers.values().chain(self.still_listed(effects));
        let listed = all.filter(|server| {
            query.admits("name", &server.name)
                && query.admits("status", server.status.into())
                && selector.matches(&server.labels)
        });
        let mut listed: Vec<_> = listed.collect();
        query.sort(&mut listed, |server| {
            (server.id, &server.name, server.created)
        })?;
        query.page("servers", listed, |server| self.wire_server(server))
    }

    pub(crate) fn get_server(&self, id: u64) -> Answer {
        Ok(wrapped(
            200,
            "server",
            self.wire_server(self.find_server(id)?),
        ))
    }

    pub(crate) fn update_server(&mut self, id: u64, body: &[u8]) -> Answer {
        self.find_server(id)?;
        let update: Update = parse_body(body)?;
        update.labels.iter().try_for_each(labels::validate)?;
        if let Some(name) = update.name {
            self.check_name(&name, Some(id))?;
            self.servers
                .entry(id)
                .and_modify(|server| server.name.clone_from(&name));
            self.record
                .servers
                .entry(id)
                .and_modify(|record| record.name = name);
        }
        if let Some(labels) = update.labels {
            self.set_labels(id, labels);
        }
        self.get_server(id)
    }

    pub(crate) fn delete_server_call(&mut self, id: u64, effects: &Effects) -> Answer {
        if self.find_server(id)?.protected {
            return Err(ApiError::new(
                423,
                "protected",
                "server is delete protected",
            ));
        }
        let action = self.begin("delete_server", Resource::server(id), self.now + 2, effects);
        if !action.fails {
            self.cut_off_job(id);
            self.remove_server(id);
        }
        Ok(wrapped(200, "action", action.wire(self.now)))
    }

    pub(crate) fn power_server(&mut self, id: u64, verb: &str, effects: &Effects) -> Answer {
        let server = self.find_server(id)?;
        let is_used = server.status == Status::Off && !server.worker.jobs.is_empty();
        let from = server.busy_until.max(self.now);
        let boot = if server.status == Status::Off {
            seconds(self.scenario.boot_time)
        } else {
            1
        };
        // A shutdown is only a signal: its action ends well before the server is off.
        let (command, action_takes, takes, outcome) = match verb {
            "shutdown" => ("shutdown_server", 1, 13, Status::Off),
            "poweroff" => ("stop_server", 2, 2, Status::Off),
            _ => ("start_server", boot, boot, Status::Running),
        };
        let action = self.begin(command, Resource::server(id), from + action_takes, effects);
        if !action.fails {
            self.cut_off_job(id);
            self.timeline.schedule(from, Event::Transition(id, outcome));
            self.timeline
                .schedule(from + takes, Event::Status(id, outcome));
            self.servers
                .entry(id)
                .and_modify(|server| server.busy_until = from + takes);
        }
        match self.record.servers.get_mut(&id) {
            Some(record) if outcome == Status::Off => {
                _ = record.shutdown.get_or_insert(utc(self.now))
            }
            Some(record) if is_used => record.used_disk_started = Some(utc(self.now)),
            _ => {}
        }
        Ok(wrapped(201, "action", action.wire(self.now)))
    }
}
