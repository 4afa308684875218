//! Schedules that lower the ceiling.

use chrono::TimeDelta;
use tidemark_events::{Minute, Schedule, Settings, Start};

use super::cron::first_start_after;
use super::zones::Zone;

/// No time zone moves its clocks by more than this.
const LARGEST_SHIFT_MINUTES: u32 = 120;
/// Enough for a cron that fires every minute to get past the largest shift, in either direction.
const MOST_RUNS_LOOKED_AT: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffHours {
    pub max: u32,
    pub start: Minute,
    /// When the ceiling rises again: the schedule's `lead` before `end`.
    pub until: Minute,
    pub end: Minute,
}

/// The lowest ceiling in force. A run's `lead` does not lift the ceiling if another run follows it.
pub fn in_force(settings: &Settings, minute: Minute) -> Option<OffHours> {
    let bridged = |run: OffHours| {
        if minute < run.until {
            return Some(run);
        }
        let next = covering(settings, run.end).min_by_key(|it| it.max)?;
        Some(OffHours {
            max: run.max.max(next.max),
            start: run.start,
            ..next
        })
    };
    let runs = covering(settings, minute).filter_map(bridged);
    runs.filter(|it| it.max < settings.max)
        .min_by_key(|it| (it.max, std::cmp::Reverse(it.until)))
}

pub fn next(settings: &Settings, minute: Minute) -> Option<OffHours> {
    let schedules = settings.schedules.iter();
    schedules
        .filter_map(|it| run_after(it, minute))
        .min_by_key(|run| run.start)
}

/// Of each schedule, the first run that has started and not ended.
fn covering(settings: &Settings, minute: Minute) -> impl Iterator<Item = OffHours> {
    settings.schedules.iter().filter_map(move |schedule| {
        let earliest = minute - (schedule.duration.whole_minutes() + LARGEST_SHIFT_MINUTES);
        let runs = std::iter::successors(run_after(schedule, earliest), |run| {
            run_after(schedule, run.start)
        });
        runs.take(MOST_RUNS_LOOKED_AT)
            .take_while(|run| run.start <= minute)
            .find(|run| minute < run.end)
    })
}

fn run_after(schedule: &Schedule, after: Minute) -> Option<OffHours> {
    let max = schedule.max?;
    let start = first_start_after(schedule, after)?;
    let end = end_of(schedule, start)?;
    Some(OffHours {
        max,
        start,
        until: end - schedule.lead.whole_minutes(),
        end,
    })
}

/// The duration is counted on the zone's clocks, so that a night from 20:00 to 07:00 ends at 07:00
/// also when summer time begins.
fn end_of(schedule: &Schedule, start: Minute) -> Option<Minute> {
    let Start::Cron { timezone, .. } = &schedule.start else {
        return Some(start + schedule.duration);
    };
    let zone = Zone::named(timezone)?;
    let duration = TimeDelta::minutes(schedule.duration.whole_minutes().into());
    Some(
        zone.instant(zone.wall_clock(start.start())? + duration)?
            .minute(),
    )
}
