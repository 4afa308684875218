//! Hetzner's objects, cut to the fields in use. Enumerations stay text, so a new value is harmless.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};

pub type Labels = BTreeMap<String, String>;

/// For fields that may be absent or null alike.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Clone, Debug, Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    pub id: u64,
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Location {
    pub name: String,
    pub network_zone: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Server {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub created: DateTime<Utc>,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Labels,
    pub server_type: ServerType,
    pub location: Option<Named>,
    pub image: Option<Id>,
    #[serde(default, deserialize_with = "or_default")]
    pub public_net: PublicNet,
    #[serde(default, deserialize_with = "or_default")]
    pub private_net: Vec<PrivateNet>,
    #[serde(default, deserialize_with = "or_default")]
    pub protection: Protection,
    pub placement_group: Option<Id>,
    #[serde(default, deserialize_with = "or_default")]
    pub volumes: Vec<u64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct PublicNet {
    pub ipv4: Option<Address>,
    pub ipv6: Option<Address>,
    #[serde(default, deserialize_with = "or_default")]
    pub firewalls: Vec<AppliedFirewall>,
    #[serde(default, deserialize_with = "or_default")]
    pub floating_ips: Vec<u64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PrimaryIp {
    pub id: u64,
    pub ip: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub location: Option<Location>,
    pub assignee_id: Option<u64>,
    /// Hetzner deletes it with the server that has it.
    pub auto_delete: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Address {
    pub ip: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct AppliedFirewall {
    pub id: Option<u64>,
    pub status: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PrivateNet {
    pub network: Option<u64>,
    pub ip: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Protection {
    #[serde(default)]
    pub delete: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ServerType {
    pub id: u64,
    pub name: String,
    pub cores: f64,
    pub architecture: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub prices: Vec<LocalPrice>,
}

/// A server type as the catalogue lists it.
#[derive(Clone, Debug, Deserialize)]
pub struct Offer {
    pub id: u64,
    pub name: String,
    pub cores: Option<f64>,
    /// In GB, as is the disk.
    pub memory: Option<f64>,
    pub disk: Option<f64>,
    pub architecture: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub prices: Vec<LocalPrice>,
    #[serde(default, deserialize_with = "or_default")]
    pub locations: Vec<Stock>,
}

impl Offer {
    pub fn is(&self, name_or_id: &str) -> bool {
        self.name == name_or_id || name_or_id.parse() == Ok(self.id)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Stock {
    pub name: String,
    pub available: Option<bool>,
    pub deprecation: Option<Deprecation>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Deprecation {
    pub unavailable_after: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct LocalPrice {
    pub location: String,
    pub price_hourly: Option<NetPrice>,
    pub price_monthly: Option<NetPrice>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct NetPrice {
    pub net: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pricing {
    pub currency: String,
    #[serde(default, deserialize_with = "or_default")]
    pub primary_ips: Vec<AddressPrices>,
    #[serde(default, deserialize_with = "or_default")]
    pub server_types: Vec<TypePrices>,
    pub image: Option<ImagePrice>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ImagePrice {
    pub price_per_gb_month: Option<NetPrice>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TypePrices {
    pub id: u64,
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub prices: Vec<LocalPrice>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct AddressPrices {
    #[serde(rename = "type")]
    pub kind: String,
    pub prices: Vec<LocalPrice>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Image {
    pub id: u64,
    pub name: Option<String>,
    pub status: Option<String>,
    pub created: Option<DateTime<Utc>>,
    /// In GB: the least disk that it fits on.
    pub disk_size: Option<f64>,
    pub architecture: Option<String>,
    pub deprecation: Option<Deprecation>,
    /// What `deprecation` has replaced.
    pub deprecated: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Firewall {
    pub id: u64,
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub applied_to: Vec<FirewallResource>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct FirewallResource {
    pub server: Option<Id>,
    pub label_selector: Option<Selector>,
}

impl From<Firewall> for Named {
    fn from(Firewall { id, name, .. }: Firewall) -> Self {
        Self { id, name }
    }
}

impl FirewallResource {
    pub fn is_server(&self, id: u64) -> bool {
        self.server.as_ref().is_some_and(|server| server.id == id)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct LoadBalancer {
    pub id: u64,
    pub name: String,
    pub location: Option<Location>,
    pub load_balancer_type: Option<LoadBalancerType>,
    pub services: Vec<Service>,
    pub targets: Vec<Target>,
    #[serde(default, deserialize_with = "or_default")]
    pub private_net: Vec<PrivateNet>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct LoadBalancerType {
    pub max_targets: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Service {
    pub protocol: String,
    pub listen_port: u16,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Target {
    pub server: Option<Id>,
    pub label_selector: Option<Selector>,
    /// The servers that a label selector matches.
    #[serde(default, deserialize_with = "or_default")]
    pub targets: Vec<Target>,
    #[serde(default, deserialize_with = "or_default")]
    pub health_status: Vec<ServiceHealth>,
    #[serde(default, deserialize_with = "or_default")]
    pub use_private_ip: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Selector {
    pub selector: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ServiceHealth {
    pub listen_port: Option<u16>,
    pub status: Option<String>,
    pub detail: Option<String>,
    pub http_status_code: Option<u16>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Action {
    pub id: u64,
    #[serde(default)]
    pub command: String,
    pub status: String,
    pub error: Option<ActionError>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ActionError {
    #[serde(default)]
    pub code: String,
}

impl Action {
    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_str(), "success" | "error")
    }

    pub fn failure(&self) -> Option<String> {
        let code = self.error.as_ref().map_or("no code", |error| &error.code);
        (self.status == "error").then(|| format!("{} failed ({code})", self.command))
    }
}

/// The answer to a create. Its root password is deliberately never read.
#[derive(Debug, Deserialize)]
pub struct Created {
    pub server: Server,
    pub action: Option<Action>,
    #[serde(default, deserialize_with = "or_default")]
    pub next_actions: Vec<Action>,
}

/// Not `Debug`: user data may hold secrets.
#[derive(Serialize)]
pub struct NewServer<'a> {
    pub name: &'a str,
    pub server_type: &'a str,
    pub location: &'a str,
    pub image: u64,
    pub labels: Labels,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub networks: &'a [u64],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub firewalls: Vec<NewFirewall>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub ssh_keys: &'a [u64],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement_group: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_data: Option<&'a str>,
    pub public_net: NewPublicNet,
}

#[derive(Serialize)]
pub struct NewFirewall {
    pub firewall: u64,
}

#[derive(Serialize)]
pub struct NewPublicNet {
    pub enable_ipv4: bool,
    pub enable_ipv6: bool,
    /// The id of a Primary IP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv4: Option<u64>,
}
