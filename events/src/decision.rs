use serde::{Deserialize, Serialize};

use crate::{Amount, Metric, Minute, Mode, Money, Reason, RemoveCause, Seq, ServerRef};

/// One minute's decision for one group, with the numbers of every test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub minute: Minute,
    pub revision: u32,
    /// The last event of the group or its project that the decision saw.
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
    /// Every cap that `asked` was tested against, whether it withheld servers or not.
    pub caps: Vec<CapTest>,
    pub removed: Vec<Removal>,
    pub out_stopped_by: Vec<Stop>,
    pub in_stopped_by: Vec<Stop>,
    /// Set under `auto`, unless the load is unknown.
    pub forecast: Option<crate::Forecast>,
    /// What woke an empty group.
    #[serde(default)]
    pub wake: Option<Wake>,
    /// Under the brake: the unhealthy servers in `size`, which did not count as carrying load.
    #[serde(default)]
    pub left_out: u32,
    #[serde(default)]
    pub queue: Option<crate::QueueTest>,
}

impl Decision {
    /// Whether the decision adds or removes a server, or in observe mode would.
    pub fn acts(&self) -> bool {
        self.granted > 0 || !self.removed.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wake {
    pub metric: Metric,
    pub total: Amount,
    pub needs: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleTest {
    pub metric: Metric,
    pub threshold: Amount,
    pub minutes: u32,
    pub until: Minute,
    pub missing: u32,
    /// The figure nearest to failing the rule: the lowest for scale-out, the highest for scale-in.
    pub closest: Option<Amount>,
    pub mean: Option<Amount>,
    pub verdict: Verdict,
    /// The servers that a scale-out rule needs, if it holds.
    pub needs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    DoesNotHold,
    Unmeasured,
}

/// Would fewer servers have carried the last minutes' highest load?
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadroomTest {
    pub metric: Metric,
    pub after_removal: Option<Amount>,
    pub limit: Amount,
    pub verdict: Verdict,
    /// How many servers the test takes away.
    #[serde(default = "crate::one")]
    pub fewer: u32,
    /// No server would be left, so the test compares the highest total with `wake_above`.
    #[serde(default)]
    pub is_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Max,
    TargetLimit,
    RateCap,
    CostGuard,
    MonthlyCeiling,
    MaxServers,
    NoStock,
    Quota,
    /// Hetzner rejected the last create for a reason other than stock or quota.
    Rejected,
    /// The last new servers never became healthy.
    FailedBoots,
    Template,
    /// The `before_create` hook failed.
    Hook,
    OffHours,
    /// The template's pool has no free address.
    PrimaryIps,
}

impl Cap {
    /// Whether the cap is a back-off after a failure: a wait before a try that may fail too.
    pub fn is_backoff(self) -> bool {
        matches!(
            self,
            Self::NoStock
                | Self::Quota
                | Self::Rejected
                | Self::FailedBoots
                | Self::Hook
                | Self::PrimaryIps
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CapTest {
    pub cap: Cap,
    /// Servers in use and allowed, for the caps that count servers.
    pub used: Option<u32>,
    pub limit: Option<u32>,
    /// For the monthly ceiling.
    pub spent: Option<Money>,
    pub ceiling: Option<Money>,
    pub frees_at: Option<Minute>,
    pub withheld: u32,
}

impl CapTest {
    /// `used` plus the servers that the same decision granted, for a cap that withholds servers.
    pub fn used_after(&self, granted: u32) -> Option<u32> {
        let (before, limit) = self.used.zip(self.limit)?;
        Some(before.max(limit.min(before + granted)))
    }
}

/// Servers that a group needs and that a cap withholds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Why the last create failed.
    pub detail: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    pub server: ServerRef,
    pub cause: RemoveCause,
    pub outdated: bool,
    pub paid_until: Option<crate::Time>,
    /// What the server last waited for, if it never became healthy.
    #[serde(default)]
    pub waited_for: Option<String>,
    /// The server's location, if it was chosen because the group has most servers there.
    #[serde(default)]
    pub fullest: Option<String>,
    /// How many of the oldest servers are removed last, to reach the monthly price. `is_old` says
    /// whether this server is among them.
    #[serde(default)]
    pub spared: u32,
    #[serde(default)]
    pub is_old: bool,
    /// If the server was chosen for its price: its cost until the month ends, and that of the
    /// cheapest other server.
    #[serde(default)]
    pub dearest: Option<(Money, Money)>,
}

/// What kept a decision from growing or from shrinking the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The forecast, or the queue's recent peak, needs every counted server.
    Needed,
    /// No surplus server is near the end of its paid hour.
    PaidHour,
    AnotherController,
    /// The group is empty, and no total is above `wake_above`.
    Asleep,
    /// No server that may go is idle.
    Busy,
    /// The servers whose paid hour is ending are old, and stay to reach the monthly price.
    MonthlyPrice,
    /// A server that was added under the brake has failed too.
    ReliefFailed,
    /// The `route` hook fails, so no server could be taken out of the proxy.
    RouteFailing,
}

/// Why a minute has no decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    NoRecentInventory,
    RateLimited,
    /// The minute had passed before the group got to it.
    Late,
}
