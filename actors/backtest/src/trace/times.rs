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
}

/// Seconds, or thousandths of them, and so on, from 1973 to 2286.
fn unix(text: &str) -> Option<Stamp> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    let seconds = [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .map(|unit| number / unit)
        .find(|it| (1e8..1e10).contains(it))?;
    Some(Stamp {
        time: Time(seconds as i64),
        has_zone: true,
    })
}

fn parse(text: &str, order: DateOrder) -> Option<Stamp> {
    if let Ok(time) =
        DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text))
    {
        return Some(Stamp {
            time: Time(time.timestamp()),
            has_zone: true,
        });
    }
    let ordered = if order == DateOrder::Dmy {
        DAY_FIRST
    } else {
        MONTH_FIRST
    };
    let written = |format: &&str| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        let rest = rest
            .strip_prefix([' ', 'T', 't', ',', ':', '_'])
            .or(rest.is_empty().then_some(""))?
            .trim_start();
        let (clock, zone) = if rest.is_empty() {
            (NaiveTime::MIN, None)
        } else {
            clock_and_zone(rest)?
        };
        let local = date.and_time(clock).and_utc().timestamp();
        let time = Time(local - zone.map_or(0, |zone| zone.local_minus_utc().into()));
        (1970..2200).contains(&date.year()).then_some(Stamp {
            time,
            has_zone: zone.is_some(),
        })
    };
    unix(text).or_else(|| PLAIN_DATES.iter().chain(&ordered).find_map(written))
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

pub(super) fn is_time(text: &str) -> bool {
    parse(text, DateOrder::Dmy)
        .or_else(|| parse(text, DateOrder::Mdy))
        .is_some()
}

pub(super) fn is_time_of_day(text: &str) -> bool {
    text.contains(':') && clock_and_zone(text).is_some()
}

pub(super) fn read(
    cells: &[Cell],
    order: Option<DateOrder>,
    notes: &mut Vec<String>,
) -> Result<Vec<Time>, String> {
    let all = |order| {
        cells
            .iter()
            .map(|cell| parse(&cell.text, order).ok_or(cell))
            .collect::<Result<Vec<_>, _>>()
    };
    let stamps = match order.map_or_else(
        || (all(DateOrder::Dmy), all(DateOrder::Mdy)),
        |it| (all(it), all(it)),
    ) {
        (Ok(one), Ok(other)) => {
            if let Some(index) = one.iter().zip(&other).position(|(one, other)| one != other) {
                let why = "may have the day or the month first; say which with --date-order dmy \
                     or --date-order mdy";
                return Err(cells[index].refused(why));
            }
            one
        }
        (Ok(stamps), Err(_)) | (Err(_), Ok(stamps)) => stamps,
        (Err(one), Err(other)) => {
            let cell = if one.line > other.line { one } else { other };
            return Err(
                cell.refused("cannot be read as a time; use one such as 2026-03-01T12:00:00Z")
            );
        }
    };
    if stamps.iter().any(|stamp| !stamp.has_zone) {
        notes.push("times without a zone are read as UTC".into());
    }
    Ok(stamps.into_iter().map(|stamp| stamp.time).collect())
}
