//! The project's one firewall: attached by id, or by the label of a site that says so.

use super::server::{Server, Status};
use super::timeline::Event;
use super::{Cloud, Period, utc};

/// From being attached, or matched, until it is applied.
pub(crate) const APPLY_SECONDS: i64 = 10;

impl Server {
    /// When the firewall is or will be applied, by whichever way is first.
    pub fn firewall_applied(&self) -> Option<i64> {
        self.firewall_by_id
            .into_iter()
            .chain(self.firewall_by_label)
            .min()
    }

    pub fn is_public(&self) -> bool {
        self.ipv4 || self.ipv6
    }
}

impl Cloud {
    /// The sites whose `role` label brings the firewall.
    pub(crate) fn firewall_roles(&self) -> impl Iterator<Item = &String> {
        let sites = self.scenario.sites.iter();
        sites
            .filter(|site| site.firewall_by_label)
            .map(|site| &site.name)
    }

    /// `None` detaches it.
    pub(crate) fn set_firewall_by_id(&mut self, id: u64, applied: Option<i64>) {
        self.servers
            .entry(id)
            .and_modify(|server| server.firewall_by_id = applied);
        self.sync_firewall(id);
    }

    /// Brings the server and its record up to date. A firewall comes slowly, and goes at once.
    pub(crate) fn sync_firewall(&mut self, id: u64) {
        let role = self.servers.get(&id).and_then(|it| it.labels.get("role"));
        let is_selected = self.firewall_roles().any(|it| Some(it) == role);
        let (Some(server), Some(record)) =
            (self.servers.get_mut(&id), self.record.servers.get_mut(&id))
        else {
            return;
        };
        server.firewall_by_label = match is_selected && server.is_public() {
            true => server.firewall_by_label.or(Some(self.now + APPLY_SECONDS)),
            false => None,
        };
        record.firewall_by_id = server.firewall_by_id.is_some();

        let applied = server.firewall_applied();
        if let Some(later) = applied.filter(|at| *at > self.now) {
            self.timeline.schedule(later, Event::FirewallApplied(id));
        }
        let is_open = server.status == Status::Running
            && server.is_public()
            && applied.is_none_or(|at| at > self.now);
        Period::follow(&mut record.unprotected, is_open, utc(self.now));
    }
}
