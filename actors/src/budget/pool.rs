//! One of Hetzner's two rate-limit buckets, as far as its headers and our own calls reveal it.

use std::time::Duration;

use serde::Serialize;
use tidemark_events::{Minute, Time};
use tidemark_hetzner::RateLimit;

/// The least time between two of the calls that are always allowed, one a minute. A step of the clock
/// can begin a new minute at any moment.
const BETWEEN_LOOKS: Duration = Duration::from_secs(15);

/// What a call is for, most important first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    /// Creating, draining and deleting, their look-ups, and the inspector's reads. May spend the
    /// reserve.
    Act,
    /// The server list and health. One such call a minute is always allowed, to learn the pool's
    /// level.
    Inventory,
    /// Looking up a server that the list lacked, or checking an order or a change of settings.
    Confirmation,
    BalancerMetrics,
    ServerMetrics,
    /// Weeks of metrics, for a report or a new forecast. Also the search for finished servers.
    History,
}

impl Purpose {
    /// The calls that must be left above the reserve, so that the more important reads stop last.
    fn margin(self, limit: u32) -> u32 {
        match self {
            Self::Act | Self::Inventory | Self::Confirmation => 0,
            Self::BalancerMetrics => 10,
            Self::ServerMetrics => 30,
            Self::History => 30 + limit / 6,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct PoolLevel {
    pub limit: u32,
    pub remaining: u32,
    pub as_of: Time,
    pub paused: bool,
}

pub(super) struct Bucket {
    pub level: PoolLevel,
    in_flight: u32,
    /// The last answer showed the pool at or under the reserve. The refill is not trusted until
    /// another answer shows it, because whoever drained the pool may still be calling.
    pub low: bool,
    /// The minute and the steady time of the last call that was allowed whatever the level.
    last_look: Option<(Minute, Duration)>,
    pub heard_limit: Option<u32>,
}

impl Bucket {
    pub fn new(limit: u32, paused: bool, now: Time) -> Self {
        let level = PoolLevel {
            limit,
            remaining: if paused { 0 } else { limit },
            as_of: now,
            paused,
        };
        Self {
            level,
            in_flight: 0,
            low: paused,
            last_look: None,
            heard_limit: None,
        }
    }

    fn refilled(&self, now: Time) -> u32 {
        let PoolLevel {
            limit,
            remaining,
            as_of,
            ..
        } = self.level;
        let refill = (now.0 - as_of.0).clamp(0, 3600) * i64::from(limit) / 3600;
        u32::try_from(i64::from(remaining) + refill).map_or(limit, |level| level.min(limit))
    }

    /// How many calls of this purpose the pool can take now.
    pub fn room(&self, purpose: Purpose, reserve: u32, now: Time) -> u32 {
        let available = self.refilled(now).saturating_sub(self.in_flight);
        match purpose {
            Purpose::Act => available,
            _ if self.low => 0,
            _ => available.saturating_sub(reserve + purpose.margin(self.level.limit)),
        }
    }

    /// Moves `as_of` back after the clock has stepped back, or the refill would stall until then.
    fn follow_the_clock(&mut self, now: Time) {
        self.level.as_of = self.level.as_of.min(now);
    }

    /// `steady` is a time that no step of the clock moves.
    pub fn take(&mut self, purpose: Purpose, reserve: u32, now: Time, steady: Duration) -> bool {
        self.follow_the_clock(now);
        let is_look_due = self.last_look.is_none_or(|(minute, at)| {
            minute != now.minute() && steady.saturating_sub(at) >= BETWEEN_LOOKS
        });
        let is_first_look = purpose == Purpose::Inventory && is_look_due;
        if is_first_look {
            self.last_look = Some((now.minute(), steady));
        }
        let granted = is_first_look || self.room(purpose, reserve, now) > 0;
        self.in_flight += u32::from(granted);
        granted
    }

    pub fn give_back(&mut self) {
        self.in_flight = self.in_flight.saturating_sub(1);
    }

    /// Updates the level from an answer's headers, or estimates it if there are none.
    pub fn settle(&mut self, seen: Option<RateLimit>, limited: bool, reserve: u32, now: Time) {
        let guessed = if limited {
            0
        } else {
            self.refilled(now).saturating_sub(1)
        };
        self.heard_limit = seen.map(|seen| seen.limit).or(self.heard_limit);
        let limit = seen.map_or(self.level.limit, |seen| seen.limit);
        let remaining = seen
            .filter(|_| !limited)
            .map_or(guessed, |seen| seen.remaining);
        // Ignores an answer that may be from before the 429. Answers arrive out of order, and such
        // an answer must not end the pause.
        if self.level.paused && now == self.level.as_of && remaining > self.level.remaining {
            return;
        }
        self.low = remaining <= reserve;
        self.level = PoolLevel {
            limit,
            remaining,
            as_of: now,
            paused: limited || (self.level.paused && self.low),
        };
    }

    /// Ends a pause once the estimated refill passes the reserve. For the action pool, whose level
    /// no routine call shows.
    pub fn trust_the_refill(&mut self, reserve: u32, now: Time) {
        self.follow_the_clock(now);
        if self.refilled(now) > reserve {
            (self.low, self.level.paused) = (false, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_pool_refills_after_the_clock_has_stepped_back() {
        let mut bucket = Bucket::new(3600, true, Time(100_000));
        assert!(!bucket.take(Purpose::Act, 180, Time(50_000), Duration::ZERO));
        assert!(bucket.take(Purpose::Act, 180, Time(50_002), Duration::from_secs(2)));
    }

    #[test]
    fn a_step_of_the_clock_allows_no_second_call_at_the_reserve() {
        let mut bucket = Bucket::new(3600, true, Time(6_000));
        let mut look = |now, steady| {
            bucket.take(
                Purpose::Inventory,
                180,
                Time(now),
                Duration::from_secs(steady),
            )
        };
        assert!(look(6_020, 0));
        assert!(!look(6_540, 1), "after a step forward");
        assert!(!look(5_000, 2), "after a step back");
        assert!(look(5_060, 62));
        assert!(!look(5_099, 101), "in the same minute");
    }
}
