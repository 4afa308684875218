//! The last week's levels, and the rise that followed this time of day in it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

use super::SERVER;

pub(super) const KEPT: u32 = 7;
const SLOT_MINUTES: i64 = 5;
const SLOTS_A_DAY: i64 = 1440 / SLOT_MINUTES;
/// Added to both ends of a ratio, so that a rise from almost nothing is not taken for a large one.
const BASE: i64 = SERVER / 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Days {
    newest: i64,
    /// Newest first. Each slot has its lowest level in thousandths, so a short spike leaves no
    /// mark.
    slots: VecDeque<Option<u32>>,
}

impl Days {
    pub fn note(&mut self, minute: Minute, level: i64) {
        let (slot, most) = (
            minute.0.div_euclid(SLOT_MINUTES),
            i64::from(KEPT) * SLOTS_A_DAY + 1,
        );
        for _ in 0..(slot - self.newest).min(most) {
            self.slots.truncate(most as usize);
            self.slots.push_front(None);
        }
        self.newest = slot;
        let level = u32::try_from(level / 1000).unwrap_or(u32::MAX);
        if let Some(lowest) = self.slots.front_mut() {
            *lowest = Some(lowest.map_or(level, |lowest| lowest.min(level)));
        }
    }

    /// The median of the earlier days' rises, scaled to today's level, and how many days had one.
    pub fn rise(&self, minute: Minute, lead: u32, level: i64) -> (i64, u32) {
        let slots_ahead = i64::from(lead.div_ceil(SLOT_MINUTES as u32)) + 1;
        let on_day = |ago: u32| {
            let slot = minute.0.div_euclid(SLOT_MINUTES) - i64::from(ago) * SLOTS_A_DAY;
            let then = self.level(slot)?;
            let highest = (1..=slots_ahead)
                .filter_map(|ahead| self.level(slot + ahead))
                .max()?;
            Some((highest - then).clamp(0, then + BASE) * 1000 / (then + BASE))
        };
        let (mut thousandths, mut days) = ([0; KEPT as usize], 0);
        for rise in (1..=KEPT).filter_map(on_day) {
            (thousandths[days], days) = (rise, days + 1);
        }
        thousandths[..days].sort_unstable();
        (
            thousandths[days.saturating_sub(1) / 2] * (level + BASE) / 1000,
            days as u32,
        )
    }

    fn level(&self, slot: i64) -> Option<i64> {
        let thousandths = (*self.slots.get(usize::try_from(self.newest - slot).ok()?)?)?;
        Some(i64::from(thousandths) * 1000)
    }
}
