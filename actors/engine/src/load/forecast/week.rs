//! The last week's load, and the rise that followed the same moment of earlier hours and days.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::Minute;

/// A server is paid for by the hour, so what counts is the highest load of some minutes.
pub const HORIZON_MINUTES: u32 = 12;
pub(super) const DAYS: u32 = 7;
const SLOT_MINUTES: i64 = 5;
const SLOTS: usize = DAYS as usize * 1440 / SLOT_MINUTES as usize + 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Week {
    newest: i64,
    /// Newest first.
    slots: VecDeque<Option<Slot>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Slot {
    highest: f32,
    level_at_its_end: f32,
}

/// The rise from the level at an earlier moment to the highest load of that moment's horizon.
pub(super) struct Rises {
    /// The mean of the last three hours.
    pub hourly: f64,
    /// The median over the weekdays, or at a weekend over the weekend days.
    pub daily: f64,
    pub weekly: f64,
    /// How many days `daily` rests on.
    pub days: u32,
}

impl Week {
    pub fn note(&mut self, minute: Minute, load: f64, level: f64) {
        let slot = minute.0.div_euclid(SLOT_MINUTES);
        for _ in 0..(slot - self.newest).min(SLOTS as i64) {
            self.slots.truncate(SLOTS - 1);
            self.slots.push_front(None);
        }
        self.newest = slot;
        if let Some(slot) = self.slots.front_mut() {
            let highest = slot.map_or(0.0, |it| it.highest).max(load as f32);
            *slot = Some(Slot {
                highest,
                level_at_its_end: level as f32,
            });
        }
    }

    /// Moves the week by `minutes`, rounded to the nearest slot.
    pub fn shift(&mut self, minutes: i64) {
        self.newest += (minutes + SLOT_MINUTES / 2).div_euclid(SLOT_MINUTES);
    }

    pub fn rises(&self, now: Minute, lead: u32) -> Rises {
        let (mut sum, mut hours) = (0.0, 0.0_f64);
        for rise in (1..=3).filter_map(|ago| self.rise(now - ago * 60, lead)) {
            (sum, hours) = (sum + rise, hours + 1.0);
        }
        let days = || (1..=DAYS).map(|ago| now - ago * 1440);
        let (mut daily, mut count) =
            self.median(days().filter(|it| is_weekend(*it) == is_weekend(now)), lead);
        if count == 0 {
            (daily, count) = self.median(days(), lead);
        }
        Rises {
            hourly: sum / hours.max(1.0),
            daily,
            weekly: self.rise(now - DAYS * 1440, lead).unwrap_or(daily),
            days: count,
        }
    }

    fn median(&self, moments: impl Iterator<Item = Minute>, lead: u32) -> (f64, u32) {
        let (mut rises, mut count) = ([0.0; DAYS as usize], 0);
        for (slot, rise) in rises
            .iter_mut()
            .zip(moments.filter_map(|it| self.rise(it, lead)))
        {
            (*slot, count) = (rise, count + 1);
        }
        rises[..count].sort_unstable_by(f64::total_cmp);
        (rises[count.saturating_sub(1) / 2], count as u32)
    }

    fn rise(&self, then: Minute, lead: u32) -> Option<f64> {
        let slot_of = |minute: Minute| minute.0.div_euclid(SLOT_MINUTES);
        let before = self.slot(slot_of(then) - 1)?.level_at_its_end;
        let after = self.slot(slot_of(then))?.level_at_its_end;
        let progress = (then.0.rem_euclid(SLOT_MINUTES) + 1) as f32 / SLOT_MINUTES as f32;
        let mut highest = 0.0_f32;
        for slot in slot_of(then + lead)..=slot_of(then + lead + HORIZON_MINUTES - 1) {
            highest = highest.max(self.slot(slot)?.highest);
        }
        Some((highest - (before + (after - before) * progress)).into())
    }

    fn slot(&self, slot: i64) -> Option<Slot> {
        *self.slots.get(usize::try_from(self.newest - slot).ok()?)?
    }
}

/// In UTC. 1970 began on a Thursday.
fn is_weekend(minute: Minute) -> bool {
    (minute.start().day() + 3).rem_euclid(7) >= 5
}
