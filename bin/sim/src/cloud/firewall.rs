//! The project's firewalls: attached by id, or by the label of a site that says so.

use super::catalogue::FIREWALL;
use super::server::{Server, Status};
use super::timeline::Event;
use super::{Cloud, Period, seconds, utc};

/// A firewall shows as `pending` for this long before it is applied.
pub(crate) const APPLY_SECONDS: i64 = 3;
pub(crate) const MOST_ON_A_SERVER: usize = 5;

/// When one firewall is or will be applied to one server, by each of the two ways.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attachment {
    pub by_id: Option<i64>,
    pub by_label: Option<i64>,
}

impl Attachment {
    /// What the server's own record says. An attachment by id takes the selector's place there.
    pub fn status(&self, now: i64) -> Option<&'static str> {
        match self.by_id.or(self.by_label)? - now {
            ..=0 => Some("applied"),
            1..=APPLY_SECONDS => Some("pending"),
            _ => None,
        }
    }

    /// By whichever way is first.
    fn applied(&self) -> Option<i64> {
        self.by_id.into_iter().chain(self.by_label).min()
    }
}

impl Server {
    pub fn firewall(&self, id: u64) -> Attachment {
        self.firewalls.get(&id).copied().unwrap_or_default()
    }

    pub fn has_room_for_firewall(&self, id: u64) -> bool {
        self.firewalls.contains_key(&id) || self.firewalls.len() < MOST_ON_A_SERVER
    }

    pub fn firewalls_by_id(&self) -> Vec<u64> {
        let attached = self.firewalls.iter().filter(|(_, it)| it.by_id.is_some());
        attached.map(|(id, _)| *id).collect()
    }

    pub fn is_public(&self) -> bool {
        self.ipv4 || self.ipv6
    }
}

impl Cloud {
    /// The first is the one that guards the servers in the record.
    pub(crate) fn firewall_ids(&self) -> impl Iterator<Item = u64> + use<> {
        FIREWALL.0..=FIREWALL.0 + u64::from(self.scenario.more_firewalls)
    }

    /// The sites whose `role` label brings the firewalls.
    pub(crate) fn firewall_roles(&self) -> impl Iterator<Item = &String> {
        let sites = self.scenario.sites.iter();
        sites
            .filter(|site| site.firewall_by_label)
            .map(|site| &site.name)
    }

    /// `None` detaches it. A selector that matches the server then has to find it anew.
    pub(crate) fn set_firewall_by_id(&mut self, id: u64, firewall: u64, applied: Option<i64>) {
        if let Some(server) = self.servers.get_mut(&id) {
            if applied.is_some() {
                server.firewalls.entry(firewall).or_default().by_id = applied;
            } else if server.firewall(firewall).by_id.is_some() {
                server.firewalls.remove(&firewall);
            }
        }
        self.sync_firewall(id);
    }

    /// Brings the server and its record up to date. A firewall comes slowly, and goes at once.
    pub(crate) fn sync_firewall(&mut self, id: u64) {
        let role = self.servers.get(&id).and_then(|it| it.labels.get("role"));
        let is_selected = self.firewall_roles().any(|it| Some(it) == role);
        let firewalls = self.firewall_ids();
        let (Some(server), Some(record)) =
            (self.servers.get_mut(&id), self.record.servers.get_mut(&id))
        else {
            return;
        };
        let found_at = self.now + seconds(self.scenario.firewall_lag);
        for firewall in firewalls {
            let mut attachment = server.firewall(firewall);
            let follows =
                is_selected && server.is_public() && server.has_room_for_firewall(firewall);
            attachment.by_label = follows.then(|| attachment.by_label.unwrap_or(found_at));
            match attachment.applied() {
                Some(_) => server.firewalls.insert(firewall, attachment),
                None => server.firewalls.remove(&firewall),
            };
        }
        let first = server.firewall(FIREWALL.0);
        record.firewall_by_id = first.by_id.is_some();

        if let Some(later) = first.applied().filter(|at| *at > self.now) {
            self.timeline.schedule(later, Event::FirewallApplied(id));
        }
        let is_open = server.status == Status::Running
            && server.is_public()
            && first.applied().is_none_or(|at| at > self.now);
        Period::follow(&mut record.unprotected, is_open, utc(self.now));
    }
}
