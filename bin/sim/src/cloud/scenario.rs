//! What the project looks like when the simulation begins.

use std::time::Duration;

use super::{Jobs, Load};

#[derive(Clone, Debug)]
pub struct Scenario {
    /// `None` accepts any token that is not empty.
    pub token: Option<String>,
    pub read_only: Option<ReadOnly>,
    pub sites: Vec<Site>,
    pub currency: String,
    /// From the create call until the server is `running`.
    pub boot_time: Duration,
    /// From `running` until the application answers.
    pub app_start_time: Duration,
    /// How long a load balancer takes to see that a target is up.
    pub health_check_time: Duration,
    /// From a change of labels until a load balancer's selector follows it.
    pub selector_lag: Duration,
    /// From when a firewall's selector matches a server until the firewall is applied.
    pub firewall_lag: Duration,
    /// Firewalls beside `web`, which follow the same labels as it does.
    pub more_firewalls: u8,
    /// A rebuilt server has to be switched on. Hetzner does not say whether it does.
    pub rebuild_leaves_off: bool,
    /// From `POST /drain` until the server has no work left.
    pub drain_time: Duration,
    /// Requests an hour.
    pub general_rate_limit: u32,
    pub actions_rate_limit: u32,
    pub server_quota: Option<usize>,
    /// A server takes one Primary IP for each address family.
    pub primary_ip_quota: Option<usize>,
    pub placement_group_limit: usize,
    pub sample_limit: SampleLimit,
    /// Long runs turn this off to save memory. Reads are counted either way.
    pub record_reads: bool,
    /// Servers and load balancers lose what describes their type, image and location in general.
    /// That is most of their bytes, so long runs are faster.
    pub terse_lists: bool,
    /// So that two clouds can have servers with different addresses.
    pub first_address: u16,
    /// Each server's CPU is off by up to this share, up or down.
    pub cpu_noise: f64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            token: None,
            read_only: None,
            sites: vec![Site::default()],
            currency: "EUR".into(),
            boot_time: Duration::from_secs(90),
            app_start_time: Duration::from_secs(15),
            health_check_time: Duration::from_secs(15),
            selector_lag: Duration::ZERO,
            firewall_lag: Duration::from_secs(9),
            more_firewalls: 0,
            rebuild_leaves_off: false,
            drain_time: Duration::from_secs(30),
            general_rate_limit: 3600,
            actions_rate_limit: 7200,
            server_quota: None,
            primary_ip_quota: None,
            placement_group_limit: 10,
            sample_limit: SampleLimit::PerSeries,
            record_reads: true,
            terse_lists: false,
            first_address: 0,
            cpu_noise: 0.0,
        }
    }
}

/// How a write with a read-only token is refused. Both have been reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadOnly {
    Unauthorized,
    Forbidden,
}

/// What the limit of 500 samples applies to. Hetzner does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleLimit {
    PerSeries,
    PerAnswer,
}

/// One application. The name `web` gives `web-lb`, and `web-1`.. labelled `role=web`.
#[derive(Clone, Debug)]
pub struct Site {
    pub name: String,
    pub own_servers: usize,
    /// The last so many of them are `cx33`, with four cores.
    pub large_servers: usize,
    /// A name the catalogue lacks gives its first type; likewise for the location.
    pub server_type: String,
    pub location: String,
    /// Without one, load goes to servers labelled `role=<name>` or `tidemark-group=<name>`.
    pub load_balancer: bool,
    pub max_targets: usize,
    pub protocol: Protocol,
    pub targeting: Targeting,
    pub private_targets: bool,
    /// The firewall follows the label `role=<name>`, and own servers do not have it by id.
    pub firewall_by_label: bool,
    /// Whether own servers have a public IPv4 address. They always have IPv6.
    pub public_ipv4: bool,
    /// Healthy dedicated servers behind the load balancer. Each takes a server's share of the load.
    pub ip_targets: u8,
    /// Requests a second that one server answers flat out.
    pub requests_per_server: f64,
    /// Servers asked for more than they can serve stay busy, but are reported unhealthy.
    pub overload_fails_health: bool,
    pub load: Load,
    pub jobs: Option<Jobs>,
    /// A worker that is told to stop exits once its job is done, and its server runs on.
    pub workers_exit: bool,
    /// `GET /jobs` and `running_jobs` report the state of this long ago.
    pub busy_lag: Duration,
}

impl Site {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            own_servers: 2,
            large_servers: 0,
            server_type: "cx23".into(),
            location: "fsn1".into(),
            load_balancer: true,
            max_targets: 25,
            protocol: Protocol::Http,
            targeting: Targeting::Direct,
            private_targets: false,
            firewall_by_label: false,
            public_ipv4: true,
            ip_targets: 0,
            requests_per_server: 500.0,
            overload_fails_health: false,
            load: Load::Constant(0.8),
            jobs: None,
            workers_exit: false,
            busy_lag: Duration::ZERO,
        }
    }
}

impl Default for Site {
    fn default() -> Self {
        Self::named("web")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Http,
    /// The load balancer cannot count requests, and reports zero.
    Tcp,
}

/// How the site's own servers are targeted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targeting {
    Direct,
    LabelSelector,
    Both,
}
