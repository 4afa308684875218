//! What the cloud saw, for judging an autoscaler from the outside.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Answers, Cloud, Health, Labels, Pool, USUAL_MEMORY_USE};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Record {
    /// Every job that was put on a site's queue.
    pub queued: Vec<QueuedJob>,
    /// Each true total that a queue answered. Kept with the reads.
    #[serde(skip)]
    pub queue_answers: Vec<(DateTime<Utc>, usize)>,
    pub calls: Vec<Call>,
    #[serde(skip)]
    pub answers: Answers,
    pub counters: Counters,
    /// How many calls met each kind of effect, and each injected error.
    pub faults_met: BTreeMap<String, u64>,
    /// Every server that ever existed, by id.
    pub servers: BTreeMap<u64, ServerRecord>,
    /// Those of the user's that still exist, by id.
    pub primary_ips: BTreeMap<u64, super::PrimaryIp>,
    /// Every minute since the simulation began, by site name.
    pub sites: BTreeMap<String, Vec<Minute>>,
}

/// One request to the API.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub time: DateTime<Utc>,
    pub method: String,
    pub path: String,
    pub query: String,
    /// Writes only.
    pub body: Option<String>,
    /// `None` when the connection was dropped.
    pub status: Option<u16>,
    pub pool: Pool,
    /// What a timely answer said was left in that pool.
    pub remaining: Option<u32>,
    /// The answer was a success, in time, and not spoilt.
    pub usable: bool,
    /// A timely answer had a `Date`.
    pub dated: bool,
    /// How long after their minute the metrics that it asked for were published.
    pub late_minutes: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counters {
    pub reads: u64,
    pub writes: u64,
    pub general_pool: u64,
    pub actions_pool: u64,
    pub rate_limited: u64,
    /// Calls that were dropped, or answered with 400 and above.
    pub failed: u64,
    /// Calls that an injected fault applied to.
    pub faulted: u64,
    /// Requests to the servers themselves, which no other counter includes.
    pub server_requests: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct QueuedJob {
    pub arrived: DateTime<Utc>,
    pub seconds: i64,
    pub began: Option<DateTime<Utc>>,
    pub server: Option<u64>,
}

/// With the name that the server had then.
#[derive(Clone, Debug, Serialize)]
pub struct Rebuild {
    pub was_off: bool,
    pub at: DateTime<Utc>,
    pub name: String,
    pub user_data: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ServerRecord {
    pub id: u64,
    pub name: String,
    pub server_type: String,
    pub cores: u32,
    pub location: String,
    pub image_id: u64,
    /// The name, or a snapshot's description.
    pub image: String,
    pub labels: Labels,
    /// Its labels at first, and after each change.
    pub label_history: Vec<(DateTime<Utc>, Labels)>,
    pub public_ipv4: bool,
    pub public_ipv6: bool,
    /// The user's Primary IP that it was created with.
    pub primary_ip: Option<u64>,
    pub user_data: Option<String>,
    pub rebuilds: Vec<Rebuild>,
    /// When it was switched on through the API, with a disk that had had a job.
    pub used_disk_started: Option<DateTime<Utc>>,
    pub ssh_keys: Vec<u64>,
    pub networks: Vec<u64>,
    /// Those that it was created with.
    pub firewalls: Vec<u64>,
    /// The firewall is attached by id now.
    pub firewall_by_id: bool,
    /// When it ran with a public address and no firewall applied.
    pub unprotected: Vec<Period>,
    pub placement_group: Option<u64>,
    /// Against deletion.
    pub protected: bool,
    /// Made by the scenario or a control, not through the API.
    pub own: bool,
    pub created: DateTime<Utc>,
    pub attachments: Vec<Attachment>,
    /// Each release that a hook put on it.
    pub releases: Vec<(DateTime<Utc>, String)>,
    /// When the site's own proxy had it.
    pub in_proxy: Vec<Period>,
    /// The first `POST /drain`, also one that a worker which had exited refused.
    pub drain_called: Option<DateTime<Utc>>,
    /// When someone else changed its labels, took it off the load balancer, or put it back there.
    pub meddled_with: Vec<DateTime<Utc>>,
    /// When its status was `running`.
    pub ran: Vec<Period>,
    /// Each job that it took, until the job was due to end.
    pub jobs: Vec<Period>,
    /// From a drain call or a hook that stopped its worker, until a hook started the worker again.
    pub told_to_stop: Vec<Period>,
    /// When it could take a job. Jobs are handed out as a minute starts, so this is sampled then.
    pub open_for_work: Vec<Period>,
    /// The first `shutdown` or `poweroff` through the API.
    pub shutdown: Option<DateTime<Utc>>,
    pub deleted: Option<DateTime<Utc>>,
    /// The job that it had when it was stopped or deleted through the API.
    pub job_cut_off: Option<CutOff>,
    /// Started hours, not counting any before the simulation began.
    pub billed_hours: u64,
    /// Net, without the IPv4 address.
    pub price: super::Price,
    /// Its CPU in each minute that it ran, summed over its cores and without noise. Kept with the reads.
    #[serde(skip)]
    pub cpu_percent: BTreeMap<i64, f64>,
    /// The share of its memory in use, after each change.
    #[serde(skip)]
    pub memory_history: Vec<(DateTime<Utc>, f64)>,
}

impl ServerRecord {
    pub fn memory_percent(&self, at: DateTime<Utc>) -> f64 {
        let then = self.memory_history.iter().rfind(|(since, _)| *since <= at);
        100.0 * then.map_or(USUAL_MEMORY_USE, |(_, used)| *used)
    }

    pub fn was_running(&self, at: DateTime<Utc>) -> bool {
        self.ran.iter().any(|it| it.contains(at))
    }

    pub fn had_job(&self, at: DateTime<Utc>) -> bool {
        self.jobs.iter().any(|it| it.contains(at))
    }

    pub fn was_told_to_stop(&self, at: DateTime<Utc>) -> bool {
        self.told_to_stop.iter().any(|it| it.contains(at))
    }

    pub fn was_open_for_work(&self, at: DateTime<Utc>) -> bool {
        self.open_for_work.iter().any(|it| it.contains(at))
    }

    pub fn was_target(&self, at: DateTime<Utc>) -> bool {
        let mut attachments = self.attachments.iter();
        attachments.any(|it| it.attached <= at && it.detached.is_none_or(|end| at < end))
    }

    pub fn had_label(&self, key: &str, at: DateTime<Utc>) -> bool {
        let then = self.label_history.iter().rfind(|(since, _)| *since <= at);
        then.is_some_and(|(_, labels)| labels.contains_key(key))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Period {
    pub from: DateTime<Utc>,
    pub until: Option<DateTime<Utc>>,
}

impl Period {
    pub fn contains(&self, at: DateTime<Utc>) -> bool {
        self.from <= at && self.until.is_none_or(|until| at < until)
    }

    /// Begins a period or ends the last one, so that one is open while `is_so`.
    pub(crate) fn follow(periods: &mut Vec<Self>, is_so: bool, now: DateTime<Utc>) {
        match periods.last_mut().filter(|it| it.until.is_none()) {
            Some(period) if !is_so => period.until = Some(now),
            None if is_so => periods.push(Self {
                from: now,
                until: None,
            }),
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct CutOff {
    pub began: DateTime<Utc>,
    pub at: DateTime<Utc>,
}

/// One period as a target, whether direct or through a label selector.
#[derive(Clone, Debug, Serialize)]
pub struct Attachment {
    pub load_balancer: u64,
    pub attached: DateTime<Utc>,
    pub detached: Option<DateTime<Utc>>,
}

/// A site at the start of a minute.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Minute {
    pub time: DateTime<Utc>,
    pub demand: f64,
    pub serving: u32,
    /// Servers that are targets, or are labelled for the site.
    pub existing: u32,
}

impl Cloud {
    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn living_servers(&self) -> Vec<&ServerRecord> {
        self.servers
            .keys()
            .filter_map(|id| self.record.servers.get(id))
            .collect()
    }

    /// The living server of that name.
    pub fn server(&self, name: &str) -> Option<&ServerRecord> {
        self.living_servers()
            .into_iter()
            .find(|server| server.name == name)
    }

    /// The status that the API gives for the living server of that name.
    pub fn server_status(&self, name: &str) -> Option<&'static str> {
        let server = self.servers.values().find(|server| server.name == name)?;
        Some(server.status.into())
    }

    pub fn load_balancer_id(&self, site: &str) -> Option<u64> {
        self.sites
            .iter()
            .find(|state| state.site.name == site)?
            .balancer
    }

    /// The names and health of a site's targets, oldest server first, each once.
    pub fn targets(&self, site: &str) -> Vec<(String, Health)> {
        let Some(balancer) = self
            .load_balancer_id(site)
            .and_then(|id| self.balancers.get(&id))
        else {
            return Vec::new();
        };
        let servers = balancer
            .members
            .keys()
            .filter_map(|id| self.servers.get(id));
        servers
            .map(|server| (server.name.clone(), self.reported_health(balancer, server)))
            .collect()
    }

    pub(crate) fn note_meddling(&mut self, id: u64) {
        let now = self.now();
        if let Some(record) = self.record.servers.get_mut(&id) {
            record.meddled_with.push(now);
        }
    }

    pub(crate) fn bill(&mut self) {
        for server in self.servers.values() {
            if let Some(record) = self.record.servers.get_mut(&server.id) {
                let lived = self.now.abs_diff(server.created.max(self.began));
                record.billed_hours = lived.div_ceil(3600).max(1);
            }
        }
    }
}
