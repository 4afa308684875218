//! Decisions in format 1. Frozen: the order of fields and variants is the format.

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
pub struct Decision {
    pub minute: Minute,
    pub revision: u32,
    pub seen: Seq,
    pub mode: Mode,
    pub size: u32,
    pub counted: u32,
    pub floor: u32,
    pub scale_out: Vec<RuleTest>,
    pub scale_in: Vec<RuleTest>,
    pub headroom: Vec<HeadroomTest>,
    pub last_change: Minute,
    pub needed: u32,
    pub asked: u32,
    pub granted: u32,
    pub caps: Vec<CapTest>,
    pub removed: Vec<Removal>,
    pub out_stopped_by: Vec<Stop>,
    pub in_stopped_by: Vec<Stop>,
    pub forecast: Option<Forecast>,
}

#[derive(Serialize, Deserialize)]
pub struct RuleTest {
    pub metric: Metric,
    pub threshold: Amount,
    pub minutes: u32,
    pub until: Minute,
    pub missing: u32,
    pub closest: Option<Amount>,
    pub mean: Option<Amount>,
    pub verdict: Verdict,
    pub needs: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    DoesNotHold,
    Unmeasured,
}

#[derive(Serialize, Deserialize)]
pub struct HeadroomTest {
    pub metric: Metric,
    pub after_removal: Option<Amount>,
    pub limit: Amount,
    pub verdict: Verdict,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the names are frozen")]
pub enum Cap {
    Max,
    TargetLimit,
    RateCap,
    CostGuard,
    MonthlyCeiling,
    MaxServers,
    NoStock,
    Quota,
    Rejected,
    FailedBoots,
    Template,
}

#[derive(Serialize, Deserialize)]
pub struct CapTest {
    pub cap: Cap,
    pub used: Option<u32>,
    pub limit: Option<u32>,
    pub spent: Option<Money>,
    pub ceiling: Option<Money>,
    pub frees_at: Option<Minute>,
    pub withheld: u32,
}

#[derive(Serialize, Deserialize)]
pub struct HoldBack {
    pub cap: Cap,
    pub needed: u32,
    pub size: u32,
    pub asked: u32,
    pub granted: u32,
    pub used: Option<u32>,
    pub limit: Option<u32>,
    pub spent: Option<Money>,
    pub ceiling: Option<Money>,
    pub frees_at: Option<Minute>,
    pub detail: Option<Text>,
}

#[derive(Serialize, Deserialize)]
pub struct Removal {
    pub server: ServerRef,
    pub cause: RemoveCause,
    pub outdated: bool,
    pub paid_until: Option<Time>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    NoRule,
    Unmeasured,
    RuleDoesNotHold,
    EnoughAlready,
    Capped,
    Paused,
    Strangers,
    Retiring,
    Growing,
    Cooldown,
    NoNewFigure,
    Settling,
    Floor,
    NoHeadroom,
    NoCandidate,
    Brake,
    Frozen,
    Renewing,
    Shrinking,
    Needed,
    PaidHour,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    NoRecentInventory,
    RateLimited,
}

#[derive(Serialize, Deserialize)]
pub struct Forecast {
    pub until: Minute,
    pub lead_minutes: u32,
    pub load: Amount,
    pub basis: Basis,
    pub level: Amount,
    pub trend: Amount,
    pub daily_rise: Amount,
    pub days: u32,
    pub headroom: Amount,
    pub headroom_from: Headroom,
    pub forecasts_judged: u32,
    pub needs: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Cpu,
    Requests,
    PinnedCpu,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Headroom {
    TooLittleHistory,
    PastErrors,
    PastErrorsByNoise,
    Noise,
}

#[derive(Serialize, Deserialize)]
pub struct PastLoad {
    pub until: Minute,
    pub cpu: Vec<Option<Amount>>,
    pub requests: Vec<Option<Amount>>,
}
