use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Labels, Problem};

/// What new servers inherit from the seed where the template is silent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed {
    pub name: String,
    pub server_type: String,
    pub location: String,
    pub networks: Vec<u64>,
    pub firewalls: Vec<u64>,
    pub public_ipv4: bool,
    pub private_target: bool,
    /// `None` where release 0.1 saw it.
    #[serde(default)]
    pub public_ipv6: Option<bool>,
}

/// A template with the seed's values filled in and every name looked up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blueprint {
    /// The first choice, then each fallback.
    pub placements: Vec<Placement>,
    /// Types in the template that Hetzner no longer lists.
    pub unlisted_types: Vec<String>,
    #[serde(rename = "fittings")]
    pub options: ServerOptions,
    #[serde(default)]
    pub unusable: Vec<UnusablePlacement>,
    /// The network that the template names first.
    #[serde(default)]
    pub first_network: Option<u64>,
    /// This and the placement groups are no part of the options, which make servers outdated.
    /// `None` is as with IPv4.
    #[serde(default)]
    pub public_ipv6: Option<bool>,
    #[serde(default)]
    pub more_placement_groups: Vec<u64>,
    #[serde(default)]
    pub deprecated_images: Vec<u64>,
    /// The pool's addresses that Hetzner would delete with a server.
    #[serde(default)]
    pub auto_deleted_ips: Vec<String>,
}

/// A choice that is known beforehand not to work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnusablePlacement {
    pub server_type: String,
    pub location: String,
    pub architecture: String,
    /// `None` where there is none for its architecture.
    pub image: Option<u64>,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub server_type: String,
    pub location: String,
    pub architecture: String,
    pub image: u64,
}

/// What a server gets wherever it is placed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerOptions {
    pub networks: Vec<u64>,
    pub firewalls: Vec<u64>,
    pub ssh_keys: Vec<u64>,
    pub placement_group: Option<u64>,
    pub labels: Labels,
    /// User data may hold secrets, so the log keeps only enough to notice a change.
    pub user_data_digest: Option<String>,
    pub public_ipv4: bool,
    pub use_private_ip: bool,
    /// The selector of the pool that its IPv4 address comes from.
    #[serde(default)]
    pub primary_ips: Option<String>,
}

/// What one server was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerSpec {
    pub placement: Placement,
    #[serde(rename = "fittings")]
    pub options: ServerOptions,
    /// The firewalls that it has by id because their labels are withheld.
    #[serde(default)]
    pub pinned_firewalls: Vec<u64>,
    /// The firewalls that the labels it was created with bring.
    #[serde(default)]
    pub label_firewalls: Vec<u64>,
    /// Every placement group was full.
    #[serde(default)]
    pub outside_placement_groups: bool,
}

impl Blueprint {
    pub fn has_public_ipv6(&self) -> bool {
        self.public_ipv6.unwrap_or(self.options.public_ipv4)
    }

    /// Without a public interface, a server has nothing for a firewall to guard.
    pub fn is_public(&self) -> bool {
        self.options.public_ipv4 || self.has_public_ipv6()
    }

    pub fn placement_groups(&self) -> impl Iterator<Item = u64> {
        let first = self.options.placement_group.into_iter();
        first.chain(self.more_placement_groups.iter().copied())
    }
}

impl Placement {
    /// Whether both are one choice of the template, whatever their images.
    pub fn is_same_choice(&self, other: &Self) -> bool {
        self.server_type == other.server_type && self.location == other.location
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.server_type, self.location)
    }
}
