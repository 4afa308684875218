//! What other people do to a project. Controls act at [`Cloud::now`], so advance first.

use std::time::Duration;

use super::catalogue::{Image, location_named};
use super::server::{Server, ServerSpec, Status};
use super::{Cloud, Health, Labels, Load, Pool, ReadOnly, Snapshot, Stock};
use crate::cloud::catalogue::FIREWALL;

const BAD_RELEASE_FAILS_AFTER_SECONDS: i64 = 5 * 60;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the simulated cloud has no {kind} `{name}`")]
pub struct NoSuch {
    pub kind: &'static str,
    pub name: String,
}

fn found<T>(value: Option<T>, kind: &'static str, name: &str) -> Result<T, NoSuch> {
    value.ok_or_else(|| NoSuch {
        kind,
        name: name.into(),
    })
}

impl Cloud {
    pub(super) fn site_index(&self, name: &str) -> Result<usize, NoSuch> {
        found(
            self.sites.iter().position(|state| state.site.name == name),
            "site",
            name,
        )
    }

    pub(super) fn server_mut(&mut self, name: &str) -> Result<&mut Server, NoSuch> {
        found(
            self.servers.values_mut().find(|server| server.name == name),
            "server",
            name,
        )
    }

    fn require_free(&self, name: &str) -> Result<(), NoSuch> {
        found(self.check_name(name, None).ok(), "free server name", name)
    }

    /// Takes effect with the next minute's sample. The past stays as it was.
    pub fn set_load(&mut self, site: &str, load: Load) -> Result<(), NoSuch> {
        let index = self.site_index(site)?;
        self.sites[index].load = load;
        Ok(())
    }

    /// From 0 to 1.
    pub fn set_memory_use(&mut self, server: &str, fraction: f64) -> Result<(), NoSuch> {
        let (now, used) = (self.now(), fraction.clamp(0.0, 1.0));
        let server = self.server_mut(server)?;
        server.memory_used = Some(used);
        let id = server.id;
        if let Some(record) = self.record.servers.get_mut(&id) {
            record.memory_history.push((now, used));
        }
        Ok(())
    }

    /// Work of its own, such as a backup, takes this share of the server's CPU: from 0 to 1.
    pub fn set_other_work(&mut self, server: &str, fraction: f64) -> Result<(), NoSuch> {
        self.server_mut(server)?.other_work = fraction.clamp(0.0, 1.0) as f32;
        Ok(())
    }

    /// `Healthy` hands the verdict back to the health check. An `Unknown` server still serves.
    pub fn set_health(&mut self, server: &str, health: Health) -> Result<(), NoSuch> {
        self.server_mut(server)?.forced_health = Some(health).filter(|h| *h != Health::Healthy);
        Ok(())
    }

    /// Covers servers that are created later, too.
    pub fn set_site_healthy(&mut self, site: &str, healthy: bool) -> Result<(), NoSuch> {
        let index = self.site_index(site)?;
        self.sites[index].down = !healthy;
        Ok(())
    }

    pub fn power_off(&mut self, server: &str) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        self.set_status(id, Status::Off);
        Ok(())
    }

    pub fn delete_server(&mut self, server: &str) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        self.remove_server(id);
        Ok(())
    }

    pub fn protect(&mut self, server: &str, protected: bool) -> Result<(), NoSuch> {
        let server = self.server_mut(server)?;
        server.protected = protected;
        let id = server.id;
        if let Some(record) = self.record.servers.get_mut(&id) {
            record.protected = protected;
        }
        Ok(())
    }

    /// Replaces all of the server's labels.
    pub fn relabel(&mut self, server: &str, labels: Labels) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        self.set_labels(id, labels);
        self.note_meddling(id);
        Ok(())
    }

    /// As Terraform does with an attachment by id that it does not know.
    pub fn detach_firewall(&mut self, server: &str) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        self.set_firewall_by_id(id, FIREWALL.0, None);
        Ok(())
    }

    /// Makes a running copy with the same labels. It counts as an own server.
    pub fn copy_server(&mut self, server: &str, name: &str) -> Result<u64, NoSuch> {
        self.require_free(name)?;
        let original = self.server_mut(server)?;
        let plan = ServerSpec {
            name: name.into(),
            kind: original.kind,
            location: original.location,
            image: original.image,
            labels: original.labels.clone(),
            ipv4: original.ipv4,
            ipv6: original.ipv6,
            network: original.in_network,
            firewalls: original.firewalls_by_id(),
            placement_group: None,
        };
        Ok(self.place_server(plan, self.now, true))
    }

    /// Adds a running server, labelled and targeted like the site's other own ones.
    pub fn add_own_server(&mut self, site: &str, name: &str) -> Result<u64, NoSuch> {
        self.require_free(name)?;
        let index = self.site_index(site)?;
        Ok(self.place_own_server(index, name, self.now, false))
    }

    /// Removes a direct target. A label selector keeps what it matches.
    pub fn remove_target(&mut self, site: &str, server: &str) -> Result<(), NoSuch> {
        let id = self.server_mut(server)?.id;
        let balancer = self
            .load_balancer_id(site)
            .and_then(|id| self.balancers.get_mut(&id));
        found(
            balancer.and_then(|balancer| balancer.direct.remove(&id)),
            "direct target",
            server,
        )?;
        self.note_meddling(id);
        self.sync_targets();
        Ok(())
    }

    /// Builds it anew under the same name, with only the site's own servers as targets.
    pub fn replace_load_balancer(&mut self, site: &str) -> Result<u64, NoSuch> {
        let index = self.site_index(site)?;
        if let Some(old) = self.sites[index].balancer {
            self.close_balancer(old);
        }
        let id = self.open_balancer(index, self.now);
        let settings = &self.sites[index].site;
        if settings.targeting != super::Targeting::LabelSelector {
            let own = self.living_servers().into_iter().filter(|server| {
                server.own && server.labels.get("role").is_some_and(|role| role == site)
            });
            let direct = own
                .map(|server| (server.id, settings.private_targets))
                .collect();
            self.balancers
                .entry(id)
                .and_modify(|balancer| balancer.direct = direct);
        }
        self.sync_targets();
        Ok(id)
    }

    pub fn publish_snapshot(&mut self, snapshot: Snapshot) -> u64 {
        let id = self.next_id();
        self.catalogue
            .images
            .push(Image::new(id, None, self.now, snapshot));
        id
    }

    pub fn set_stock(&mut self, kind: &str, location: &str, stock: Stock) -> Result<(), NoSuch> {
        let kind = found(self.catalogue.type_named(kind), "server type", kind)?;
        let location = found(location_named(location), "location", location)?;
        self.catalogue.types[kind].stock[location] = stock;
        self.catalogue.types[kind].render();
        Ok(())
    }

    /// For servers that are created from now on.
    pub fn set_monthly_price(&mut self, kind: &str, monthly: f64) -> Result<(), NoSuch> {
        let kind = found(self.catalogue.type_named(kind), "server type", kind)?;
        self.catalogue.types[kind].price = super::Price::of_month(monthly);
        self.catalogue.types[kind].render();
        self.catalogue.pricing.take();
        Ok(())
    }

    /// As a `deploy` hook would. The application of a release whose name begins with `bad` fails after 5 minutes.
    pub fn install_release(&mut self, server: &str, release: &str) -> Result<(), NoSuch> {
        let now = self.now();
        let server = self.server_mut(server)?;
        server.release_fails = release
            .starts_with("bad")
            .then_some(now.timestamp() + BAD_RELEASE_FAILS_AFTER_SECONDS);
        let id = server.id;
        self.record
            .servers
            .entry(id)
            .and_modify(|it| it.releases.push((now, release.into())));
        Ok(())
    }

    /// Gives it a volume and a Floating IP.
    pub fn add_extras(&mut self, server: &str) -> Result<(), NoSuch> {
        self.server_mut(server)?.has_extras = true;
        Ok(())
    }

    pub fn set_boot_time(&mut self, time: Duration) {
        self.scenario.boot_time = time;
    }

    pub fn set_server_quota(&mut self, quota: Option<usize>) {
        self.scenario.server_quota = quota;
    }

    /// A rival takes every request above `level`, until it is called off with `None`.
    pub fn hold_pool(&mut self, pool: Pool, level: Option<u32>) {
        self.budgets.at(pool, self.now).held_at = level;
    }

    pub fn spend(&mut self, pool: Pool, requests: u32) {
        self.budgets.at(pool, self.now).spend(requests);
    }

    pub fn set_rate_limit(&mut self, pool: Pool, per_hour: u32) {
        self.budgets.at(pool, self.now).per_hour = per_hour;
    }

    pub fn set_token(&mut self, token: Option<&str>) {
        self.scenario.token = token.map(Into::into);
    }

    pub fn set_read_only(&mut self, read_only: Option<ReadOnly>) {
        self.scenario.read_only = read_only;
    }
}
