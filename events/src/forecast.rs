use serde::{Deserialize, Serialize};

use crate::{Amount, Minute};

/// What `auto` expected when it decided. Amounts are in servers: 1 keeps one server's CPU fully
/// busy, or under another metric keeps one server at that metric's limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forecast {
    /// The newest minute whose metric was due. Later minutes are known from requests alone.
    pub until: Minute,
    /// How far ahead the forecast looks.
    pub lead_minutes: u32,
    /// The load of the newest minute.
    pub load: Amount,
    pub basis: Basis,
    pub level: Amount,
    /// What the last minutes add to `level`. `daily_rise` is what earlier hours and days add.
    /// Neither is negative.
    pub trend: Amount,
    pub daily_rise: Amount,
    /// How many earlier days `daily_rise` is the median of.
    pub days: u32,
    /// The highest load expected in the first minutes after the lead. `None` in release 0.1.
    #[serde(default)]
    pub expected: Option<Amount>,
    pub headroom: Amount,
    pub headroom_from: Headroom,
    /// How many earlier forecasts have been compared with the load that came.
    pub forecasts_judged: u32,
    pub needs: u32,
    /// The percentage of the last days' minutes in which this headroom would have been too small.
    #[serde(default)]
    pub overloaded_percent: Option<Amount>,
}

/// What a minute's load was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Cpu,
    Requests,
    /// The CPU is saturated and no other metric shows the load, so a higher load is assumed.
    PinnedCpu,
    /// The metric that the settings name in place of the CPU.
    Metric,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Headroom {
    TooLittleHistory,
    /// A fixed margin above the forecast, in servers.
    PastErrors,
    /// A multiple of the forecast's mean error.
    PastErrorsByNoise,
    /// Only in release 0.1.
    Noise,
    ShareOfForecast,
    ShareOfLastHour,
    ConstantFleet,
}
