//! Schedules: when each raises the floor, in its own time zone.

use chrono::TimeDelta;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use tidemark_events::{Minute, Schedule, Start, Time};

use super::zones::Zone;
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
        .parse(&without_sunday_ranges(pattern))
        .ok()
}

/// Sunday is both 0 and 7, and croner takes a range that ends in its name to end in 7. From Sunday
/// to Sunday would then be the whole week.
fn without_sunday_ranges(pattern: &str) -> String {
    let Some((others, weekdays)) = pattern.trim().rsplit_once(char::is_whitespace) else {
        return pattern.to_owned();
    };
    let is_sunday = |day: &str| day == "0" || day == "7" || day.eq_ignore_ascii_case("sun");
    let mut items = Vec::new();
    for item in weekdays.split(',') {
        let range = item.split_once('/').map_or(item, |(range, _)| range);
        let is_one_sunday = range.split_once('-').is_some_and(|(first, last)| {
            is_sunday(first) && is_sunday(last) && (last != "7" || first == "7")
        });
        items.push(if is_one_sunday { "0" } else { item });
    }
    format!("{others} {}", items.join(","))
}

/// The first run that has not ended by `minute`.
pub fn upcoming(schedule: &Schedule, minute: Minute) -> Option<ScheduleRun> {
    let after = minute - schedule.duration.whole_minutes();
    let start = match &schedule.start {
        Start::At(time) => Some(time.minute()).filter(|start| *start > after)?,
        Start::Cron { pattern, timezone } => {
            // The pattern is matched against wall-clock times, so that daylight saving is handled
            // in one place.
            let zone = Zone::named(timezone)?;
            let earliest = zone.wall_clock(after.start())? - LARGEST_SHIFT;
            let starts = cron(pattern)?.iter_after(earliest.and_utc());
            starts
                .filter_map(|local| zone.instant(local.naive_utc()))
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
