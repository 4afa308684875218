//! From Hetzner's wire types to the engine's.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};

use tidemark_engine::{Listed, ListedBalancer, ListedTarget};
use tidemark_events::{
    Balancer, Health, ListedType, Money, Owner, Power, Price, ServerId, ServerInfo, Target, Tariff,
};
use tidemark_hetzner::wire;

/// Strips control characters from Hetzner's text, which ends up on terminals and in messages, and
/// cuts it to 255 characters.
pub(crate) fn plain(text: &str) -> String {
    text.chars()
        .filter(|letter| !letter.is_control())
        .take(255)
        .collect()
}

pub(crate) fn info(server: &wire::Server) -> ServerInfo {
    let location = server
        .location
        .as_ref()
        .map_or("", |location| &location.name);
    let net = &server.public_net;
    ServerInfo {
        id: ServerId(server.id),
        name: plain(&server.name).as_str().into(),
        created: server.created.into(),
        power: match server.status.as_str() {
            "running" => Power::Running,
            "initializing" | "starting" | "rebuilding" => Power::Starting,
            "off" | "stopping" | "deleting" => Power::Off,
            _ => Power::Unknown,
        },
        cores: server.server_type.cores as u32,
        server_type: plain(&server.server_type.name),
        location: plain(location),
        image: server.image.as_ref().map(|image| image.id),
        public_ipv4: net
            .ipv4
            .as_ref()
            .and_then(|it| it.ip.as_ref()?.parse().ok()),
        public_ipv6: net
            .ipv6
            .as_ref()
            .and_then(|it| first_address(it.ip.as_ref()?)),
        private_ip: server
            .private_net
            .iter()
            .find_map(|it| it.ip.as_ref()?.parse().ok()),
        protected: server.protection.delete,
        firewalls_applied: net
            .firewalls
            .iter()
            .all(|firewall| firewall.status.as_deref() != Some("pending")),
        price: server
            .server_type
            .prices
            .iter()
            .find(|it| it.location == location)
            .and_then(price),
        owner: Owner::read(&server.labels),
        private_ips: private_ips(server),
        labels: server.labels.clone(),
        firewalls: Some(sorted(net.firewalls.iter().filter_map(|it| it.id))),
    }
}

fn private_ips(server: &wire::Server) -> Vec<(u64, IpAddr)> {
    if server.private_net.len() < 2 {
        return Vec::new();
    }
    let networks = server.private_net.iter();
    networks
        .filter_map(|it| Some((it.network?, it.ip.as_ref()?.parse().ok()?)))
        .collect()
}

/// A server gets a whole /64, and Hetzner's images listen on its first address.
fn first_address(network: &str) -> Option<IpAddr> {
    let base: Ipv6Addr = network.split('/').next()?.parse().ok()?;
    Some(Ipv6Addr::from(u128::from(base) | 1).into())
}

pub(crate) fn price(listed: &wire::LocalPrice) -> Option<Price> {
    let net = |price: &Option<wire::NetPrice>| Money::parse(&price.as_ref()?.net);
    Some(Price {
        hourly: net(&listed.price_hourly)?,
        monthly: net(&listed.price_monthly)?,
    })
}

pub(crate) fn tariff(pricing: &wire::Pricing) -> Tariff {
    let ipv4 = pricing
        .primary_ips
        .iter()
        .filter(|it| it.kind == "ipv4")
        .flat_map(|it| &it.prices);
    let in_location = |it: &wire::LocalPrice| Some((it.location.clone(), price(it)?));
    let listed = |it: &wire::TypePrices| ListedType {
        id: it.id,
        name: plain(&it.name),
        prices: it.prices.iter().filter_map(in_location).collect(),
    };
    Tariff {
        currency: plain(&pricing.currency),
        ipv4: ipv4.filter_map(in_location).collect(),
        server_types: pricing.server_types.iter().map(listed).collect(),
    }
}

/// Sorts and deduplicates ids, so that a different order does not look like a change.
pub(crate) fn sorted(ids: impl IntoIterator<Item = u64>) -> Vec<u64> {
    BTreeSet::from_iter(ids).into_iter().collect()
}

pub(crate) fn listed(server: wire::Server) -> (ServerId, Listed) {
    let listed = Listed {
        info: info(&server),
        is_in_a_placement_group: server.placement_group.is_some(),
        networks: sorted(server.private_net.iter().filter_map(|it| it.network)),
    };
    (listed.info.id, listed)
}

pub(crate) fn balancer(wire: &wire::LoadBalancer) -> ListedBalancer {
    let mut targets: BTreeMap<ServerId, ListedTarget> = BTreeMap::new();
    let (mut other_targets, mut healthy_other_targets) = (0, 0);
    for entry in &wire.targets {
        let (members, target) = match entry.label_selector {
            Some(_) => (entry.targets.as_slice(), Target::Selected),
            None => (std::slice::from_ref(entry), Target::Direct),
        };
        for member in members {
            let Some(server) = &member.server else {
                other_targets += 1;
                healthy_other_targets += u32::from(health(wire, member) == Health::Healthy);
                continue;
            };
            let found = ListedTarget {
                health: health(wire, member),
                target,
                private: member.use_private_ip || entry.use_private_ip,
                detail: health_detail(member),
            };
            targets
                .entry(ServerId(server.id))
                .and_modify(|earlier| *earlier = combined(earlier, &found))
                .or_insert(found);
        }
    }
    let balancer = Balancer {
        id: wire.id,
        name: plain(&wire.name),
        counts_requests: wire
            .services
            .iter()
            .any(|service| matches!(service.protocol.as_str(), "http" | "https")),
        private_targets: !targets.is_empty() && targets.values().all(|target| target.private),
        max_targets: wire
            .load_balancer_type
            .as_ref()
            .and_then(|kind| kind.max_targets),
        other_targets,
        healthy_other_targets,
        network_zone: wire
            .location
            .as_ref()
            .and_then(|it| it.network_zone.as_deref())
            .map(plain),
        selectors: wire.targets.iter().filter_map(selector).collect(),
        private_selectors: wire
            .targets
            .iter()
            .filter(|it| it.use_private_ip)
            .filter_map(selector)
            .collect(),
        networks: wire
            .private_net
            .iter()
            .filter_map(|it| it.network)
            .collect(),
    };
    ListedBalancer { balancer, targets }
}

/// The target's selector. It is not shortened, because it is matched against labels.
fn selector(target: &wire::Target) -> Option<String> {
    let text = &target.label_selector.as_ref()?.selector;
    Some(text.replace(char::is_control, " "))
}

/// Merges two entries for the same server, so that it counts once.
fn combined(one: &ListedTarget, other: &ListedTarget) -> ListedTarget {
    let health = match (one.health, other.health) {
        (Health::Unknown, health) | (health, Health::Unknown) => health,
        (Health::Healthy, Health::Healthy) => Health::Healthy,
        _ => Health::Unhealthy,
    };
    let target = if one.target == Target::Selected {
        one.target
    } else {
        other.target
    };
    ListedTarget {
        health,
        target,
        private: one.private,
        detail: one.detail.clone().or_else(|| other.detail.clone()),
    }
}

/// Healthy means healthy on every service.
fn health(balancer: &wire::LoadBalancer, target: &wire::Target) -> Health {
    let statuses = || target.health_status.iter().map(|it| it.status.as_deref());
    if statuses().any(|status| status == Some("unhealthy")) {
        Health::Unhealthy
    } else if statuses().count() >= balancer.services.len().max(1)
        && statuses().all(|status| status == Some("healthy"))
    {
        Health::Healthy
    } else {
        Health::Unknown
    }
}

fn health_detail(target: &wire::Target) -> Option<String> {
    let failing = target
        .health_status
        .iter()
        .find(|it| it.status.as_deref() == Some("unhealthy"))?;
    let mut text = "the load balancer's health check fails".to_owned();
    if let Some(port) = failing.listen_port {
        text += &format!(" for port {port}");
    }
    if let Some(detail) = &failing.detail {
        text += &format!(" with {}", plain(detail));
    }
    if let Some(status) = failing.http_status_code {
        text += &format!(" {status}");
    }
    Some(text)
}
