use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Amount, Minute, QueryName, ServerId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
pub enum Metric {
    Cpu,
    Requests,
    Connections,
    Network,
    Bandwidth,
    Memory,
    Query(QueryName),
}

/// Where readings come from. Each source is polled, and fails, apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Servers,
    LoadBalancer,
    NodeExporter,
    Prometheus,
    Command,
    Url,
}

impl Metric {
    pub const BUILT_IN: [Metric; 6] = [
        Self::Cpu,
        Self::Requests,
        Self::Connections,
        Self::Network,
        Self::Bandwidth,
        Self::Memory,
    ];

    pub fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Requests => "requests",
            Self::Connections => "connections",
            Self::Network => "network",
            Self::Bandwidth => "bandwidth",
            Self::Memory => "memory",
            Self::Query(name) => name,
        }
    }

    /// Every metric of the user's gives `Prometheus` here, even if a command or a URL reads it.
    pub fn source(&self) -> Source {
        match self {
            Self::Cpu | Self::Network => Source::Servers,
            Self::Requests | Self::Connections | Self::Bandwidth => Source::LoadBalancer,
            Self::Memory => Source::NodeExporter,
            Self::Query(_) => Source::Prometheus,
        }
    }

    pub fn is_percentage(&self) -> bool {
        matches!(self, Self::Cpu | Self::Memory)
    }
}

impl From<&str> for Metric {
    fn from(name: &str) -> Self {
        let built_in = Self::BUILT_IN
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name));
        built_in.unwrap_or_else(|| Self::Query(name.into()))
    }
}

impl From<String> for Metric {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

/// Parses the name without copying it, because a year's log names a metric some 15 million times.
impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Name;
        impl de::Visitor<'_> for Name {
            type Value = Metric;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the name of a metric")
            }

            fn visit_str<E>(self, name: &str) -> Result<Metric, E> {
                Ok(name.into())
            }
        }
        from.deserialize_str(Name)
    }
}

impl From<Metric> for String {
    fn from(metric: Metric) -> Self {
        metric.name().to_owned()
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

/// One metric of one source, for consecutive minutes. CPU is summed over vCPUs, as Hetzner gives
/// it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    pub metric: Metric,
    pub server: Option<ServerId>,
    pub from: Minute,
    pub values: Vec<Option<Amount>>,
}

/// Why a poll brought no reading of a metric.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Miss {
    pub metric: Metric,
    pub servers: Vec<ServerId>,
    pub cause: String,
}

/// What `busy` reported for one server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BusyReading {
    pub server: ServerId,
    /// `None` counts as busy.
    pub jobs: Option<Amount>,
    /// Why there is no number.
    pub cause: Option<String>,
    /// The connection was refused, or the query has no series for the server.
    #[serde(default)]
    pub absent: bool,
}

impl BusyReading {
    pub fn is_idle(&self) -> bool {
        self.jobs == Some(Amount(0))
    }
}
