//! A server's life, from being placed to being removed.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;

use super::catalogue::{LOCATIONS, NETWORK, PLACEMENT_GROUPS};
use super::firewall::{APPLY_SECONDS, Attachment, MOST_ON_A_SERVER};
use super::timeline::Event;
use super::worker::Worker;
use super::{Cloud, Health, Labels, Period, ServerRecord, seconds, utc};

/// Addresses end in 1 to 250, and are used again once they run out.
pub(crate) const ADDRESSES: u16 = 250 * 250;

const LONGEST_LISTING_SECONDS: i64 = 15 * 60;

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    Initializing,
    Starting,
    Running,
    Stopping,
    Rebuilding,
    Off,
}

/// What was ordered. `kind`, `location` and `image` index the catalogue.
#[derive(Clone)]
pub(crate) struct ServerSpec {
    pub name: String,
    pub kind: usize,
    pub location: usize,
    pub image: usize,
    pub labels: Labels,
    pub ipv4: bool,
    pub ipv6: bool,
    pub network: bool,
    /// Those that are attached by id.
    pub firewalls: Vec<u64>,
    pub placement_group: Option<usize>,
}

pub(crate) struct Server {
    pub id: u64,
    pub name: String,
    pub kind: usize,
    pub location: usize,
    pub image: usize,
    pub labels: Labels,
    pub created: i64,
    pub status: Status,
    pub address: u16,
    pub ipv4: bool,
    pub ipv6: bool,
    pub in_network: bool,
    pub placement_group: Option<usize>,
    pub firewalls: BTreeMap<u64, Attachment>,
    /// The labels that load balancers' selectors have caught up with, and which change that was.
    pub selected_labels: (usize, Labels),
    pub protected: bool,
    /// It has a volume and a Floating IP.
    pub has_extras: bool,
    /// When the application comes up, if it ever does.
    pub app_up: Option<i64>,
    /// When the application stops working for good.
    pub app_fails: Option<i64>,
    /// The same, for the release that a hook installed.
    pub release_fails: Option<i64>,
    /// Power actions queue behind each other.
    pub busy_until: i64,
    pub forced_health: Option<Health>,
    pub memory_used: Option<f64>,
    /// The share of its CPU that work other than the site's takes.
    pub other_work: f32,
    pub worker: Worker,
    /// The site whose load it carried before the simulation began.
    pub founder_of: Option<usize>,
    /// One entry a minute, the latest last.
    pub history: VecDeque<Usage>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// From 0 to 1, over all cores.
    pub busy: f32,
    pub requests_per_second: f32,
    pub running: bool,
}

impl Server {
    fn ip(&self, network: u8) -> Ipv4Addr {
        Ipv4Addr::new(
            127,
            network,
            (self.address / 250) as u8,
            (self.address % 250) as u8 + 1,
        )
    }

    pub fn public_ip(&self) -> Option<Ipv4Addr> {
        self.ipv4.then(|| self.ip(1))
    }

    pub fn private_ip(&self) -> Option<Ipv4Addr> {
        self.in_network.then(|| self.ip(2))
    }

    pub fn target_ip(&self, private: bool) -> Option<Ipv4Addr> {
        if private {
            self.private_ip()
        } else {
            self.public_ip()
        }
    }

    pub fn app_is_up(&self, at: i64) -> bool {
        self.app_up.is_some_and(|up| up <= at)
            && self.app_fails.is_none_or(|fails| at < fails)
            && self.release_fails.is_none_or(|fails| at < fails)
            && self.forced_health != Some(Health::Unhealthy)
            && !self.worker.has_exited(at)
    }
}

impl Cloud {
    /// Adds a server that is `initializing`, or, if it is an own one, already serving.
    pub(crate) fn place_server(&mut self, plan: ServerSpec, created: i64, own: bool) -> u64 {
        let id = self.next_id();
        let address = (0..ADDRESSES)
            .map(|offset| (u32::from(self.last_address) + u32::from(offset)) % u32::from(ADDRESSES))
            .map(|address| address as u16)
            .find(|address| {
                self.servers
                    .values()
                    .all(|server| server.address != *address)
            })
            .unwrap_or(0);
        self.last_address = address + 1;
        let (kind, image) = (
            &self.catalogue.types[plan.kind],
            &self.catalogue.images[plan.image],
        );
        let record = ServerRecord {
            id,
            name: plan.name.clone(),
            server_type: kind.name.into(),
            cores: kind.cores,
            location: LOCATIONS[plan.location].into(),
            image_id: image.id,
            image: image.name.unwrap_or(&image.contents.description).into(),
            labels: plan.labels.clone(),
            user_data: None,
            rebuilds: Vec::new(),
            used_disk_started: None,
            ssh_keys: Vec::new(),
            networks: plan.network.then_some(NETWORK.0).into_iter().collect(),
            firewalls: plan.firewalls.clone(),
            placement_group: plan.placement_group.map(|it| PLACEMENT_GROUPS[it].0),
            firewall_by_id: false,
            unprotected: Vec::new(),
            public_ipv4: plan.ipv4,
            public_ipv6: plan.ipv6,
            primary_ip: None,
            label_history: vec![(utc(created), plan.labels.clone())],
            protected: false,
            own,
            created: utc(created),
            attachments: Vec::new(),
            in_proxy: Vec::new(),
            releases: Vec::new(),
            drain_called: None,
            meddled_with: Vec::new(),
            ran: Vec::from_iter(own.then_some(Period {
                from: utc(created),
                until: None,
            })),
            jobs: Vec::new(),
            told_to_stop: Vec::new(),
            open_for_work: Vec::new(),
            shutdown: None,
            deleted: None,
            job_cut_off: None,
            billed_hours: 1,
            price: kind.price,
            cpu_percent: BTreeMap::new(),
            memory_history: Vec::new(),
        };
        let site = self.sites.iter().find(|it| it.is_named_in(&plan.labels));
        let worker = site.map_or_else(Worker::default, |it| Worker::at(&it.site));
        let mut firewalls = BTreeMap::<u64, Attachment>::new();
        for firewall in &plan.firewalls {
            let applied = if own {
                created
            } else {
                created + APPLY_SECONDS
            };
            firewalls.entry(*firewall).or_default().by_id = Some(applied);
        }
        // The sync below takes away those that an own server's labels do not bring.
        for firewall in self.firewall_ids().take(MOST_ON_A_SERVER).filter(|_| own) {
            firewalls.entry(firewall).or_default().by_label = Some(created);
        }
        let server = Server {
            id,
            name: plan.name,
            kind: plan.kind,
            location: plan.location,
            image: plan.image,
            selected_labels: (0, plan.labels.clone()),
            labels: plan.labels,
            created,
            status: if own {
                Status::Running
            } else {
                Status::Initializing
            },
            address,
            ipv4: plan.ipv4,
            ipv6: plan.ipv6,
            in_network: own && plan.network,
            placement_group: plan.placement_group,
            firewalls,
            protected: false,
            has_extras: false,
            app_up: (own && !image.contents.broken).then_some(created),
            busy_until: created,
            forced_health: None,
            app_fails: None,
            release_fails: None,
            memory_used: None,
            other_work: 0.0,
            worker,
            founder_of: None,
            history: VecDeque::new(),
        };
        self.record.servers.insert(id, record);
        self.servers.insert(id, server);
        self.sync_firewall(id);
        self.sync_targets();
        id
    }

    pub(crate) fn set_status(&mut self, id: u64, status: Status) {
        let Some(server) = self
            .servers
            .get_mut(&id)
            .filter(|server| server.status != status)
        else {
            return;
        };
        let image = &self.catalogue.images[server.image].contents;
        server.status = status;
        server.app_up = (status == Status::Running && !image.broken)
            .then(|| self.now + seconds(self.scenario.app_start_time));
        if let Some(up) = server.app_up {
            self.timeline.schedule(up, Event::WorkerFree);
        }
        let life = server.app_up.zip(image.fails_after);
        server.app_fails = life.map(|(up, after)| up + seconds(after));
        if let Some(record) = self.record.servers.get_mut(&id) {
            Period::follow(&mut record.ran, status == Status::Running, utc(self.now));
        }
        self.sync_firewall(id);
    }

    pub(crate) fn set_labels(&mut self, id: u64, labels: Labels) {
        let (Some(server), Some(record)) =
            (self.servers.get_mut(&id), self.record.servers.get_mut(&id))
        else {
            return;
        };
        server.labels.clone_from(&labels);
        record.labels.clone_from(&labels);
        record.label_history.push((utc(self.now), labels.clone()));
        let change = (record.label_history.len(), labels);
        match seconds(self.scenario.selector_lag) {
            0 => self.select_labels(id, change),
            lag => self
                .timeline
                .schedule(self.now + lag, Event::SelectLabels(id, change)),
        }
        self.sync_firewall(id);
    }

    pub(crate) fn select_labels(&mut self, id: u64, change: (usize, Labels)) {
        if let Some(server) = self
            .servers
            .get_mut(&id)
            .filter(|it| it.selected_labels.0 < change.0)
        {
            server.selected_labels = change;
        }
        self.sync_targets();
    }

    pub(crate) fn remove_server(&mut self, id: u64) {
        self.lately_deleted.retain(|(until, _)| self.now < *until);
        let removed = self.servers.remove(&id);
        self.free_primary_ips_of(id);
        self.lately_deleted
            .extend(removed.map(|server| (self.now + LONGEST_LISTING_SECONDS, server)));
        if let Some(record) = self.record.servers.get_mut(&id) {
            record.deleted = Some(utc(self.now));
            Period::follow(&mut record.unprotected, false, utc(self.now));
            Period::follow(&mut record.ran, false, utc(self.now));
            Period::follow(&mut record.open_for_work, false, utc(self.now));
        }
        self.sync_targets();
    }
}
