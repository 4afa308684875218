use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{HoldBack, Metric, Minute, Time};

/// Conditions whose start is in the log and whose end is not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episodes {
    pub hold_backs: Vec<(Minute, HoldBack)>,
    pub stale_since: BTreeMap<Metric, Minute>,
    pub brake_since: Option<Minute>,
    pub scheduled: Scheduled,
}

/// The schedules in force, each as its servers and its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheduled {
    pub floor: Option<(u32, Minute)>,
    pub off_hours: Option<(u32, Minute)>,
}

/// When each of these became what it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Onsets {
    pub settings: Time,
    pub blueprint: Time,
    pub inventory_error: Time,
    pub skipping: Time,
    pub strangers: Time,
    pub seed_lost: Time,
    /// The load balancer's id, which is new after it was rebuilt.
    pub balancer: Time,
}
