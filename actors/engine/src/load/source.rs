//! When one of Hetzner's sources of metrics was last read, and how late it delivers.

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

/// A source that is later than this counts as missing.
pub const LONGEST_LAG_MINUTES: u32 = 15;
/// A source that is later than this raises a warning.
pub const USUAL_LAG_MINUTES: u32 = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub polled_in: Option<Minute>,
    /// The last two reads that brought a new minute, newest first. A source that has stopped brings
    /// no new minute, and so is never mistaken for a late source.
    deliveries: [Option<Delivery>; 2],
    /// The source's newest minute keeps being revised by the next read.
    pub is_revised: bool,
    /// The minute of the read from which the source's windows have ended earlier.
    pub late_since: Option<Minute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub polled_in: Minute,
    /// The minutes from the newest delivered minute to the read.
    pub lag_minutes: u32,
    /// The read of a counted server failed.
    pub is_partial: bool,
    /// Whether the read revised the previously newest minute. `None` if that cannot be seen.
    pub revises: Option<bool>,
}

impl SourceState {
    pub(crate) fn note(&mut self, mut delivery: Delivery) {
        match self.deliveries[0] {
            // The slow answers of one read come as a second event.
            Some(same_read) if same_read.polled_in == delivery.polled_in => {
                delivery.lag_minutes = delivery.lag_minutes.max(same_read.lag_minutes);
                delivery.revises = same_read.revises.or(delivery.revises);
                delivery.is_partial |= same_read.is_partial;
            }
            earlier => self.deliveries[1] = earlier,
        }
        self.deliveries[0] = Some(delivery);
        if let (Some(revises), Some(earlier)) = (delivery.revises, self.deliveries[1])
            && earlier.revises == Some(revises)
        {
            self.is_revised = revises;
        }
        let is_late = self.delay_minutes() > 0;
        self.late_since = is_late.then_some(self.late_since.unwrap_or(delivery.polled_in));
    }

    /// How late both of the last two deliveries were.
    pub fn lag_minutes(&self) -> u32 {
        let [Some(last), Some(earlier)] = self.deliveries else {
            return 0;
        };
        let steady = last.lag_minutes.min(earlier.lag_minutes);
        if steady > LONGEST_LAG_MINUTES {
            0
        } else {
            steady
        }
    }

    /// How much earlier the source's windows end.
    pub fn delay_minutes(&self) -> u32 {
        self.lag_minutes() + self.provisional_minutes()
    }

    /// A server whose read has failed keeps its provisional reading for a minute longer.
    fn provisional_minutes(&self) -> u32 {
        let are_partial = self
            .deliveries
            .iter()
            .all(|it| it.is_some_and(|it| it.is_partial));
        match self.is_revised {
            true => 1 + u32::from(are_partial),
            false => 0,
        }
    }
}
