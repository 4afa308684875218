//! The floor and the ceiling, as `min`, `max`, the schedules and a `scale` order make them.

use tidemark_events::{Minute, Settings};

use super::state::{Scheduled, Sizing};
use super::{off_hours, schedule};

/// What the schedules say of this minute.
pub fn scheduled(settings: &Settings, minute: Minute) -> Scheduled {
    Scheduled {
        floor: schedule::in_force(settings, minute).map(|run| (run.servers, run.until)),
        off_hours: off_hours::in_force(settings, minute).map(|run| (run.max, run.until)),
    }
}

/// The sizes that a group is kept between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub floor: u32,
    pub max: u32,
}

impl Bounds {
    /// Off hours override `min` and other schedules. A `scale` order's hold overrides off hours.
    pub fn under(
        settings: &Settings,
        sizing: &Sizing,
        scheduled: Scheduled,
        minute: Minute,
    ) -> Self {
        let held = sizing.hold_in(minute).map_or(0, |hold| hold.size);
        let raised = scheduled.floor.map_or(0, |it| it.0).max(settings.min);
        let lowered = scheduled.off_hours.map_or(u32::MAX, |it| it.0);
        Self {
            floor: raised.min(lowered).max(held),
            max: lowered.max(held).min(settings.max),
        }
    }
}
