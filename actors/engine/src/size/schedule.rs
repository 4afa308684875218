//! Schedules that raise the floor.

use tidemark_events::{Minute, Schedule, Settings, Start, Time};

use super::cron::first_start_after;

/// One run of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScheduleRun {
    pub servers: u32,
    /// When the floor rises: the schedule's `lead` before `start`.
    pub from: Minute,
    pub start: Minute,
    pub until: Minute,
}

/// The first run that has not ended by `minute`.
pub fn upcoming(schedule: &Schedule, minute: Minute) -> Option<ScheduleRun> {
    let start = first_start_after(schedule, minute - schedule.duration.whole_minutes())?;
    let from = start - schedule.lead.whole_minutes();
    Some(ScheduleRun {
        servers: schedule.servers,
        from,
        start,
        until: start + schedule.duration,
    })
}

/// The date of a schedule whose one run has ended.
pub fn passed(schedule: &Schedule, minute: Minute) -> Option<Time> {
    match schedule.start {
        Start::At(date) if upcoming(schedule, minute).is_none() => Some(date),
        _ => None,
    }
}

pub fn runs(settings: &Settings, minute: Minute) -> impl Iterator<Item = ScheduleRun> {
    raising(settings).filter_map(move |schedule| upcoming(schedule, minute))
}

fn raising(settings: &Settings) -> impl Iterator<Item = &Schedule> {
    settings.schedules.iter().filter(|it| it.max.is_none())
}

/// Of several schedules, the highest wins.
pub fn in_force(settings: &Settings, minute: Minute) -> Option<ScheduleRun> {
    runs(settings, minute)
        .filter(|run| run.from <= minute)
        .max_by_key(|run| (run.servers, run.until))
}

pub fn next_run(settings: &Settings, minute: Minute) -> Option<ScheduleRun> {
    let next = |schedule| match upcoming(schedule, minute)? {
        running if running.from <= minute => upcoming(schedule, running.until),
        later => Some(later),
    };
    raising(settings)
        .filter_map(next)
        .min_by_key(|run| run.from)
}
