//! When a schedule starts, in its own time zone.

use std::cell::RefCell;
use std::collections::BTreeMap;

use chrono::TimeDelta;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use tidemark_events::{Minute, Schedule, Start, Time};

use super::zones::Zone;

/// No time zone moves its clocks by more than this.
const LARGEST_SHIFT: TimeDelta = TimeDelta::hours(2);
const MOST_REMEMBERED_PATTERNS: usize = 256;

pub fn cron(pattern: &str) -> Option<Cron> {
    CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build()
        .parse(&without_sunday_ranges(pattern))
        .ok()
}

/// Caches parsed patterns, since parsing takes longer than the rest of a decision.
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

/// Rewrites a range from Sunday to Sunday as `0`. Sunday is both 0 and 7, and croner reads `sun` at
/// the end of a range as 7, which would make the range the whole week.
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
