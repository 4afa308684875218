//! Schedules: when each raises the floor, in its own time zone.

use chrono::{NaiveDateTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use tidemark_events::{Minute, Schedule, Start, Time};

use crate::Group;

/// No zone moves its clocks by more.
const LARGEST_SHIFT: TimeDelta = TimeDelta::hours(2);

/// One run of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScheduleRun {
    pub servers: u32,
    /// The floor rises here, a lead before the start.
    pub from: Minute,
    pub start: Minute,
    pub until: Minute,
}

pub fn cron(pattern: &str) -> Option<Cron> {
    CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build()
        .parse(pattern)
        .ok()
}

/// A time that the clocks skip falls right after the gap, and one that they repeat counts the first time.
pub fn instant(local: NaiveDateTime, zone: Tz) -> Option<Time> {
    let mut from_then =
        (0..=24 * 60).filter_map(|minutes| local.checked_add_signed(TimeDelta::minutes(minutes)));
    from_then
        .find_map(|local| zone.from_local_datetime(&local).earliest())
        .map(|time| Time(time.timestamp()))
}

/// The first run that has not ended by `minute`.
pub fn upcoming(schedule: &Schedule, minute: Minute) -> Option<ScheduleRun> {
    let after = minute - schedule.duration.whole_minutes();
    let start = match &schedule.start {
        Start::At(time) => Some(time.minute()).filter(|start| *start > after)?,
        Start::Cron { pattern, timezone } => {
            // The pattern is matched against wall-clock times, so that daylight saving is handled in one place.
            let zone: Tz = timezone.parse().ok()?;
            let earliest = after.start().utc().with_timezone(&zone).naive_local() - LARGEST_SHIFT;
            let starts = cron(pattern)?.iter_after(earliest.and_utc());
            starts
                .filter_map(|local| instant(local.naive_utc(), zone))
                .map(Time::minute)
                .find(|start| *start > after)?
        }
    };
    let from = start - schedule.lead.whole_minutes();
    Some(ScheduleRun {
        servers: schedule.servers,
        from,
        start,
        until: start + schedule.duration,
    })
}

pub fn runs(group: &Group, minute: Minute) -> impl Iterator<Item = ScheduleRun> {
    group
        .settings()
        .schedules
        .iter()
        .filter_map(move |schedule| upcoming(schedule, minute))
}

/// Of several schedules, the highest wins.
pub fn in_force(group: &Group, minute: Minute) -> Option<ScheduleRun> {
    runs(group, minute)
        .filter(|run| run.from <= minute)
        .max_by_key(|run| (run.servers, run.until))
}

pub fn next_run(group: &Group, minute: Minute) -> Option<ScheduleRun> {
    let next = |schedule| match upcoming(schedule, minute)? {
        running if running.from <= minute => upcoming(schedule, running.until),
        later => Some(later),
    };
    group
        .settings()
        .schedules
        .iter()
        .filter_map(next)
        .min_by_key(|run| run.from)
}

/// The highest of `min`, the servers of the schedule in force and a `scale` order's hold.
pub fn floor(group: &Group, scheduled: Option<u32>, minute: Minute) -> u32 {
    let held = group.hold_in(minute).map(|hold| hold.size);
    scheduled.max(held).unwrap_or(0).max(group.settings().min)
}
