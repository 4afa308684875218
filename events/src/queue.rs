//! The `queue` policy, which keeps a server for every `per_server` jobs and adds between minutes.

use serde::{Deserialize, Serialize};

use crate::{Amount, CapTest, Metric, Seq, Span, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue {
    /// The total of the jobs that wait and those that run.
    pub metric: Metric,
    pub per_server: Amount,
    pub spare: u32,
    /// How long the readings must keep asking for a server before it is added.
    pub delay: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueReading {
    pub at: Time,
    pub total: Amount,
}

/// What the reads between minutes have shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueReadings {
    /// Oldest first, starting with the newest reading that is at least `delay` old.
    pub readings: Vec<QueueReading>,
    /// When the total last fell, which shows that jobs get done.
    pub fell_at: Option<Time>,
}

/// The policy's numbers in a minute's decision. `None` where readings are missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueTest {
    pub metric: Metric,
    /// The lowest total of the last `delay`, and the servers that it needs.
    pub total: Option<Amount>,
    pub needs: Option<u32>,
    /// The highest total of the scale-in window, and the servers that stay for it.
    pub highest: Option<Amount>,
    pub keeps: Option<u32>,
}

/// A decision made between two of the once-a-minute decisions. It only adds servers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueDecision {
    pub decided_at: Time,
    pub revision: u32,
    /// The last event of the group or its project that the decision saw.
    pub seen: Seq,
    pub metric: Metric,
    pub read: QueueReadings,
    /// The lowest of the readings.
    pub total: Amount,
    pub size: u32,
    pub needed: u32,
    pub asked: u32,
    pub granted: u32,
    pub caps: Vec<CapTest>,
}
