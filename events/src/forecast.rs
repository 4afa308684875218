use serde::{Deserialize, Serialize};

use crate::{Amount, Minute};

/// What `auto` expected when it decided. Every amount is in servers' worth: 1 keeps a server fully
/// busy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forecast {
    /// The newest minute whose CPU was due. Later ones are known from requests alone.
    pub until: Minute,
    /// How far ahead it looks.
    pub lead_minutes: u32,
    /// Of the newest minute.
    pub load: Amount,
    pub basis: Basis,
    pub level: Amount,
    /// The two estimates of the coming rise. The larger is added to the level.
    pub trend: Amount,
    pub daily_rise: Amount,
    /// How many earlier days `daily_rise` is the median of.
    pub days: u32,
    pub headroom: Amount,
    pub headroom_from: Headroom,
    /// How many earlier forecasts have been compared with the load that came.
    pub forecasts_judged: u32,
    pub needs: u32,
}

/// What a minute's load was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Cpu,
    Requests,
    /// The CPU is at its top and nothing else shows the load, so more is assumed.
    PinnedCpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Headroom {
    TooLittleHistory,
    PastErrors,
    PastErrorsByNoise,
    Noise,
}
