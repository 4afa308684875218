//! The drill takes one server through its life, to prove a group on the user's own project.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Reason;

/// A drill's steps, in order. A drill skips the steps that its group does not use.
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

/// Undocumented behaviour of Hetzner's API that a drill observed. `None` where it could not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurements {
    /// How many minutes old the newest value was when it was read.
    pub delay_minutes: u32,
    /// Whether the next read changed that newest value.
    pub is_revised: Option<bool>,
    /// The step of an answer whose series have fewer than 500 points each, but more together.
    pub long_read_step_seconds: Option<u32>,
    /// Whether an answer with no points still has the series.
    pub keeps_empty_series: Option<bool>,
    /// Points that are not finite numbers.
    pub unusable_points: u32,
    pub general_limit: Option<u32>,
    pub action_limit: Option<u32>,
    pub host_ahead_seconds: Option<i64>,
}
