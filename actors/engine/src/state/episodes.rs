use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_events::{HoldBack, Metric, Minute, Time};

/// Conditions whose start is in the log and whose end is not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Episodes {
    pub hold_backs: Vec<(Minute, HoldBack)>,
    pub stale_since: BTreeMap<Metric, Minute>,
    pub brake_since: Option<Minute>,
    /// The servers and the end of the schedule in force.
    pub schedule: Option<(u32, Minute)>,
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
