//! The days on which a month can be compared with the one before: those that the log has of both.

use chrono::Datelike;
use serde::Serialize;
use tidemark_events::Time;
use utoipa::ToSchema;

use super::Month;

/// A part of a month, and its cost. As in the month before, the monthly price counts from `from`.
#[derive(Debug, Serialize, ToSchema)]
pub struct SameDays {
    #[schema(value_type = String)]
    pub from: Time,
    #[schema(value_type = String)]
    pub until: Time,
    pub cost: Option<f64>,
}

impl SameDays {
    /// Such as "2026-11, days 10 to 29".
    pub fn in_month(&self, month: Month) -> String {
        format!("{month}, {}", days(self.from, self.until))
    }
}

fn days(from: Time, until: Time) -> String {
    match (from.utc().day(), until.utc().day()) {
        (first, last) if first == last => format!("day {first}"),
        (first, last) => format!("days {first} to {last}"),
    }
}

/// Both ends of a stretch belong to it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Overlap {
    /// The stretch of the month before.
    pub before: Option<(Time, Time)>,
    /// That of this month, unless it is all that there is of it.
    pub part: Option<(Time, Time)>,
    pub note: Option<String>,
}

impl Overlap {
    /// The log has `month` up to `until`, and the month before from `logged_since`.
    pub fn of(month: Month, until: Time, logged_since: Option<Time>) -> Self {
        let (Some(since), earlier) = (logged_since, month.before()) else {
            return Self::default();
        };
        let is_late = since > earlier.start();
        let as_far = earlier.start() + until.since(month.start());
        let is_whole_month = !is_late && until == month.last_second();
        if is_whole_month || (!is_late && as_far <= earlier.last_second()) {
            let end = if is_whole_month {
                earlier.last_second()
            } else {
                as_far
            };
            return Self {
                before: Some((since, end)),
                ..Self::default()
            };
        }
        let why = match is_late {
            true => format!("The log has figures only from {}", since.minute()),
            false => format!("{earlier} is the shorter month"),
        };
        let end = as_far.min(earlier.last_second());
        if end < since {
            return Self {
                note: Some(format!(
                    "{why}, so it has no days of {earlier} to compare these with."
                )),
                ..Self::default()
            };
        }
        let in_this_month = |time: Time| month.start() + time.since(earlier.start());
        Self {
            before: Some((since, end)),
            part: Some((in_this_month(since), in_this_month(end))),
            note: Some(format!(
                "{why}, so the months are compared on {} of each.",
                days(since, end)
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The day and hour at each end of the two stretches, for a log from `since` to `until` in 2027.
    fn compared(since: &str, until: &str) -> [Option<String>; 2] {
        let time = |text| Time::from_rfc3339(&format!("2027-{text}:59:59Z")).unwrap();
        let (until, month) = (time(until), Month::of(time(until)));
        let overlap = Overlap::of(month, until, Some(time(since).max(month.before().start())));
        let shown = |time: Time| time.utc().format("%m-%dT%H").to_string();
        [overlap.before, overlap.part].map(|it| it.map(|it| shown(it.0) + " " + &shown(it.1)))
    }

    #[test]
    fn both_months_are_cut_to_the_days_that_the_log_has_of_each() {
        for (since, until, before, part) in [
            ("01-05T00", "04-20T08", Some("03-01T00 03-20T08"), None),
            ("01-05T00", "04-30T23", Some("03-01T00 03-31T23"), None),
            (
                "03-10T14",
                "04-29T08",
                Some("03-10T14 03-29T08"),
                Some("04-10T14 04-29T08"),
            ),
            (
                "03-10T14",
                "04-30T23",
                Some("03-10T14 03-30T23"),
                Some("04-10T14 04-30T23"),
            ),
            (
                "01-05T00",
                "03-30T08",
                Some("02-01T00 02-28T23"),
                Some("03-01T00 03-28T23"),
            ),
            ("03-10T14", "04-05T08", None, None),
        ] {
            let expected = [before, part].map(|it| it.map(String::from));
            assert_eq!(compared(since, until), expected, "{since} to {until}");
        }
    }
}
