//! Primary IPs that the user has made, and that outlast their servers.

use std::net::Ipv4Addr;

use serde::Serialize;
use serde_json::json;

use super::Cloud;
use super::api::answer::{Answer, ApiError};
use super::api::query::Query;
use super::catalogue::{LOCATIONS, LONG_AGO, location, location_named};
use super::labels::Labels;
use super::server::ADDRESSES;

#[derive(Clone, Debug, Serialize)]
pub struct PrimaryIp {
    pub labels: Labels,
    pub location: String,
    pub is_ipv6: bool,
    pub auto_delete: bool,
    pub assignee: Option<u64>,
}

impl PrimaryIp {
    /// A free IPv4 address in fsn1, labelled `pool=NAME`.
    pub fn in_pool(name: &str) -> Self {
        Self {
            labels: Labels::from([("pool".into(), name.into())]),
            location: LOCATIONS[0].into(),
            is_ipv6: false,
            auto_delete: false,
            assignee: None,
        }
    }
}

/// From the far end of the range that servers get their addresses from.
fn address_of(id: u64) -> u16 {
    ADDRESSES - 1 - (id % 10_000) as u16
}

impl Cloud {
    pub fn add_primary_ip(&mut self, address: PrimaryIp) -> u64 {
        let id = self.next_id();
        self.record.primary_ips.insert(id, address);
        id
    }

    /// As another tool would, for a server of its own. `None` frees it.
    pub fn assign_primary_ip(&mut self, id: u64, assignee: Option<u64>) {
        self.record
            .primary_ips
            .entry(id)
            .and_modify(|it| it.assignee = assignee);
    }

    pub(crate) fn list_primary_ips(&self, query: &Query) -> Answer {
        let selector = query.selector()?;
        let listed = self
            .record
            .primary_ips
            .iter()
            .filter(|(_, it)| selector.matches(&it.labels));
        query.page("primary_ips", listed.collect(), |(id, it)| {
            let address = address_of(*id);
            let (kind, ip) = match it.is_ipv6 {
                true => ("ipv6", format!("2001:db8:2:{address:x}::/64")),
                false => ("ipv4", Ipv4Addr::new(127, 1, (address / 250) as u8, (address % 250) as u8 + 1).to_string()),
            };
            json!({
                "id": id, "name": format!("address-{id}"), "type": kind, "ip": ip, "labels": it.labels,
                "location": location(location_named(&it.location).unwrap_or(0)), "created": LONG_AGO,
                "assignee_id": it.assignee, "assignee_type": "server", "auto_delete": it.auto_delete,
                "blocked": false, "dns_ptr": [], "protection": { "delete": false },
            })
        })
    }

    pub(crate) fn check_primary_ip(&self, id: u64, location: usize) -> Result<(), ApiError> {
        let (status, code) = match self.record.primary_ips.get(&id) {
            None => (404, "primary_ip_not_found"),
            Some(it) if it.is_ipv6 => (412, "primary_ip_version_mismatch"),
            Some(it) if it.assignee.is_some() => (422, "primary_ip_assigned"),
            Some(it) if it.location != LOCATIONS[location] => (422, "primary_ip_location_mismatch"),
            Some(_) => return Ok(()),
        };
        Err(ApiError::new(status, code, code.replace('_', " ")))
    }

    pub(crate) fn give_primary_ip(&mut self, id: u64, server: u64) {
        self.assign_primary_ip(id, Some(server));
        self.servers
            .entry(server)
            .and_modify(|it| it.address = address_of(id));
        self.record
            .servers
            .entry(server)
            .and_modify(|it| it.primary_ip = Some(id));
    }

    pub(crate) fn free_primary_ips_of(&mut self, server: u64) {
        self.record.primary_ips.retain(|_, it| {
            let was_its = it.assignee.take_if(|it| *it == server).is_some();
            !(was_its && it.auto_delete)
        });
    }
}
