//! Hetzner bills each started hour, counted from a server's creation.

use tidemark_events::{Span, Time};

/// A released server is shut down this long before its paid hour ends.
pub const SHUTDOWN_LEAD: Span = Span::minutes(3);
/// With less than this left of the paid hour, a delete may not finish in time.
pub const DELETE_MARGIN: Span = Span(45);

pub fn hours_started(created: Time, now: Time) -> u32 {
    u32::try_from((now.0 - created.0).max(0) / 3600 + 1).unwrap_or(u32::MAX)
}

/// The end of the hour that is paid for at `now`.
pub fn paid_until(created: Time, now: Time) -> Time {
    Time(created.0 + i64::from(hours_started(created, now)) * 3600)
}
