//! A simulated Hetzner Cloud project.
//!
//! It shares no types with Tidemark's API client, so that the two cannot share a mistake. Time
//! only moves when the caller moves it, and is kept in whole Unix seconds.

mod answers;
mod api;
mod balancer;
mod catalogue;
mod controls;
mod faults;
mod firewall;
mod guest;
mod jobs;
mod labels;
mod load;
mod ports;
mod primary_ips;
mod prometheus;
mod proxy;
mod queue;
mod record;
mod remote;
mod scenario;
mod serve;
mod server;
#[cfg(test)]
mod tests;
mod timeline;
mod traffic;
mod worker;

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat, Utc};

pub use answers::{Answers, ListedServer, Reading, Shown, Source};
pub use api::answer::Reply;
pub use api::rate_limit::Pool;
pub use balancer::Health;
pub use catalogue::{IPV4_PRICE, Price, Snapshot, Stock};
pub use controls::NoSuch;
pub use faults::injected::{Calls, Effect, Fault, MetricsFault, Stage, When};
pub use faults::named::{NamedFault, UnknownFault};
pub use guest::USUAL_MEMORY_USE;
pub use jobs::Jobs;
pub use labels::Labels;
pub use load::Load;
pub use ports::serve_ports;
pub use primary_ips::PrimaryIp;
pub use prometheus::{
    JOBS_PER_SERVER, PROMETHEUS_PATH, QueryFault, RUNNING_JOBS_QUERY, jobs_query,
};
pub use queue::QUEUE_PATH;
pub use record::{
    Attachment, Call, Counters, CutOff, Minute, Period, QueuedJob, Rebuild, Record, ServerRecord,
};
pub use scenario::{Protocol, ReadOnly, SampleLimit, Scenario, Site, Targeting};
pub use serve::serve;

/// One project: its servers, load balancers, limits and faults.
pub struct Cloud {
    scenario: Scenario,
    began: i64,
    now: i64,
    next_minute: i64,
    last_id: u64,
    last_address: u16,
    catalogue: catalogue::Catalogue,
    sites: Vec<traffic::SiteState>,
    /// Living servers only: the deleted ones are in the record.
    servers: BTreeMap<u64, server::Server>,
    balancers: BTreeMap<u64, balancer::Balancer>,
    actions: api::actions::Actions,
    timeline: timeline::Timeline,
    budgets: api::rate_limit::Budgets,
    faults: Vec<faults::injected::Armed>,
    query_fault: Option<QueryFault>,
    /// With the time until which a lagging list has them.
    lately_deleted: Vec<(i64, server::Server)>,
    /// Servers that are created there fail to start.
    failing_location: Option<usize>,
    /// What every `GET /ready` answers, whatever the state of the server.
    ready_status: Option<u16>,
    /// Servers that are created now switch themselves off this long after they run.
    early_exit: Option<std::time::Duration>,
    last_date: Option<(i64, http::HeaderValue)>,
    record: Record,
}

impl Cloud {
    pub fn new(scenario: Scenario, now: DateTime<Utc>) -> Self {
        let now = now.timestamp();
        let mut cloud = Self {
            began: now,
            now,
            next_minute: now.div_euclid(60) * 60,
            last_id: 1000,
            last_address: scenario.first_address,
            catalogue: catalogue::Catalogue::new(),
            sites: Vec::new(),
            servers: BTreeMap::new(),
            balancers: BTreeMap::new(),
            actions: api::actions::Actions::default(),
            timeline: timeline::Timeline::default(),
            budgets: api::rate_limit::Budgets::new(&scenario, now),
            faults: Vec::new(),
            query_fault: None,
            lately_deleted: Vec::new(),
            failing_location: None,
            ready_status: None,
            early_exit: None,
            last_date: None,
            record: Record::default(),
            scenario,
        };
        for site in cloud.scenario.sites.clone() {
            cloud.open_site(site);
        }
        cloud.advance(utc(now));
        cloud
    }

    /// The latest time the cloud was told of. Controls act at this time.
    pub fn now(&self) -> DateTime<Utc> {
        utc(self.now)
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn utc(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds, 0).unwrap_or_default()
}

fn rfc3339(seconds: i64) -> String {
    utc(seconds).to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn seconds(duration: std::time::Duration) -> i64 {
    i64::from(u32::try_from(duration.as_secs()).unwrap_or(u32::MAX))
}
