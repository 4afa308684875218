use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Amount, Labels, Metric, Money, ProjectName, Quantity, QueryName, Source, Span, Time};

/// A group's settings with every default and preset resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub project: ProjectName,
    pub mode: Mode,
    /// Exactly one of `load_balancer` and `members` is set.
    pub load_balancer: Option<String>,
    pub members: Option<String>,
    pub seed: Option<String>,
    pub min: u32,
    pub max: u32,
    pub preset: Preset,
    pub preset_values: PresetValues,
    pub requests_per_server: Amount,
    pub scale_out: Vec<Rule>,
    pub scale_in: Vec<Rule>,
    pub cooldown: Span,
    pub warm_up: Span,
    pub rate_cap: Option<Allowance>,
    pub cost_guard: Option<Allowance>,
    pub monthly_ceiling: Option<Money>,
    pub drain_window: Span,
    pub readiness_deadline: Span,
    pub heal_after: Span,
    pub ready: Option<Probe>,
    pub drain: Option<Probe>,
    pub schedules: Vec<Schedule>,
    pub template: Option<Template>,
    pub memory_port: Option<u16>,
    pub queries: BTreeMap<QueryName, Query>,
    pub auto: Option<Auto>,
    /// The most servers that one decision removes. The default is one, or no limit under `auto`.
    #[serde(default)]
    pub scale_in_step: Option<Quantity>,
    /// A total above this wakes an empty group, and keeps its last server.
    #[serde(default)]
    pub wake_above: Amount,
    #[serde(default)]
    pub busy: Option<Busy>,
    /// The group's servers switch themselves off when they are done.
    #[serde(default)]
    pub ephemeral: bool,
    /// A server that has finished is rebuilt for another job while its hour is paid for.
    #[serde(default)]
    pub reuse: bool,
    #[serde(default)]
    pub queue: Option<crate::Queue>,
}

impl Settings {
    /// Whether the metric is read for the whole group and then divided among its servers.
    pub fn is_total(&self, metric: &Metric) -> bool {
        match metric {
            Metric::Query(name) => self
                .queries
                .get(name)
                .is_some_and(|query| !query.per_server),
            _ => metric.source() == Source::LoadBalancer,
        }
    }

    /// The metric that `auto` sizes the group for. `None` under any other policy.
    pub fn auto_metric(&self) -> Option<&Metric> {
        self.auto
            .and(self.scale_out.first())
            .map(|rule| &rule.metric)
    }

    /// Whether rules add and remove servers. `auto` and `queue` compute a size instead.
    pub fn goes_by_rules(&self) -> bool {
        self.auto.is_none() && self.queue.is_none()
    }

    /// The metric that shows the group's load.
    pub fn load_metric(&self) -> &Metric {
        self.queue.as_ref().map_or(&Metric::Cpu, |it| &it.metric)
    }

    /// The source that really reads the metric, as messages name it.
    pub fn source_of(&self, metric: &Metric) -> Source {
        match metric {
            Metric::Query(name) => self
                .queries
                .get(name)
                .map_or(Source::Prometheus, Query::source),
            _ => metric.source(),
        }
    }

    /// Whether the metric is read at all. Under `queue`, only the queue's metric is.
    pub fn fetches(&self, metric: &Metric) -> bool {
        self.queue.as_ref().is_none_or(|it| it.metric == *metric)
    }

    /// Whether the preset chooses the metrics, rather than the user.
    pub fn has_its_presets_rules(&self) -> bool {
        self.preset.is_ready_made() || self.auto_metric() == Some(&Metric::Cpu)
    }

    /// The fewest servers that `min` and the off hours ever allow.
    pub fn least_size(&self) -> u32 {
        let ceilings = self.schedules.iter().filter_map(|it| it.max);
        ceilings.fold(self.min, u32::min)
    }
}

/// The source that says how many jobs each server has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Busy {
    Probe(Probe),
    Query {
        prometheus: String,
        query: String,
        /// The label that holds a server's name or address.
        label: String,
    },
    InTheFile(FileSource),
}

/// A source that only the configuration file describes, because it may hold secrets and runs on the
/// daemon's host.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileSource {
    Command,
    Url,
}

/// The figure per server to stay under, and the percentage of minutes that may exceed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Auto {
    pub limit: Amount,
    pub allowance: Amount,
}

#[derive(
    Clone, Copy, Debug, Display, EnumString, VariantNames, PartialEq, Eq, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Observe,
    Live,
    Paused,
}

#[derive(
    Clone, Copy, Debug, Display, EnumString, VariantNames, PartialEq, Eq, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Preset {
    Balanced,
    Conservative,
    Aggressive,
    Custom,
    Target,
    Usage,
    Auto,
    Queue,
}

impl Preset {
    /// Whether the preset's own thresholds are in force.
    pub fn is_ready_made(self) -> bool {
        matches!(self, Self::Balanced | Self::Conservative | Self::Aggressive)
    }
}

/// A preset's numbers. A group keeps them until the user asks for those of a newer release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PresetValues {
    pub date: String,
    pub out_percent: u32,
    pub out_minutes: u32,
    pub in_percent: u32,
    pub in_minutes: u32,
    pub cooldown: Span,
    pub warm_up: Span,
    pub rate_cap: Option<Allowance>,
    pub cost_guard: Option<Allowance>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub metric: Metric,
    pub threshold: Amount,
    pub minutes: u32,
    /// Each figure is first averaged with the previous figure.
    pub smoothed: bool,
}

/// A limit of `servers` within a sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub servers: Quantity,
    pub within: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub port: u16,
    pub path: String,
}

/// A metric of the user's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    /// An address, or the name of a source in the file.
    pub prometheus: String,
    pub query: String,
    pub per_server: bool,
    /// Set in place of `prometheus` and `query`, which are then empty.
    #[serde(default)]
    pub in_the_file: Option<FileSource>,
    /// The source is a counter, so the figure is its rise per second.
    #[serde(default)]
    pub counter: bool,
}

impl Query {
    pub fn source(&self) -> Source {
        match self.in_the_file {
            None => Source::Prometheus,
            Some(FileSource::Command) => Source::Command,
            Some(FileSource::Url) => Source::Url,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub start: Start,
    pub duration: Span,
    /// 0 for off hours.
    pub servers: u32,
    pub lead: Span,
    /// Set for off hours: the schedule lowers the ceiling, and does not raise the floor.
    #[serde(default)]
    pub max: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    At(Time),
    Cron { pattern: String, timezone: String },
}

/// New servers, as the user described them. A field that is `None` comes from the seed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    /// Exactly one of `image` and `image_selector` is set.
    pub image: Option<String>,
    pub image_selector: Option<String>,
    pub server_type: Option<String>,
    pub location: Option<String>,
    pub fallback: Vec<Fallback>,
    pub networks: Option<Vec<String>>,
    pub firewalls: Option<Vec<String>>,
    pub ssh_keys: Vec<String>,
    pub placement_group: Option<String>,
    pub labels: Labels,
    pub user_data_file: Option<String>,
    pub public_ipv4: Option<bool>,
    pub use_private_ip: Option<bool>,
    /// Servers are spread over these, in place of `location`.
    #[serde(default)]
    pub locations: Vec<String>,
    /// Tried in turn when `placement_group` is full.
    #[serde(default)]
    pub more_placement_groups: Vec<String>,
    #[serde(default)]
    pub public_ipv6: Option<bool>,
    #[serde(default)]
    pub user_data_template: Option<String>,
    /// Costlier servers are not exchanged when a cheaper choice is available again.
    #[serde(default)]
    pub keep_fallbacks: bool,
    /// Selects the Primary IPs that new servers get their IPv4 address from.
    #[serde(default)]
    pub primary_ips: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    pub server_type: Option<String>,
    pub location: Option<String>,
}
