//! Reading firewalls, and attaching them to servers by id.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cloud::Cloud;
use crate::cloud::api::actions::Resource;
use crate::cloud::api::answer::{Answer, ApiError, wrapped};
use crate::cloud::api::query::parse_body;
use crate::cloud::catalogue::{FIREWALL, LONG_AGO};
use crate::cloud::faults::effects::Effects;
use crate::cloud::firewall::{APPLY_SECONDS, Attachment};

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
    /// A server is listed by id or under a selector, never both.
    pub(crate) fn firewall(&self, id: u64) -> Value {
        let mut applied_to = resources(self.server_ids(|it| it.firewall(id).by_id.is_some()));
        for role in self.firewall_roles() {
            let matched = self.server_ids(|server| {
                let attachment = server.firewall(id);
                server.labels.get("role") == Some(role)
                    && attachment.by_id.is_none()
                    && attachment.status(self.now).is_some()
            });
            applied_to.push(json!({
                "type": "label_selector",
                "label_selector": {"selector": format!("role={role}")},
                "applied_to_resources": resources(matched),
            }));
        }
        let name = match id - FIREWALL.0 {
            0 => FIREWALL.1.into(),
            number => format!("extra-{number}"),
        };
        json!({
            "id": id,
            "name": name,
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
        if !self.firewall_ids().any(|it| it == id) {
            return Err(ApiError::not_found("firewall"));
        }
        let Change { resources } = parse_body(body)?;
        for ServerResource { server } in &resources {
            let server = self.find_server(server.id)?;
            let Attachment { by_id, by_label } = server.firewall(id);
            let (status, code) = match (attach, by_id, by_label) {
                (true, ..) if !server.is_public() => (422, "private_net_only_server"),
                (true, ..) if !server.has_room_for_firewall(id) => {
                    return Err(ApiError::limit("firewalls_per_server"));
                }
                (true, Some(_), _) => (422, "firewall_already_applied"),
                (false, None, Some(_)) => (422, "firewall_managed_by_label_selector"),
                (false, None, None) => (404, "firewall_resource_not_found"),
                _ => continue,
            };
            return Err(ApiError::new(status, code, code.replace('_', " ")));
        }

        let (command, ends) = match attach {
            true => ("apply_firewall", self.now + APPLY_SECONDS),
            false => ("remove_firewall", self.now + 1),
        };
        let mut actions = Vec::new();
        for ServerResource { server } in resources {
            let action = self.begin(command, Resource::server(server.id), ends, effects);
            if !action.fails {
                self.set_firewall_by_id(server.id, id, attach.then_some(ends));
            }
            actions.push(action.wire(self.now));
        }
        Ok(wrapped(201, "actions", actions))
    }
}
