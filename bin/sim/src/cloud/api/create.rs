//! `POST /servers`: checking an order, then setting the boot in motion.

use serde::Deserialize;
use serde_json::json;

use crate::cloud::api::actions::Resource;
use crate::cloud::api::answer::{Answer, ApiError, document};
use crate::cloud::api::query::parse_body;
use crate::cloud::catalogue::{LOCATIONS, NETWORK, PLACEMENT_GROUPS, SSH_KEY};
use crate::cloud::faults::effects::Effects;
use crate::cloud::firewall::MOST_ON_A_SERVER;
use crate::cloud::server::{ADDRESSES, ServerSpec, Status};
use crate::cloud::timeline::Event;
use crate::cloud::{Cloud, Effect, Labels, Stock, labels, seconds};

#[derive(Deserialize)]
struct Order {
    name: String,
    server_type: Reference,
    image: Reference,
    location: Option<Reference>,
    start_after_create: Option<bool>,
    ssh_keys: Option<Vec<Reference>>,
    networks: Option<Vec<u64>>,
    firewalls: Option<Vec<FirewallReference>>,
    placement_group: Option<u64>,
    volumes: Option<Vec<u64>>,
    user_data: Option<String>,
    labels: Option<Labels>,
    public_net: Option<PublicNet>,
}

#[derive(Deserialize)]
struct FirewallReference {
    firewall: u64,
}

#[derive(Deserialize)]
struct PublicNet {
    enable_ipv4: Option<bool>,
    enable_ipv6: Option<bool>,
    ipv4: Option<u64>,
}

/// An id or a name. Ids arrive both as numbers and as strings.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Reference {
    Number(u64),
    Text(String),
}

impl Reference {
    pub fn is(&self, id: u64, name: Option<&str>) -> bool {
        match self {
            Self::Number(number) => *number == id,
            Self::Text(text) => Some(text.as_str()) == name || text.parse() == Ok(id),
        }
    }
}

impl Cloud {
    pub(crate) fn create_server(&mut self, body: &[u8], effects: &Effects) -> Answer {
        let order: Order = parse_body(body)?;
        let plan = self.resolve(&order)?;
        let primary_ip = order.public_net.as_ref().and_then(|it| it.ipv4);
        if let Some(address) = primary_ip {
            self.check_primary_ip(address, plan.location)?;
        }
        self.check_room(&plan)?;
        let (network, now) = (plan.network, self.now);
        let is_doomed = self.failing_location == Some(plan.location);
        let effects = &effects.with(is_doomed.then(|| Effect::FailAction("start_server".into())));
        let id = self.place_server(plan, now, false);
        if let Some(address) = primary_ip {
            self.give_primary_ip(address, id);
        }
        let has_key = order.ssh_keys.is_some_and(|keys| !keys.is_empty());
        if let Some(record) = self.record.servers.get_mut(&id) {
            record.user_data = order.user_data;
            record.ssh_keys.extend(has_key.then_some(SSH_KEY.0));
        }

        let booted = now + seconds(self.scenario.boot_time);
        let made = booted.min(now + 4);
        let action = self.begin("create_server", Resource::server(id), made, effects);
        let mut next_actions = Vec::new();
        let mut starts = false;
        if order.start_after_create.unwrap_or(true) {
            let start = self.begin("start_server", Resource::server(id), booted, effects);
            starts = !action.fails && !start.fails;
            next_actions.push(start.wire(now));
        }
        if starts {
            self.timeline
                .schedule(made, Event::Status(id, Status::Starting));
            self.schedule_start(id, booted);
        } else {
            self.timeline.schedule(made, Event::Status(id, Status::Off));
        }
        let busy_until = if starts { booted } else { made };
        self.servers
            .entry(id)
            .and_modify(|server| server.busy_until = busy_until);
        if network {
            let joined = effects
                .network_attach_time()
                .map_or(made + 4, |time| now + seconds(time));
            let attach = self.begin("attach_to_network", Resource::server(id), joined, effects);
            if !attach.fails {
                self.timeline.schedule(joined, Event::JoinNetwork(id));
            }
            next_actions.push(attach.wire(now));
        }
        let answer = json!({
            "server": self.wire_server(self.find_server(id)?),
            "action": action.wire(now),
            "next_actions": next_actions,
            "root_password": (!has_key).then(|| format!("simulated-root-password-{id}")),
        });
        Ok(document(201, &answer))
    }

    /// Of a new disk.
    pub(super) fn schedule_start(&mut self, id: u64, booted: i64) {
        self.timeline
            .schedule(booted, Event::Status(id, Status::Running));
        if let (Some(after), Some(server)) = (self.early_exit, self.servers.get_mut(&id)) {
            server.worker.exits_early = true;
            self.timeline
                .schedule(booted + seconds(after), Event::Status(id, Status::Off));
        }
    }

    fn resolve(&self, order: &Order) -> Result<ServerSpec, ApiError> {
        let labels = order.labels.clone().unwrap_or_default();
        labels::validate(&labels)?;
        if order
            .user_data
            .as_ref()
            .is_some_and(|data| data.len() > 32 * 1024)
        {
            return Err(ApiError::invalid(
                "user_data",
                "user data is longer than 32 KiB",
            ));
        }
        self.check_name(&order.name, None)?;

        let types = &self.catalogue.types;
        let kind = types
            .iter()
            .position(|kind| order.server_type.is(kind.id, Some(kind.name)));
        let kind = kind.ok_or_else(|| ApiError::not_found("server type"))?;
        let image = self.catalogue.images.iter().position(|image| {
            order.image.is(image.id, image.name) && image.architecture() == types[kind].architecture
        });
        let image = image
            .ok_or_else(|| ApiError::invalid("image", "no such image for this architecture"))?;
        if self.catalogue.images[image].contents.disk_gigabytes > Some(types[kind].disk_gigabytes())
        {
            return Err(ApiError::invalid(
                "image",
                "image disk is bigger than server type disk",
            ));
        }
        let location = match &order.location {
            Some(wanted) => (0..LOCATIONS.len())
                .find(|index| wanted.is(*index as u64 + 1, Some(LOCATIONS[*index])))
                .ok_or_else(|| ApiError::not_found("location"))?,
            None => types[kind]
                .stock
                .iter()
                .position(|s| *s == Stock::Available)
                .unwrap_or(0),
        };

        let networks = order.networks.as_deref().unwrap_or_default();
        let firewalls = order.firewalls.as_deref().unwrap_or_default();
        let placement_group = PLACEMENT_GROUPS
            .iter()
            .position(|it| Some(it.0) == order.placement_group);
        let unknown = [
            (
                "SSH key",
                order
                    .ssh_keys
                    .iter()
                    .flatten()
                    .any(|k| !k.is(SSH_KEY.0, Some(SSH_KEY.1))),
            ),
            ("network", networks.iter().any(|id| *id != NETWORK.0)),
            (
                "firewall",
                firewalls
                    .iter()
                    .any(|entry| !self.firewall_ids().any(|id| id == entry.firewall)),
            ),
            (
                "placement group",
                order.placement_group.is_some() && placement_group.is_none(),
            ),
            (
                "volume",
                order.volumes.as_ref().is_some_and(|ids| !ids.is_empty()),
            ),
        ];
        if let Some((what, _)) = unknown.iter().find(|(_, unknown)| *unknown) {
            return Err(ApiError::not_found(what));
        }
        let ipv4 = order
            .public_net
            .as_ref()
            .and_then(|net| net.enable_ipv4)
            .unwrap_or(true);
        let ipv6 = order
            .public_net
            .as_ref()
            .and_then(|net| net.enable_ipv6)
            .unwrap_or(true);
        if !ipv4 && !ipv6 && networks.is_empty() && order.start_after_create != Some(false) {
            return Err(ApiError::invalid(
                "public_net",
                "server needs at least one network",
            ));
        }
        if !ipv4 && !ipv6 && !firewalls.is_empty() {
            let message = "a firewall needs a public interface";
            return Err(ApiError::new(422, "private_net_only_server", message));
        }
        if firewalls.len() > MOST_ON_A_SERVER {
            return Err(ApiError::limit("firewalls_per_server_limit"));
        }
        Ok(ServerSpec {
            name: order.name.clone(),
            kind,
            location,
            image,
            labels,
            ipv4,
            ipv6,
            network: !networks.is_empty(),
            firewalls: firewalls.iter().map(|entry| entry.firewall).collect(),
            placement_group,
        })
    }

    fn check_room(&self, plan: &ServerSpec) -> Result<(), ApiError> {
        let stock = self.catalogue.types[plan.kind].stock[plan.location];
        if stock == Stock::Retired {
            return Err(ApiError::invalid(
                "location",
                "unsupported location for server type",
            ));
        }
        if self.servers.len() >= self.scenario.server_quota.unwrap_or(ADDRESSES.into()) {
            return Err(ApiError::limit("server_limit"));
        }
        let count = |ipv4, ipv6| usize::from(ipv4) + usize::from(ipv6);
        let held: usize = self
            .servers
            .values()
            .map(|server| count(server.ipv4, server.ipv6))
            .sum();
        let wanted = count(plan.ipv4, plan.ipv6);
        if wanted > 0
            && self
                .scenario
                .primary_ip_quota
                .is_some_and(|quota| held + wanted > quota)
        {
            return Err(ApiError::limit("primary_ip_limit"));
        }
        let placed = self
            .servers
            .values()
            .filter(|server| server.placement_group == plan.placement_group)
            .count();
        if plan.placement_group.is_some() && placed >= self.scenario.placement_group_limit {
            let message = "placement group already contains the maximum number of servers";
            return Err(ApiError::new(
                422,
                "placement_group_member_limit_reached",
                message,
            ));
        }
        if !matches!(stock, Stock::Available | Stock::AvailableUnlisted) {
            return Err(ApiError::new(
                412,
                "resource_unavailable",
                "server type is out of stock",
            ));
        }
        Ok(())
    }
}
