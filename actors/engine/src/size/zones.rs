//! Time zone rules: a built-in copy, unless the program hands in a newer one.

use std::sync::OnceLock;

use chrono::NaiveDateTime;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use tidemark_events::Time;

static NEWER: OnceLock<TimeZoneDatabase> = OnceLock::new();

/// Only the first call counts.
pub fn prefer(newer: TimeZoneDatabase) {
    let _ = NEWER.set(newer);
}

pub fn names() -> Vec<String> {
    let all = TimeZoneDatabase::bundled();
    all.available().map(|name| name.to_string()).collect()
}

#[derive(Clone)]
pub struct Zone(TimeZone);

impl Zone {
    pub const UTC: Self = Self(TimeZone::UTC);

    /// Letter case is ignored.
    pub fn named(name: &str) -> Option<Self> {
        let newer = NEWER.get().and_then(|database| database.get(name).ok());
        let zone = newer.or_else(|| TimeZoneDatabase::bundled().get(name).ok())?;
        (!zone.is_unknown()).then_some(Self(zone))
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// What the zone's clocks show at this instant.
    pub fn wall_clock(&self, time: Time) -> Option<NaiveDateTime> {
        let offset = self.0.to_offset(Timestamp::from_second(time.0).ok()?);
        Some(Time(time.0 + i64::from(offset.seconds())).utc().naive_utc())
    }

    /// A time that the clocks skip maps to the end of the gap, and a time that they repeat maps to
    /// its first occurrence.
    pub fn instant(&self, wall_clock: NaiveDateTime) -> Option<Time> {
        let as_if_utc = wall_clock.and_utc().timestamp();
        let civil = TimeZone::UTC.to_datetime(Timestamp::from_second(as_if_utc).ok()?);
        match self.0.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => {
                Some(Time(as_if_utc - i64::from(offset.seconds())))
            }
            AmbiguousOffset::Gap { after, .. } => {
                let before_the_gap =
                    Timestamp::from_second(as_if_utc - i64::from(after.seconds())).ok()?;
                Some(Time(
                    self.0
                        .following(before_the_gap)
                        .next()?
                        .timestamp()
                        .as_second(),
                ))
            }
        }
    }
}
