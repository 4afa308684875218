//! Schedules: when each raises the floor, in its own time zone, and the bounds that follow.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::off_hours;
use crate::state::episodes::Scheduled;
use chrono::TimeDelta;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use tidemark_events::{Minute, Schedule, Start, Time};

use super::zones::Zone;
use crate::Group;

/// No zone moves its clocks by more.
const LARGEST_SHIFT: TimeDelta = TimeDelta::hours(2);
const MOST_REMEMBERED_PATTERNS: usize = 256;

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

/// Parsing takes longer than the rest of a decision.
fn remembered_cron(pattern: &str) -> Option<Cron> {
    thread_local! {
        static PARSED: RefCell<BTreeMap<String, Cron>> = const { RefCell::new(BTreeMap::new()) };
    }
    PARSED.with_borrow_mut(|parsed| {
        if !parsed.contains_key(pattern) {
            if parsed.len() >= MOST_REMEMBERED_PATTERNS {
                parsed.clear();
            }
            parsed.insert(pattern.to_owned(), cron(pattern)?);
        }
        parsed.get(pattern).cloned()
    })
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

pub(super) fn first_start_after(schedule: &Schedule, after: Minute) -> Option<Minute> {
    Some(match &schedule.start {
        Start::At(time) => Some(time.minute()).filter(|start| *start > after)?,
        Start::Cron { pattern, timezone } => {
            // The pattern is matched against wall-clock times, so that daylight saving is handled
            // in one place.
            let zone = Zone::named(timezone)?;
            let earliest = zone.wall_clock(after.start())? - LARGEST_SHIFT;
            let starts = remembered_cron(pattern)?.iter_after(earliest.and_utc());
            starts
                .filter_map(|local| zone.instant(local.naive_utc()))
                .map(Time::minute)
                .find(|start| *start > after)?
        }
    })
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

pub fn runs(group: &Group, minute: Minute) -> impl Iterator<Item = ScheduleRun> {
    raising(group).filter_map(move |schedule| upcoming(schedule, minute))
}

fn raising(group: &Group) -> impl Iterator<Item = &Schedule> {
    group
        .settings()
        .schedules
        .iter()
        .filter(|it| it.max.is_none())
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
    raising(group).filter_map(next).min_by_key(|run| run.from)
}

/// What the schedules say of this minute.
pub fn scheduled(group: &Group, minute: Minute) -> Scheduled {
    Scheduled {
        floor: in_force(group, minute).map(|run| (run.servers, run.until)),
        off_hours: off_hours::in_force(group, minute).map(|run| (run.max, run.until)),
    }
}

/// The sizes that a group is kept between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub floor: u32,
    pub max: u32,
}

impl Bounds {
    pub fn at(group: &Group, minute: Minute) -> Self {
        Self::under(group, scheduled(group, minute), minute)
    }

    /// `min` and other schedules yield to off hours, and those to a `scale` order's hold.
    pub fn under(group: &Group, scheduled: Scheduled, minute: Minute) -> Self {
        let settings = group.settings();
        let held = group.hold_in(minute).map_or(0, |hold| hold.size);
        let raised = scheduled.floor.map_or(0, |it| it.0).max(settings.min);
        let lowered = scheduled.off_hours.map_or(u32::MAX, |it| it.0);
        Self {
            floor: raised.min(lowered).max(held),
            max: lowered.max(held).min(settings.max),
        }
    }
}
