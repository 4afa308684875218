//! Dates as people type them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::Time;

const FORMATS: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypedDate {
    Zoned(Time),
    Local(NaiveDateTime),
}

impl TypedDate {
    /// Accepts only dates with the year first, since every other order is ambiguous.
    pub fn parse(typed: &str) -> Option<Self> {
        let text = typed
            .trim()
            .to_lowercase()
            .replace(" utc", "z")
            .replacen('t', " ", 1)
            .replace('/', "-");
        let in_format = |format: &str| {
            let zoned = DateTime::parse_from_str(&text, &format!("{format}%#z"))
                .map(|it| Self::Zoned(it.to_utc().into()));
            zoned
                .or_else(|_| NaiveDateTime::parse_from_str(&text, format).map(Self::Local))
                .ok()
        };
        let midnight = || {
            Some(Self::Local(
                NaiveDate::parse_from_str(&text, "%Y-%m-%d")
                    .ok()?
                    .and_time(NaiveTime::MIN),
            ))
        };
        // The filter refuses a short year, as in 01-03-27, which could be read several ways.
        FORMATS
            .into_iter()
            .find_map(in_format)
            .or_else(midnight)
            .filter(|date| date.or_utc().0 >= 0)
    }

    pub fn or_utc(self) -> Time {
        match self {
            Self::Zoned(time) => time,
            Self::Local(local) => local.and_utc().into(),
        }
    }
}
