//! Reading the firewall, and attaching it to servers by id.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::cloud::api::actions::Resource;
use crate::cloud::api::answer::{Answer, ApiError, wrapped};
use crate::cloud::api::query::parse_body;
use crate::cloud::catalogue::{FIREWALL, LONG_AGO};
use crate::cloud::faults::effects::Effects;
use crate::cloud::firewall::APPLY_SECONDS;

#[derive(Deserialize)]
struct Change {
    #[serde(rename = "apply_to", alias = "remove_from")]
    resources: Vec<ServerResource>,
}

#[derive(Deserialize)]
struct ServerResource {
    server: Id,
}

#[derive(Deserialize)]
struct Id {
    id: u64,
}

fn resources(servers: Vec<u64>) -> Vec<Value> {
    let each = servers.into_iter();
    each.map(|id| json!({"type": "server", "server": {"id": id}}))
        .collect()
}

impl Cloud {
    pub(crate) fn firewall(&self) -> Value {
        let mut applied_to = resources(self.server_ids(|server| server.firewall_by_id.is_some()));
        for role in self.firewall_roles() {
            let matched = self.server_ids(|server| {
                server.labels.get("role") == Some(role)
                    && server.firewall_by_label.is_some_and(|at| at <= self.now)
            });
            applied_to.push(json!({
                "type": "label_selector",
                "label_selector": {"selector": format!("role={role}")},
                "applied_to_resources": resources(matched),
            }));
        }
        json!({
            "id": FIREWALL.0,
            "name": FIREWALL.1,
            "labels": {},
            "created": LONG_AGO,
            "rules": [{
                "direction": "in", "protocol": "tcp", "port": "80", "description": null,
                "source_ips": ["0.0.0.0/0", "::/0"], "destination_ips": [],
            }],
            "applied_to": applied_to,
        })
    }

    pub(crate) fn change_firewall(
        &mut self,
        id: u64,
        attach: bool,
        body: &[u8],
        effects: &Effects,
    ) -> Answer {
        if id != FIREWALL.0 {
            return Err(ApiError::not_found("firewall"));
        }
        let Change { resources } = parse_body(body)?;
        for ServerResource { server } in &resources {
            let server = self.find_server(server.id)?;
            let code = match (attach, server.firewall_by_id, server.firewall_by_label) {
                (true, ..) if !server.is_public() => "private_net_only_server",
                (true, Some(_), _) => "firewall_already_applied",
                (false, None, Some(_)) => "firewall_managed_by_label_selector",
                (false, None, None) => "firewall_already_removed",
                _ => continue,
            };
            return Err(ApiError::new(422, code, code.replace('_', " ")));
        }

        let (command, ends) = match attach {
            true => ("apply_firewall", self.now + APPLY_SECONDS),
            false => ("remove_firewall", self.now + 1),
        };
        let mut actions = Vec::new();
        for ServerResource { server } in resources {
            let action = self.begin(command, Resource::server(server.id), ends, effects);
            if !action.fails {
                self.set_firewall_by_id(server.id, attach.then_some(ends));
            }
            actions.push(action.wire(self.now));
        }
        Ok(wrapped(201, "actions", actions))
    }
}
