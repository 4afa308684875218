//! Settings in format 1. Frozen: the order of fields and variants is the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub project: ProjectName,
    pub mode: Mode,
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
}

#[derive(Serialize, Deserialize)]
pub struct Auto {
    pub limit: Amount,
    pub allowance: Amount,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Observe,
    Live,
    Paused,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    Balanced,
    Conservative,
    Aggressive,
    Custom,
    Target,
    Usage,
    Auto,
}

#[derive(Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
pub struct Rule {
    pub metric: Metric,
    pub threshold: Amount,
    pub minutes: u32,
    pub smoothed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Allowance {
    pub servers: u32,
    pub within: Span,
}

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub port: u16,
    pub path: String,
}

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub prometheus: String,
    pub query: String,
    pub per_server: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Schedule {
    pub start: Start,
    pub duration: Span,
    pub servers: u32,
    pub lead: Span,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    At(Time),
    Cron { pattern: String, timezone: String },
}

#[derive(Serialize, Deserialize)]
pub struct Template {
    pub image: Option<String>,
    pub image_selector: Option<String>,
    pub server_type: Option<String>,
    pub location: Option<String>,
    pub fallback: Vec<Fallback>,
    pub networks: Option<Vec<String>>,
    pub firewalls: Option<Vec<String>>,
    pub ssh_keys: Vec<String>,
    pub placement_group: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub user_data_file: Option<String>,
    pub public_ipv4: Option<bool>,
    pub use_private_ip: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Fallback {
    pub server_type: Option<String>,
    pub location: Option<String>,
}
