//! Sites, and how their demand spreads over the servers that can take it.

use std::collections::{BTreeMap, VecDeque};

use super::api::metrics::KEPT_MINUTES;
use super::catalogue::location_named;
use super::server::{Server, ServerSpec, Status, Usage};
use super::{Cloud, Health, Labels, Load, Minute, Period, Site, Targeting, utc};
use crate::cloud::catalogue::FIREWALL;

const LARGE_TYPE: &str = "cx33";
const OWN_SERVER_AGE_SECONDS: i64 = 400 * 86_400;

pub(crate) struct SiteState {
    /// As the scenario gave it. Its load still describes the time before the simulation.
    pub site: Site,
    pub load: Load,
    pub balancer: Option<u64>,
    /// The servers of its own proxy, once that has been given a list.
    pub proxy: Option<Vec<u64>>,
    /// Something all its servers depend on has failed.
    pub down: bool,
    pub overloaded: bool,
    /// Its queue, as places in the record.
    pub waiting: VecDeque<usize>,
}

impl SiteState {
    pub fn labels(&self, server: &Server) -> bool {
        self.is_named_in(&server.labels)
    }

    pub fn is_named_in(&self, labels: &Labels) -> bool {
        ["role", "tidemark-group"]
            .iter()
            .any(|key| labels.get(*key) == Some(&self.site.name))
    }
}

impl Cloud {
    pub(crate) fn open_site(&mut self, site: Site) {
        let index = self.sites.len();
        let long_ago = self.now - OWN_SERVER_AGE_SECONDS;
        self.record.sites.insert(site.name.clone(), Vec::new());
        self.sites.push(SiteState {
            site: site.clone(),
            load: site.load.clone(),
            balancer: None,
            proxy: None,
            down: false,
            overloaded: false,
            waiting: VecDeque::new(),
        });
        if site.load_balancer {
            self.open_balancer(index, long_ago);
        }
        for number in 1..=site.own_servers {
            let name = format!("{}-{number}", site.name);
            let is_large = number + site.large_servers > site.own_servers;
            let id = self.place_own_server(index, &name, long_ago, is_large);
            self.servers
                .entry(id)
                .and_modify(|server| server.founder_of = Some(index));
        }
        // They have been targets all along, so their health is known from the start.
        for balancer in self.balancers.values_mut() {
            balancer
                .members
                .values_mut()
                .for_each(|since| *since = long_ago);
        }
    }

    pub(crate) fn place_own_server(
        &mut self,
        site: usize,
        name: &str,
        created: i64,
        is_large: bool,
    ) -> u64 {
        let SiteState { site, balancer, .. } = &self.sites[site];
        let kind = if is_large {
            LARGE_TYPE
        } else {
            &site.server_type
        };
        let kind = self.catalogue.type_named(kind).unwrap_or(0);
        let architecture = self.catalogue.types[kind].architecture;
        let image = self
            .catalogue
            .images
            .iter()
            .position(|i| i.architecture() == architecture);
        let plan = ServerSpec {
            name: name.into(),
            kind,
            location: location_named(&site.location).unwrap_or(0),
            image: image.unwrap_or(0),
            labels: Labels::from([("role".into(), site.name.clone())]),
            ipv4: site.public_ipv4,
            ipv6: true,
            network: true,
            firewalls: Vec::from_iter((!site.firewall_by_label).then_some(FIREWALL.0)),
            placement_group: None,
        };
        let balancer = balancer.filter(|_| site.targeting != Targeting::LabelSelector);
        let private = site.private_targets;
        let id = self.place_server(plan, created, true);
        if let Some(balancer) = balancer.and_then(|id| self.balancers.get_mut(&id)) {
            balancer.direct.insert(id, private);
            self.sync_targets();
        }
        id
    }

    /// The servers that take the site's traffic at this moment.
    pub(crate) fn serving(&self, state: &SiteState) -> Vec<&Server> {
        let balancer = state.balancer.and_then(|id| self.balancers.get(&id));
        let serves = |server: &&Server| match balancer {
            Some(balancer) => self.passes_checks(balancer, server),
            None => {
                !state.site.load_balancer
                    && state
                        .proxy
                        .as_ref()
                        .map_or(state.labels(server), |it| it.contains(&server.id))
                    && server.app_is_up(self.now)
                    && server.worker.told_to_stop().is_none()
            }
        };
        self.servers
            .values()
            .filter(|_| !state.down)
            .filter(serves)
            .collect()
    }

    /// Every server gets as many requests, so one with more cores is less busy.
    pub(crate) fn usage_at(&self, site: &Site, server: &Server, share: f64) -> Usage {
        let types = &self.catalogue.types;
        let usual = &types[self.catalogue.type_named(&site.server_type).unwrap_or(0)];
        let size = f64::from(types[server.kind].cores) / f64::from(usual.cores);
        let busy = (share / size).min(1.0);
        Usage {
            busy: busy as f32,
            requests_per_second: (busy * size * site.requests_per_server) as f32,
            running: true,
        }
    }

    pub(crate) fn sample_minute(&mut self, time: i64) {
        let mut usage = BTreeMap::<u64, Usage>::new();
        let mut open_for_work = Vec::new();
        for index in 0..self.sites.len() {
            let state = &self.sites[index];
            let demand = state.load.at(utc(time));
            let serving = self.serving(state);
            let share = demand / (serving.len() + usize::from(state.site.ip_targets)).max(1) as f64;
            for server in &serving {
                let added = self.usage_at(&state.site, server, share);
                let total = usage.entry(server.id).or_default();
                total.busy = (total.busy + added.busy).min(1.0);
                total.requests_per_second += added.requests_per_second;
            }
            let balancer = state.balancer.and_then(|id| self.balancers.get(&id));
            let existing = self.servers.values().filter(|server| {
                state.labels(server) || balancer.is_some_and(|b| b.members.contains_key(&server.id))
            });
            let minute = Minute {
                time: utc(time),
                demand,
                serving: serving.len() as u32,
                existing: existing.count() as u32,
            };
            let willing = serving
                .iter()
                .filter(|it| it.worker.told_to_stop().is_none() && !it.worker.exits_early);
            let workers: Vec<u64> = willing.map(|it| it.id).collect();
            if let Some(minutes) = self.record.sites.get_mut(&state.site.name) {
                minutes.push(minute);
            }
            if let Some(jobs) = state.site.jobs {
                self.hand_out_jobs(jobs, &workers, share);
            }
            open_for_work.extend(workers);
            self.sites[index].overloaded = share > 1.0;
        }
        for server in self.servers.values_mut() {
            if server.history.len() > KEPT_MINUTES as usize {
                server.history.pop_front();
            }
            let mut usage = usage.get(&server.id).copied().unwrap_or_default();
            usage.busy = (usage.busy + server.other_work).min(1.0);
            let running = server.status == Status::Running;
            server.history.push_back(Usage { running, ..usage });
            let Some(record) = self.record.servers.get_mut(&server.id) else {
                continue;
            };
            let is_open = open_for_work.contains(&server.id);
            Period::follow(&mut record.open_for_work, is_open, utc(time));
            if running && self.scenario.record_reads {
                let cores = f64::from(self.catalogue.types[server.kind].cores);
                record
                    .cpu_percent
                    .insert(time.div_euclid(60), f64::from(usage.busy) * 100.0 * cores);
            }
        }
    }

    /// What the load balancer says, which is not always where it sends traffic.
    pub(crate) fn reported_health(
        &self,
        balancer: &super::balancer::Balancer,
        server: &Server,
    ) -> Health {
        let state = &self.sites[balancer.site];
        let failing = state.down || (state.overloaded && state.site.overload_fails_health);
        if server.forced_health == Some(Health::Unknown) || !self.was_checked(balancer, server) {
            Health::Unknown
        } else if failing || !self.passes_checks(balancer, server) {
            Health::Unhealthy
        } else {
            Health::Healthy
        }
    }
}
