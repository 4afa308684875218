//! Reading load balancers, and adding and removing their targets.

use crate::cloud::Effect;
use crate::cloud::catalogue::network_zone;
use crate::cloud::timeline::Event;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::cloud::api::actions::Resource;
use crate::cloud::api::answer::{Answer, ApiError, wrapped};
use crate::cloud::api::query::{Query, parse_body};
use crate::cloud::balancer::{Balancer, Fixed, LISTEN_PORT, SelectorTarget};
use crate::cloud::catalogue::INCLUDED_TRAFFIC;
use crate::cloud::faults::effects::Effects;
use crate::cloud::labels::Selector;
use crate::cloud::server::{Server, Status};
use crate::cloud::{Cloud, Health, Labels, Protocol, rfc3339};

#[derive(Serialize)]
struct WireBalancer<'a> {
    id: u64,
    name: &'a str,
    created: String,
    location: &'a RawValue,
    #[serde(flatten)]
    fixed: &'a Fixed,
    targets: Vec<WireTarget<'a>>,
    outgoing_traffic: (),
    ingoing_traffic: (),
    included_traffic: u64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum WireTarget<'a> {
    Server {
        server: TargetServer,
        use_private_ip: bool,
        health_status: [Check; 1],
    },
    LabelSelector {
        label_selector: Text<&'a str>,
        use_private_ip: bool,
        targets: Vec<Self>,
    },
    Ip {
        ip: IpTarget,
        health_status: [Check; 1],
    },
}

#[derive(Serialize)]
struct IpTarget {
    ip: Ipv4Addr,
}

#[derive(Serialize, Deserialize)]
struct TargetServer {
    id: u64,
    ip: Option<Ipv4Addr>,
}

#[derive(Serialize, Deserialize)]
struct Text<T> {
    selector: T,
}

#[derive(Serialize)]
struct Check {
    listen_port: u16,
    status: Health,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    http_status_code: Option<u16>,
}

#[derive(Deserialize)]
struct TargetRequest {
    #[serde(flatten)]
    target: Target,
    use_private_ip: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Target {
    Server { server: TargetServer },
    LabelSelector { label_selector: Text<String> },
}

const PUT_BACK_SECONDS: i64 = 30;

impl Cloud {
    fn wire_target(&self, balancer: &Balancer, server: &Server, private: bool) -> WireTarget<'_> {
        let status = self.reported_health(balancer, server);
        let answers = self.sites[balancer.site].site.protocol == Protocol::Http
            && server.status == Status::Running;
        let (detail, http_status_code) = match status {
            Health::Unhealthy if answers => (Some("unexpected_http_status"), Some(503)),
            Health::Unhealthy => (Some("layer4_no_connection"), None),
            _ => (None, None),
        };
        WireTarget::Server {
            server: TargetServer {
                id: server.id,
                ip: server.target_ip(private),
            },
            use_private_ip: private,
            health_status: [Check {
                listen_port: LISTEN_PORT,
                status,
                detail,
                http_status_code,
            }],
        }
    }

    fn wire_balancer<'a>(&'a self, balancer: &'a Balancer) -> WireBalancer<'a> {
        let direct = balancer.direct.iter().filter_map(|(id, private)| {
            Some(self.wire_target(balancer, self.servers.get(id)?, *private))
        });
        let selected = balancer.selectors.iter().map(|target| {
            let servers = self
                .servers
                .values()
                .filter(|server| target.selects(server));
            WireTarget::LabelSelector {
                label_selector: Text {
                    selector: target.text.as_str(),
                },
                use_private_ip: target.private,
                targets: servers
                    .map(|s| self.wire_target(balancer, s, target.private))
                    .collect(),
            }
        });
        let dedicated =
            (1..=self.sites[balancer.site].site.ip_targets).map(|number| WireTarget::Ip {
                ip: IpTarget {
                    ip: Ipv4Addr::new(127, 4, 0, number),
                },
                health_status: [Check {
                    listen_port: LISTEN_PORT,
                    status: Health::Healthy,
                    detail: None,
                    http_status_code: None,
                }],
            });
        WireBalancer {
            id: balancer.id,
            name: &balancer.name,
            created: rfc3339(balancer.created),
            location: self.wire_location(balancer.location),
            fixed: &balancer.wire,
            targets: direct.chain(selected).chain(dedicated).collect(),
            outgoing_traffic: (),
            ingoing_traffic: (),
            included_traffic: INCLUDED_TRAFFIC,
        }
    }

    pub(crate) fn find_balancer(&self, id: u64) -> Result<&Balancer, ApiError> {
        self.balancers
            .get(&id)
            .ok_or_else(|| ApiError::not_found("load balancer"))
    }

    pub(crate) fn list_balancers(&self, query: &Query) -> Answer {
        let selected = query.selector()?.matches(&Labels::new());
        let all = self.balancers.values();
        let mut listed: Vec<_> = all
            .filter(|b| selected && query.admits("name", &b.name))
            .collect();
        query.sort(&mut listed, |balancer| {
            (balancer.id, &balancer.name, balancer.created)
        })?;
        query.page("load_balancers", listed, |balancer| {
            self.wire_balancer(balancer)
        })
    }

    pub(crate) fn get_balancer(&self, id: u64) -> Answer {
        Ok(wrapped(
            200,
            "load_balancer",
            self.wire_balancer(self.find_balancer(id)?),
        ))
    }

    pub(crate) fn add_target_call(&mut self, id: u64, body: &[u8], effects: &Effects) -> Answer {
        let balancer = self.find_balancer(id)?;
        let request: TargetRequest = parse_body(body)?;
        let private = request.use_private_ip.unwrap_or(false);
        if has_target(balancer, &request.target) {
            return Err(ApiError::new(
                422,
                "target_already_defined",
                "target is already defined",
            ));
        }
        match request.target {
            Target::Server { server } => {
                self.check_target(balancer, server.id, private)?;
                self.change_targets(id, "add_target", effects, |balancer| {
                    balancer.direct.insert(server.id, private);
                })
            }
            Target::LabelSelector {
                label_selector: Text { selector: text },
            } => {
                let selector = Selector::parse(&text)?;
                self.change_targets(id, "add_target", effects, |balancer| {
                    balancer.selectors.push(SelectorTarget {
                        text,
                        selector,
                        private,
                    });
                })
            }
        }
    }

    fn check_target(&self, balancer: &Balancer, id: u64, private: bool) -> Result<(), ApiError> {
        let server = self.servers.get(&id);
        let server = server.ok_or_else(|| ApiError::invalid("server", "server not found"))?;
        if network_zone(server.location) != network_zone(balancer.location) {
            return Err(ApiError::invalid(
                "server",
                "server is in another network zone",
            ));
        }
        if server.target_ip(private).is_none() {
            let (code, message) = if private {
                (
                    "resolve_cloud_private_targets_error",
                    "server is not attached to the network",
                )
            } else {
                (
                    "resolve_cloud_public_targets_error",
                    "server has no public IPv4 address",
                )
            };
            return Err(ApiError::new(422, code, message));
        }
        let full = balancer.members.len() >= self.sites[balancer.site].site.max_targets;
        if full && !balancer.members.contains_key(&id) {
            return Err(ApiError::limit("load_balancer_target_limit"));
        }
        Ok(())
    }

    pub(crate) fn remove_target_call(&mut self, id: u64, body: &[u8], effects: &Effects) -> Answer {
        let balancer = self.find_balancer(id)?;
        let TargetRequest { target, .. } = parse_body(body)?;
        if !has_target(balancer, &target) {
            return Err(ApiError::new(
                422,
                "load_balancer_target_not_found",
                "target not found",
            ));
        }
        if let Target::Server { server } = &target
            && effects.0.contains(&Effect::TargetPutBack)
        {
            let private = balancer.direct.get(&server.id) == Some(&true);
            self.timeline.schedule(
                self.now + PUT_BACK_SECONDS,
                Event::PutBack {
                    balancer: id,
                    server: server.id,
                    private,
                },
            );
        }
        self.change_targets(id, "remove_target", effects, |balancer| match target {
            Target::Server { server } => balancer.direct.retain(|id, _| *id != server.id),
            Target::LabelSelector { label_selector } => {
                balancer
                    .selectors
                    .retain(|target| target.text != label_selector.selector);
            }
        })
    }

    fn change_targets(
        &mut self,
        id: u64,
        command: &'static str,
        effects: &Effects,
        change: impl FnOnce(&mut Balancer),
    ) -> Answer {
        let action = self.begin(command, Resource::balancer(id), self.now + 1, effects);
        if !action.fails {
            self.balancers.entry(id).and_modify(change);
            self.sync_targets();
        }
        Ok(wrapped(201, "action", action.wire(self.now)))
    }
}

fn has_target(balancer: &Balancer, target: &Target) -> bool {
    match target {
        Target::Server { server } => balancer.direct.contains_key(&server.id),
        Target::LabelSelector { label_selector } => balancer
            .selectors
            .iter()
            .any(|target| target.text == label_selector.selector),
    }
}
