//! Servers in format 1. Frozen: the order of fields and variants is the format.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
pub struct ServerRef {
    pub name: ServerName,
    pub id: Option<ServerId>,
}

#[derive(Serialize, Deserialize)]
pub struct ServerInfo {
    pub id: ServerId,
    pub name: ServerName,
    pub created: Time,
    pub power: Power,
    pub cores: u32,
    pub server_type: String,
    pub location: String,
    pub image: Option<u64>,
    pub public_ipv4: Option<IpAddr>,
    pub public_ipv6: Option<IpAddr>,
    pub private_ip: Option<IpAddr>,
    pub protected: bool,
    pub firewalls_applied: bool,
    pub price: Option<Price>,
    pub mark: Option<Owner>,
}

#[derive(Serialize, Deserialize)]
pub struct Owner {
    pub group: GroupName,
    pub log: LogId,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Power {
    Starting,
    Running,
    Off,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Healthy,
    Unhealthy,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    None,
    Direct,
    Selected,
}

#[derive(Serialize, Deserialize)]
pub struct Balancer {
    pub id: u64,
    pub name: String,
    pub counts_requests: bool,
    pub private_targets: bool,
    pub max_targets: Option<u32>,
    pub other_targets: u32,
    pub selectors: Vec<String>,
    pub networks: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Stranger {
    pub facts: ServerInfo,
    pub same_log: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddCause {
    Load,
    Floor,
    Healing,
    Renewal,
    Adoption,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoveCause {
    ScaleIn,
    AboveMax,
    Ordered,
    Failed,
    NotReady,
    StartFailed,
    Renewed,
    Retired,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Create,
    Cancel,
    FollowActions,
    AwaitRunning,
    Attach,
    CallDrain,
    AwaitDrain,
    Detach,
    Release,
    Shutdown,
    Delete,
    Claim,
    Disown,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    NoStock,
    Quota,
    Rejected,
    Cancelled,
}

#[derive(Serialize, Deserialize)]
pub struct Seed {
    pub name: String,
    pub server_type: String,
    pub location: String,
    pub networks: Vec<u64>,
    pub firewalls: Vec<u64>,
    pub public_ipv4: bool,
    pub private_target: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    pub placements: Vec<Placement>,
    pub unlisted_types: Vec<String>,
    pub fittings: ServerOptions,
}

#[derive(Serialize, Deserialize)]
pub struct Placement {
    pub server_type: String,
    pub location: String,
    pub architecture: String,
    pub image: u64,
}

#[derive(Serialize, Deserialize)]
pub struct ServerOptions {
    pub networks: Vec<u64>,
    pub firewalls: Vec<u64>,
    pub ssh_keys: Vec<u64>,
    pub placement_group: Option<u64>,
    pub labels: BTreeMap<String, String>,
    pub user_data_digest: Option<String>,
    pub public_ipv4: bool,
    pub use_private_ip: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ServerSpec {
    pub placement: Placement,
    pub fittings: ServerOptions,
}

#[derive(Serialize, Deserialize)]
pub struct Price {
    pub hourly: Money,
    pub monthly: Money,
}

#[derive(Serialize, Deserialize)]
pub struct Tariff {
    pub currency: String,
    pub ipv4: BTreeMap<String, Price>,
}
