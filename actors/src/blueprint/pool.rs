//! The user's pool of Primary IPs. Tidemark only reads it.

use tidemark_events::Problem;
use tidemark_hetzner::wire::PrimaryIp;
use tidemark_hetzner::{Listing, calls};

use crate::convert::plain;

pub(crate) struct Pool<'a> {
    pub selector: &'a str,
    pub addresses: Vec<PrimaryIp>,
}

impl Pool<'_> {
    pub fn listing(selector: &str) -> Listing<PrimaryIp> {
        calls::primary_ips().with("label_selector", selector)
    }

    fn ipv4(&self) -> impl Iterator<Item = &PrimaryIp> {
        self.addresses.iter().filter(|it| it.kind == "ipv4")
    }

    fn usable_in(&self, location: &str) -> impl Iterator<Item = &PrimaryIp> {
        self.ipv4_in(location).filter(|it| !it.auto_delete)
    }

    fn ipv4_in(&self, location: &str) -> impl Iterator<Item = &PrimaryIp> {
        let is_there =
            move |it: &&PrimaryIp| it.location.as_ref().is_some_and(|it| it.name == location);
        self.ipv4().filter(is_there)
    }

    pub fn free_in(&self, location: &str) -> Vec<u64> {
        let free = self
            .usable_in(location)
            .filter(|it| it.assignee_id.is_none());
        free.map(|it| it.id).collect()
    }

    pub fn auto_deleted(&self) -> Vec<String> {
        self.ipv4()
            .filter(|it| it.auto_delete)
            .map(|it| plain(&it.ip))
            .collect()
    }

    /// Why no server in `location` could ever get an address from the pool.
    pub fn problem_in(&self, location: &str) -> Option<Problem> {
        let lack = if self.usable_in(location).next().is_some() {
            return None;
        } else if self.addresses.is_empty() {
            "is empty".into()
        } else if self.ipv4().next().is_none() {
            "holds only IPv6 addresses".into()
        } else if self.ipv4_in(location).next().is_none() {
            format!("has its IPv4 addresses in other locations than {location}")
        } else {
            format!(
                "has only addresses with auto_delete in {location}, which would go with their servers"
            )
        };
        let message = format!(
            "the pool {:?} {lack}; create Primary IPv4s in {location} with that label, and with auto_delete off",
            self.selector
        );
        Some(Problem::new("template.primary_ips", message))
    }
}
