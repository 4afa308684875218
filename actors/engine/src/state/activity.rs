//! What a group's last day of decisions shows about its settings. Only advice reads this.

use serde::{Deserialize, Serialize};
use tidemark_events::{Amount, Cap, Metric, Minute};

use super::history::Fine;

pub const REMEMBERED_MINUTES: u32 = 24 * 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub resizes: Vec<Resize>,
    pub trial: Option<Trial>,
    pub in_vain: Option<InVain>,
    /// When added servers last left the CPU pinned, and the cap that withheld more.
    pub slowed: Option<(Minute, Cap)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resize {
    pub minute: Minute,
    pub grew: bool,
    pub reached_max: bool,
}

/// A scale-out whose effect is not known yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub minute: Minute,
    pub metric: Metric,
    pub mean: Amount,
    pub counted: u32,
    pub requests: Option<Fine>,
    /// The last cap that withheld servers meanwhile.
    pub withheld_by: Option<Cap>,
}

/// A scale-out that did not lower the metric that asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InVain {
    pub minute: Minute,
    pub metric: Metric,
    pub before: Amount,
    pub after: Amount,
}
