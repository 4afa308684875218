//! The drill takes one server through its life, to prove a group on the user's own project.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Reason;

/// In the order in which they are taken. A drill leaves out those that its group has no use for.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DrillStep {
    BeforeCreate,
    Create,
    Boot,
    BeforeServe,
    Deploy,
    Ready,
    Attach,
    Metrics,
    BeforeRemove,
    Drain,
    Busy,
    Shutdown,
    Rebuild,
    Delete,
    AfterDelete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DrillFailure {
    pub step: DrillStep,
    pub cause: Reason,
}

/// What Hetzner's API showed of things that it does not document. `None` where it did not show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurements {
    /// From the newest minute of an answer to the minute of its read.
    pub delay_minutes: u32,
    /// Whether the next read changed that minute.
    pub is_revised: Option<bool>,
    /// The step of an answer whose series each have fewer than 500 points, and together more.
    pub long_read_step_seconds: Option<u32>,
    /// Whether an answer with no points still has the series.
    pub keeps_empty_series: Option<bool>,
    /// Points that are not finite numbers.
    pub unusable_points: u32,
    pub general_limit: Option<u32>,
    pub action_limit: Option<u32>,
    pub host_ahead_seconds: Option<i64>,
}
