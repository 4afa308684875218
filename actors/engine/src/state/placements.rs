//! Where new servers can be made, and how each choice and each image has fared.

use serde::{Deserialize, Serialize};
use tidemark_events::{Minute, Placement};

use super::backoff::Backoff;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placements {
    /// One for each of the blueprint's, in its order.
    pub choices: Vec<Choice>,
    /// The one that served last comes first.
    pub images: Vec<ImageRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub placement: Placement,
    pub refused: Option<Backoff>,
    pub failed_boots: Option<Backoff>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageRecord {
    pub image: u64,
    pub architecture: String,
    pub has_served: bool,
    pub failed_boots: u32,
}

impl Choice {
    /// The one of its back-offs that lasts longer.
    pub fn backoff(&self, now: Minute) -> Option<&Backoff> {
        let both = self.refused.iter().chain(&self.failed_boots);
        both.filter(|backoff| backoff.is_remembered(now))
            .max_by_key(|backoff| backoff.until)
    }
}
