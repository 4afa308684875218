//! Timestamps: Unix time, or a date in any usual spelling, with or without a zone.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime};
use strum::{Display, EnumString};
use tidemark_events::Time;

use super::Cell;

const PLAIN_DATES: [&str; 12] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%y",
    "%d.%m.%Y",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d-%B-%y",
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%Y%m%d",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"];
const AFTER_A_DATE: [char; 6] = [' ', 'T', 't', ',', ':', '_'];
const CLOCKS: [&str; 5] = [
    "%I:%M:%S%.f %p",
    "%I:%M %p",
    "%H:%M:%S%.f",
    "%H:%M",
    "%H%M%S",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(ascii_case_insensitive, serialize_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    time: Time,
    has_zone: bool,
    /// Its spelling does not say whether the day or the month comes first.
    needs_order: bool,
}

impl Stamp {
    fn exactly(seconds: i64) -> Self {
        Self {
            time: Time(seconds),
            has_zone: true,
            needs_order: false,
        }
    }
}

/// Seconds, or thousandths of them, and so on, from 1973 to 2286.
fn unix(text: &str) -> Option<Stamp> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    let seconds = [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .map(|unit| number / unit)
        .find(|it| (1e8..1e10).contains(it))?;
    Some(Stamp::exactly(seconds as i64))
}

fn parse(text: &str, order: DateOrder) -> Option<Stamp> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(Stamp::exactly(time.timestamp()));
    }
    if let Some(stamp) = unix(text) {
        return Some(stamp);
    }
    if let Ok(time) = DateTime::parse_from_rfc2822(text) {
        return Some(Stamp::exactly(time.timestamp()));
    }
    if let Some(stamp) = PLAIN_DATES.iter().find_map(|format| written(text, format)) {
        return Some(stamp);
    }
    let ordered = match order {
        DateOrder::Dmy => DAY_FIRST,
        DateOrder::Mdy => MONTH_FIRST,
    };
    let stamp = ordered.iter().find_map(|format| written(text, format))?;
    Some(Stamp {
        needs_order: true,
        ..stamp
    })
}

/// A date in this format, and perhaps a time of day and a zone.
fn written(text: &str, format: &str) -> Option<Stamp> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
    if !rest.is_empty() && !rest.starts_with(AFTER_A_DATE) {
        return None;
    }
    let (clock, zone) = match rest.get(1..).unwrap_or_default().trim_start() {
        "" => (NaiveTime::MIN, None),
        rest => clock_and_zone(rest)?,
    };
    let local = date.and_time(clock).and_utc().timestamp();
    (1970..2200).contains(&date.year()).then_some(Stamp {
        time: Time(local - zone.map_or(0, |zone| zone.local_minus_utc().into())),
        has_zone: zone.is_some(),
        needs_order: false,
    })
}

fn clock_and_zone(text: &str) -> Option<(NaiveTime, Option<FixedOffset>)> {
    CLOCKS.iter().find_map(|format| {
        let (clock, zone) = NaiveTime::parse_and_remainder(text, format).ok()?;
        let zone = zone.trim().to_uppercase();
        let offset = match ["UTC", "GMT", "Z"].iter().fold(&*zone, |rest, name| {
            rest.trim_matches(|it| name.contains(it))
        }) {
            _ if zone.is_empty() => None,
            "" => FixedOffset::east_opt(0),
            hours if hours.len() == 3 => Some(format!("{hours}:00").parse().ok()?),
            offset => Some(offset.trim().parse().ok()?),
        };
        Some((clock, offset))
    })
}

/// In seconds, with the day taken to come first wherever it may.
pub(super) fn roughly(text: &str) -> Option<i64> {
    let stamp = parse(text, DateOrder::Dmy).or_else(|| parse(text, DateOrder::Mdy))?;
    Some(stamp.time.0)
}

pub(super) fn is_time(text: &str) -> bool {
    roughly(text).is_some()
}

pub(super) fn is_time_of_day(text: &str) -> bool {
    text.contains(':') && clock_and_zone(text).is_some()
}

pub(super) fn read(
    cells: &[Cell],
    order: Option<DateOrder>,
    notes: &mut Vec<String>,
) -> Result<Vec<Time>, String> {
    let stamps = match order {
        Some(order) => parse_all(cells, order).map_err(unreadable)?,
        None => parse_in_either_order(cells)?,
    };
    if stamps.iter().any(|stamp| !stamp.has_zone) {
        notes.push("times without a zone are read as UTC".into());
    }
    Ok(stamps.into_iter().map(|stamp| stamp.time).collect())
}

fn parse_all(cells: &[Cell], order: DateOrder) -> Result<Vec<Stamp>, &Cell> {
    cells
        .iter()
        .map(|cell| parse(&cell.text, order).ok_or(cell))
        .collect()
}

fn parse_in_either_order(cells: &[Cell]) -> Result<Vec<Stamp>, String> {
    let day_first = match parse_all(cells, DateOrder::Dmy) {
        Ok(stamps) if !stamps.iter().any(|it| it.needs_order) => return Ok(stamps),
        outcome => outcome,
    };
    match (day_first, parse_all(cells, DateOrder::Mdy)) {
        (Ok(one), Ok(other)) => {
            match one.iter().zip(&other).position(|(one, other)| one != other) {
                Some(index) => Err(cells[index].refused(
                    "may have the day or the month first; say which with --date-order dmy or \
                 --date-order mdy",
                )),
                None => Ok(one),
            }
        }
        (Ok(stamps), Err(_)) | (Err(_), Ok(stamps)) => Ok(stamps),
        (Err(one), Err(other)) => Err(unreadable(if one.line > other.line { one } else { other })),
    }
}

fn unreadable(cell: &Cell) -> String {
    cell.refused("cannot be read as a time; use one such as 2026-03-01T12:00:00Z")
}
