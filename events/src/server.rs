use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Cap, GroupName, LogId, Price, ServerId, ServerName, ServerRef, Time};

pub type Labels = BTreeMap<String, String>;

/// What Hetzner says of a server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    #[serde(rename = "mark")]
    pub owner: Option<Owner>,
    /// The server's address in each network, if it is in several.
    #[serde(default)]
    pub private_ips: Vec<(u64, IpAddr)>,
    #[serde(default)]
    pub labels: Labels,
    /// Sorted. `None` in events that release 0.1 wrote.
    #[serde(default)]
    pub firewalls: Option<Vec<u64>>,
}

impl ServerInfo {
    pub fn is_public(&self) -> bool {
        self.public_ipv4.is_some() || self.public_ipv6.is_some()
    }

    pub fn server(&self) -> ServerRef {
        ServerRef {
            name: self.name.clone(),
            id: Some(self.id),
        }
    }

    /// The server's address in the first of `networks` that it is in. Otherwise any of its
    /// addresses, a private one first.
    pub fn address(&self, networks: impl IntoIterator<Item = u64>) -> Option<IpAddr> {
        for network in networks {
            if let Some((_, address)) = self.private_ips.iter().find(|it| it.0 == network) {
                return Some(*address);
            }
        }
        self.private_ip.or(self.public_ipv4).or(self.public_ipv6)
    }
}

/// The two labels that say which group and which log created a server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub group: GroupName,
    pub log: LogId,
}

impl Owner {
    pub const GROUP_LABEL: &str = "tidemark-group";
    pub const LOG_LABEL: &str = "tidemark-log";

    pub fn read(labels: &Labels) -> Option<Self> {
        let (group, log) = (labels.get(Self::GROUP_LABEL)?, labels.get(Self::LOG_LABEL)?);
        Some(Self {
            group: group.as_str().into(),
            log: log.as_str().into(),
        })
    }

    pub fn added_to(&self, labels: &Labels) -> Labels {
        let own = [
            (Self::GROUP_LABEL, &*self.group),
            (Self::LOG_LABEL, &*self.log),
        ];
        labels
            .clone()
            .into_iter()
            .chain(own.map(|(key, value)| (key.to_owned(), value.to_owned())))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Power {
    Starting,
    Running,
    Off,
    /// Migrating, or a status that this release does not know. It counts as neither running nor
    /// off.
    Unknown,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Healthy,
    Unhealthy,
    Unknown,
}

/// How the load balancer reaches a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    None,
    Direct,
    /// Through a label selector, and perhaps directly too.
    Selected,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balancer {
    pub id: u64,
    pub name: String,
    /// The load balancer has an HTTP or HTTPS service.
    pub counts_requests: bool,
    /// The load balancer reaches every server that it targets on a private address.
    pub private_targets: bool,
    pub max_targets: Option<u32>,
    /// Targets that are not servers of the group, such as dedicated servers.
    pub other_targets: u32,
    pub selectors: Vec<String>,
    pub networks: Vec<u64>,
    /// How many of `other_targets` are healthy, and so take a share of the traffic.
    #[serde(default)]
    pub healthy_other_targets: u32,
    #[serde(default)]
    pub network_zone: Option<String>,
    /// The selectors whose servers are reached on their private addresses.
    #[serde(default)]
    pub private_selectors: Vec<String>,
}

impl Balancer {
    pub fn is(&self, name_or_id: &str) -> bool {
        self.name == name_or_id || name_or_id.parse() == Ok(self.id)
    }

    /// How many of the group's servers the load balancer can take, if it has a limit.
    pub fn room(&self) -> Option<u32> {
        Some(self.max_targets?.saturating_sub(self.other_targets))
    }
}

/// A server that carries this group's label, but that this log did not create.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stranger {
    #[serde(rename = "facts")]
    pub info: ServerInfo,
    /// The server has this log's id, so it is a copy, or the log was restored from a backup.
    pub same_log: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddCause {
    Load,
    Floor,
    Healing,
    Renewal,
    Adoption,
    /// Replaces an ephemeral server that has finished.
    Turnover,
    /// A leaving server was taken back because it had work. Only in logs of release 0.2.
    Work,
    Drill,
    /// Replaces a costlier server.
    Exchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    OffHours,
    /// An ephemeral server has switched itself off.
    Finished,
    Drilled,
    /// A cheaper server has replaced this one.
    Exchanged,
}

impl RemoveCause {
    /// Whether the server goes only because the group has too many, and not for a fault.
    pub fn is_surplus(self) -> bool {
        matches!(
            self,
            Self::ScaleIn | Self::AboveMax | Self::Ordered | Self::OffHours | Self::Exchanged
        )
    }

    /// Whether the removal waits for the server's job however long it takes, as nothing is urgent.
    pub fn can_wait(self) -> bool {
        matches!(self, Self::ScaleIn | Self::Exchanged)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::NotReady | Self::StartFailed)
    }
}

/// One piece of the provisioner's work on a server.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
    Label,
    Unlabel,
    /// Only in logs of release 0.2.
    UnpinFirewalls,
    RestoreFirewalls,
    AskBusy,
    Probe,
    Measure,
    Rename,
    Rebuild,
    /// Finding out what became of a rebuild whose outcome is not in the log.
    ConfirmRebuild,
    /// The rebuild of a drill's server.
    TryRebuild,
    /// Puts the server on the `route` hook's list. `Unlist` takes it off.
    List,
    Unlist,
}

/// Why Hetzner made no server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    NoStock,
    Quota,
    Rejected,
    Cancelled,
    /// The `before_create` hook failed.
    Hook,
    /// Another server has the name. There is no back-off, because the next request has a new name.
    NameTaken,
    /// Tidemark could not make a request from the template, so Hetzner was not asked.
    Template,
    /// The pool of Primary IPs has no free address in that location.
    PrimaryIps,
    /// The create was for an exchange, so its refusal does not hold the group back.
    Exchange,
}

impl Refusal {
    /// The cap that holds the group back after this refusal.
    pub fn cap(self) -> Option<Cap> {
        match self {
            Self::NoStock => Some(Cap::NoStock),
            Self::Quota => Some(Cap::Quota),
            Self::Rejected => Some(Cap::Rejected),
            Self::Hook => Some(Cap::Hook),
            Self::Template => Some(Cap::Template),
            Self::PrimaryIps => Some(Cap::PrimaryIps),
            Self::Cancelled | Self::NameTaken | Self::Exchange => None,
        }
    }
}
