use std::fmt;
use std::ops::{Add, Sub};

use chrono::{DateTime, SecondsFormat, Utc};

use crate::two_forms;

/// An instant, in whole seconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A whole minute since 1970: the resolution of every reading and decision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minute(pub i64);

/// A length of time, in whole seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub u32);

impl Time {
    pub fn minute(self) -> Minute {
        Minute(self.0.div_euclid(60))
    }

    /// The time since `earlier`, or zero if `earlier` is later.
    pub fn since(self, earlier: Time) -> Span {
        Span(u32::try_from((self.0 - earlier.0).max(0)).unwrap_or(u32::MAX))
    }

    /// Whole UTC days since 1970.
    pub fn day(self) -> i64 {
        self.0.div_euclid(86_400)
    }

    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.0, 0).unwrap_or_default()
    }

    pub fn from_rfc3339(text: &str) -> Option<Self> {
        DateTime::parse_from_rfc3339(text)
            .ok()
            .map(|time| Self(time.timestamp()))
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Self(time.timestamp())
    }
}

impl Minute {
    pub fn start(self) -> Time {
        self.second(0)
    }

    pub fn second(self, second: i64) -> Time {
        Time(self.0 * 60 + second)
    }

    /// This minute and each one up to `last`.
    pub fn through(self, last: Minute) -> impl DoubleEndedIterator<Item = Minute> {
        (self.0..=last.0).map(Minute)
    }

    /// Hours and minutes in UTC, for sentences whose day is clear.
    pub fn clock(self) -> impl fmt::Display {
        self.start().utc().format("%H:%M")
    }
}

impl Span {
    pub const fn minutes(minutes: u32) -> Self {
        Self(minutes * 60)
    }

    pub const fn hours(hours: u32) -> Self {
        Self(hours * 3600)
    }

    /// Rounded up, so that nothing waits less than it was told to.
    pub fn whole_minutes(self) -> u32 {
        self.0.div_ceil(60)
    }

    /// Reads `90s`, `5m` or `1h 30m`. Letter case is ignored, so `5M` is minutes, not months.
    pub fn parse(text: &str) -> Option<Self> {
        let duration = humantime::parse_duration(&text.trim().to_lowercase()).ok()?;
        let seconds = u32::try_from(duration.as_secs()).ok()?;
        (duration.subsec_nanos() == 0).then_some(Self(seconds))
    }
}

impl Add<Span> for Time {
    type Output = Time;
    fn add(self, span: Span) -> Time {
        Time(self.0 + i64::from(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;
    fn sub(self, span: Span) -> Time {
        Time(self.0 - i64::from(span.0))
    }
}

impl Add<u32> for Minute {
    type Output = Minute;
    fn add(self, minutes: u32) -> Minute {
        Minute(self.0 + i64::from(minutes))
    }
}

impl Sub<u32> for Minute {
    type Output = Minute;
    fn sub(self, minutes: u32) -> Minute {
        Minute(self.0 - i64::from(minutes))
    }
}

impl Add<Span> for Minute {
    type Output = Minute;
    fn add(self, span: Span) -> Minute {
        self + span.whole_minutes()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

impl fmt::Display for Minute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.start().utc().format("%Y-%m-%d %H:%M").fmt(f)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |seconds: u32| {
            humantime::format_duration(std::time::Duration::from_secs(seconds.into()))
        };
        // humantime's month has 30.44 days, which would turn 40 days into five odd parts.
        match (self.0 / 86_400, self.0 % 86_400) {
            (..30, _) => written(self.0).fmt(f),
            (days, 0) => write!(f, "{days}days"),
            (days, rest) => write!(f, "{days}days {}", written(rest)),
        }
    }
}

two_forms!(
    Time,
    i64,
    String,
    Time::to_string,
    |text: String| Time::from_rfc3339(&text),
    "not an RFC 3339 time"
);
two_forms!(
    Span,
    u32,
    String,
    Span::to_string,
    |text: String| Span::parse(&text),
    "not a duration such as 20m"
);
two_forms!(
    Minute,
    i64,
    Time,
    |minute: &Minute| minute.start(),
    |time: Time| Some(time.minute()),
    "not a minute"
);

#[cfg(test)]
mod tests {
    use super::Span;

    #[test]
    fn a_span_is_written_without_months_and_reads_back() {
        let spans = [
            ("90s", "1m 30s"),
            ("24h", "1day"),
            ("31d", "31days"),
            ("40d 90m", "40days 1h 30m"),
            ("400d", "400days"),
        ];
        for (typed, written) in spans {
            let span = Span::parse(typed).unwrap();
            assert_eq!(span.to_string(), written);
            assert_eq!(Span::parse(written), Some(span));
        }
    }
}
