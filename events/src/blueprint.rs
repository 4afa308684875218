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
    /// `None` in events that release 0.1 wrote.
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
    /// The first network that the template names, if it names several.
    #[serde(default)]
    pub first_network: Option<u64>,
    /// `None` follows `public_ipv4`. This field and `more_placement_groups` are outside `options`,
    /// because a change of `options` makes servers outdated.
    #[serde(default)]
    pub public_ipv6: Option<bool>,
    #[serde(default)]
    pub more_placement_groups: Vec<u64>,
    #[serde(default)]
    pub deprecated_images: Vec<u64>,
    /// The addresses in the Primary IP pool that Hetzner would delete with their server.
    #[serde(default)]
    pub auto_deleted_ips: Vec<String>,
}

/// A choice that is known beforehand not to work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnusablePlacement {
    pub server_type: String,
    pub location: String,
    pub architecture: String,
    /// `None` if there is no image for the choice's architecture.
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

/// What a new server gets, whatever its type and location.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerOptions {
    pub networks: Vec<u64>,
    pub firewalls: Vec<u64>,
    pub ssh_keys: Vec<u64>,
    pub placement_group: Option<u64>,
    pub labels: Labels,
    /// A hash that shows when the user data changes. The data may hold secrets, so it is not
    /// logged.
    pub user_data_digest: Option<String>,
    pub public_ipv4: bool,
    pub use_private_ip: bool,
    /// The selector of the Primary IP pool that the server's IPv4 address comes from.
    #[serde(default)]
    pub primary_ips: Option<String>,
}

/// What one server was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerSpec {
    pub placement: Placement,
    #[serde(rename = "fittings")]
    pub options: ServerOptions,
    /// The firewalls that are attached by id because the labels that select them are withheld.
    #[serde(default)]
    pub pinned_firewalls: Vec<u64>,
    /// The firewalls that select the server by the labels it was created with.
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
    /// Whether both have the same type and location, whatever their images.
    pub fn is_same_choice(&self, other: &Self) -> bool {
        self.server_type == other.server_type && self.location == other.location
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.server_type, self.location)
    }
}
