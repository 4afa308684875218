use serde::{Deserialize, Serialize};

use crate::{Amount, Minute};

/// What `auto` expected when it decided. Every amount is in servers' worth: 1 keeps a server fully
/// busy, or under another metric than the CPU at its limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forecast {
    /// The newest minute whose metric was due. Later ones are known from requests alone.
    pub until: Minute,
    /// How far ahead it looks.
    pub lead_minutes: u32,
    /// Of the newest minute.
    pub load: Amount,
    pub basis: Basis,
    pub level: Amount,
    /// What the last minutes, and what earlier hours and days, add to the level. Never negative.
    pub trend: Amount,
    pub daily_rise: Amount,
    /// How many earlier days `daily_rise` is the median of.
    pub days: u32,
    /// The highest load of the first minutes after the lead. `None` in release 0.1.
    #[serde(default)]
    pub expected: Option<Amount>,
    pub headroom: Amount,
    pub headroom_from: Headroom,
    /// How many earlier forecasts have been compared with the load that came.
    pub forecasts_judged: u32,
    pub needs: u32,
    /// Of the last days' minutes, those that this headroom would not have been enough in.
    #[serde(default)]
    pub overloaded_percent: Option<Amount>,
}

/// What a minute's load was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Cpu,
    Requests,
    /// The CPU is at its top and nothing else shows the load, so more is assumed.
    PinnedCpu,
    /// The metric that the settings name in place of the CPU.
    Metric,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Headroom {
    TooLittleHistory,
    /// So many servers above the forecast.
    PastErrors,
    /// So many times the forecast's mean error.
    PastErrorsByNoise,
    /// Only in release 0.1.
    Noise,
    ShareOfForecast,
    ShareOfLastHour,
    ConstantFleet,
}
