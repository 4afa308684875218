use std::fmt;
use std::str::FromStr;

use chrono::{NaiveDate, NaiveTime};
use serde::{Serialize, Serializer};
use tidemark_engine::fleet::cost::{month_start, next_month_start};
use tidemark_events::{Span, Time};

/// A calendar month, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Month(Time);

impl Month {
    pub fn of(time: Time) -> Self {
        Self(month_start(time))
    }

    pub fn start(self) -> Time {
        self.0
    }

    pub fn last_second(self) -> Time {
        next_month_start(self.0) - Span(1)
    }

    pub fn after(self) -> Self {
        Self::of(self.last_second() + tidemark_events::Span(1))
    }

    pub fn before(self) -> Self {
        Self::of(self.0 - Span(1))
    }
}

impl FromStr for Month {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let first_day = format!("1 {}", typed.trim().replace(['/', '.'], "-"));
        let read = |form| NaiveDate::parse_from_str(&first_day, form).ok();
        let mut dates = ["%d %Y-%m", "%d %m-%Y", "%d %B %Y"]
            .into_iter()
            .filter_map(read);
        let date = dates.find(|it| (1970..=9999).contains(&chrono::Datelike::year(it)));
        let date = date.ok_or_else(|| format!("{typed:?} is not a month; write it as 2026-11"))?;
        Ok(Self(date.and_time(NaiveTime::MIN).and_utc().into()))
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utc().format("%Y-%m").fmt(f)
    }
}

impl Serialize for Month {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_month_is_read_as_people_write_it() {
        let read = |typed: &str| typed.parse::<super::Month>().ok().map(|it| it.to_string());
        for typed in [
            "2026-11",
            " 2026/11",
            "11.2026",
            "november 2026",
            "Nov 2026",
        ] {
            assert_eq!(read(typed).as_deref(), Some("2026-11"), "{typed}");
        }
        assert_eq!(
            [read("2026-13"), read("11-12"), read("")],
            [None, None, None]
        );
    }
}
