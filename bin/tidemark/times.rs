//! Times as people type them.

use chrono::{Datelike, NaiveDateTime, NaiveTime};
use tidemark_events::{Span, Time, TypedDate};

/// A time without a zone is UTC, as is every time that Tidemark prints.
pub fn parse(text: &str, now: Time) -> Result<Time, String> {
    let typed = text.trim().to_lowercase();
    let relative = || match typed.as_str() {
        "now" => Some(now),
        _ => Some(now - Span::parse(typed.strip_suffix("ago")?)?),
    };
    let last_such_time = || {
        let clock = NaiveTime::parse_from_str(typed.trim_end_matches(" utc"), "%H:%M").ok()?;
        let today = Time::from(now.utc().date_naive().and_time(clock).and_utc());
        Some(if today > now {
            today - Span::hours(24)
        } else {
            today
        })
    };
    TypedDate::parse(&typed)
        .map(TypedDate::or_utc)
        .or_else(relative)
        .or_else(last_such_time)
        .or_else(|| as_pages_show_it(&typed, now))
        .ok_or_else(|| {
            format!(
                "{text:?} is not a time; use 2027-03-01T18:00:00Z, \"2027-03-01 18:00\" (UTC), \
             18:00 or \"2h ago\""
            )
        })
}

/// With the month's name. Without a year, it is the last such day, or tomorrow.
fn as_pages_show_it(typed: &str, now: Time) -> Option<Time> {
    let typed = typed.trim_end_matches(" utc").replace(',', " ");
    let typed = if typed.contains(':') {
        typed
    } else {
        format!("{typed} 00:00")
    };
    let read = |text: &str, formats: [&str; 2]| {
        let parsed = formats
            .into_iter()
            .find_map(|it| NaiveDateTime::parse_from_str(text, it).ok())?;
        Some(Time::from(parsed.and_utc())).filter(|time| time.0 >= 0)
    };
    let year = (now + Span::hours(24)).utc().year();
    let in_year = |year: i32| {
        read(
            &format!("{year} {typed}"),
            ["%Y %d %B %H:%M", "%Y %B %d %H:%M"],
        )
    };
    let mut latest_first = [year, year - 1].into_iter().filter_map(in_year);
    let without_a_year = latest_first.find(|time| *time <= now + Span::hours(24));
    without_a_year.or_else(|| read(&typed, ["%d %B %Y %H:%M", "%B %d %Y %H:%M"]))
}

pub fn span(text: &str) -> Result<Span, String> {
    Span::parse(text)
        .ok_or_else(|| format!("{text:?} is not a duration; use one with its unit, such as 20m"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_the_same_time() {
        let now = Time::from_rfc3339("2027-03-02T01:00:00Z").unwrap();
        let spellings = [
            "2027-03-01T18:00:00Z",
            "2027-03-01T19:00:00.250+01:00",
            "2027-03-01t18:00z",
            "2027-03-01 18:00",
            "2027/03/01 18:00:00 UTC",
            "7h ago",
            "7 hours ago",
            "1 Mar 18:00",
            "March 1, 18:00",
            "1 mar 2027 18:00 UTC",
            "18:00 UTC",
            "18:00",
        ];
        for text in spellings {
            assert_eq!(
                parse(text, now).map(|time| time.to_string()),
                Ok("2027-03-01T18:00:00Z".into()),
                "{text}"
            );
        }
        for text in ["", "soon", "01-03-27", "2027-02-30", "7h"] {
            assert!(parse(text, now).is_err(), "{text}");
        }
    }
}
