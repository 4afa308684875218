//! A load balancer, its targets and their health checks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::catalogue::{NETWORK, balancer_type, location_named, raw};
use super::labels::Selector;
use super::server::Server;
use super::{Attachment, Cloud, Protocol, Targeting, seconds, utc};

pub(crate) const LISTEN_PORT: u16 = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    Unhealthy,
    Unknown,
}

#[derive(Clone)]
pub(crate) struct SelectorTarget {
    pub text: String,
    pub selector: Selector,
    pub private: bool,
}

impl SelectorTarget {
    /// A server without the right kind of address is left out, with no error.
    pub fn selects(&self, server: &Server) -> bool {
        self.selector.matches(&server.selected_labels.1) && server.target_ip(self.private).is_some()
    }
}

pub(crate) struct Balancer {
    pub id: u64,
    pub name: String,
    pub site: usize,
    pub location: usize,
    pub created: i64,
    /// Server ids, and whether the private address is used.
    pub direct: BTreeMap<u64, bool>,
    pub selectors: Vec<SelectorTarget>,
    /// Every targeted server, and since when. `sync_targets` derives it from the two above.
    pub members: BTreeMap<u64, i64>,
    pub wire: Fixed,
}

/// The parts of the API's description that never change.
#[derive(Serialize)]
pub(crate) struct Fixed {
    public_net: Box<RawValue>,
    private_net: Box<RawValue>,
    load_balancer_type: Box<RawValue>,
    services: Box<RawValue>,
    algorithm: Box<RawValue>,
    protection: Box<RawValue>,
    labels: Box<RawValue>,
}

impl Cloud {
    pub(crate) fn open_balancer(&mut self, index: usize, created: i64) -> u64 {
        let id = self.next_id();
        let site = &self.sites[index].site;
        let mut service = json!({
            "protocol": "tcp", "listen_port": LISTEN_PORT, "destination_port": 80,
            "proxyprotocol": false,
            "health_check": {"protocol": "tcp", "port": 80, "interval": 5, "timeout": 3, "retries": 3},
        });
        if site.protocol == Protocol::Http {
            service["protocol"] = json!("http");
            service["http"] = json!({
                "cookie_name": "HCLBSTICKY", "cookie_lifetime": 300, "timeout_idle": 50,
                "sticky_sessions": false, "certificates": [], "redirect_http": false,
            });
            service["health_check"]["protocol"] = json!("http");
            service["health_check"]["http"] = json!({
                "domain": null, "path": "/", "response": "", "status_codes": ["2??"], "tls": false,
            });
        }
        let kind = if self.scenario.terse_lists {
            json!({"max_targets": site.max_targets})
        } else {
            balancer_type(site.max_targets)
        };
        let host = index % 250 + 2;
        let wire = Fixed {
            public_net: raw(&json!({
                "enabled": true,
                "ipv4": {"ip": format!("127.3.0.{host}"), "dns_ptr": null},
                "ipv6": {"ip": format!("2001:db8::{host}"), "dns_ptr": null},
            })),
            private_net: raw(&json!([{"network": NETWORK.0, "ip": format!("127.2.255.{host}")}])),
            load_balancer_type: raw(&kind),
            services: raw(&json!([service])),
            algorithm: raw(&json!({"type": "round_robin"})),
            protection: raw(&json!({"delete": false})),
            labels: raw(&json!({})),
        };
        let text = format!("role={}", site.name);
        let selector = Selector::parse(&text)
            .ok()
            .filter(|_| site.targeting != Targeting::Direct);
        let private = site.private_targets;
        let selector = selector.map(|selector| SelectorTarget {
            text,
            selector,
            private,
        });
        let balancer = Balancer {
            id,
            name: format!("{}-lb", site.name),
            site: index,
            location: location_named(&site.location).unwrap_or(0),
            created,
            direct: BTreeMap::new(),
            selectors: selector.into_iter().collect(),
            members: BTreeMap::new(),
            wire,
        };
        self.balancers.insert(id, balancer);
        self.sites[index].balancer = Some(id);
        id
    }

    pub(crate) fn close_balancer(&mut self, id: u64) {
        if let Some(balancer) = self.balancers.get_mut(&id) {
            balancer.direct.clear();
            balancer.selectors.clear();
            self.sites[balancer.site].balancer = None;
        }
        self.sync_targets();
        self.balancers.remove(&id);
    }

    /// Brings members and the record up to date. Call it after any change to servers or targets.
    pub(crate) fn sync_targets(&mut self) {
        let now = utc(self.now);
        for balancer in self.balancers.values_mut() {
            balancer
                .direct
                .retain(|id, _| self.servers.contains_key(id));
            let selected = self.servers.values().filter(|server| {
                balancer
                    .selectors
                    .iter()
                    .any(|target| target.selects(server))
            });
            let wanted: BTreeSet<u64> = selected
                .map(|server| server.id)
                .chain(balancer.direct.keys().copied())
                .collect();
            let present: BTreeSet<u64> = balancer.members.keys().copied().collect();
            for id in wanted.symmetric_difference(&present) {
                let Some(record) = self.record.servers.get_mut(id) else {
                    continue;
                };
                if balancer.members.remove(id).is_some() {
                    let mut attachments = record.attachments.iter_mut();
                    if let Some(attachment) =
                        attachments.rfind(|attachment| attachment.load_balancer == balancer.id)
                    {
                        attachment.detached = Some(now);
                    }
                } else {
                    balancer.members.insert(*id, self.now);
                    record.attachments.push(Attachment {
                        load_balancer: balancer.id,
                        attached: now,
                        detached: None,
                    });
                }
            }
        }
    }

    fn last_check(&self) -> i64 {
        self.now - seconds(self.scenario.health_check_time)
    }

    pub(crate) fn was_checked(&self, balancer: &Balancer, server: &Server) -> bool {
        balancer
            .members
            .get(&server.id)
            .is_some_and(|since| *since <= self.last_check())
    }

    pub(crate) fn passes_checks(&self, balancer: &Balancer, server: &Server) -> bool {
        self.was_checked(balancer, server) && server.app_is_up(self.last_check())
    }
}
