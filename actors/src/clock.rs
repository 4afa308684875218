use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use rustix::time::{ClockId, clock_gettime};
use tidemark_events::{Span, Time};

pub trait Clock: Send + Sync {
    fn instant(&self) -> DateTime<Utc>;

    /// How many of this clock's seconds pass in one second of the runtime.
    fn speed(&self) -> f64 {
        1.0
    }

    /// Real time since some fixed start. It is never set, and runs on while the host is suspended.
    fn uptime(&self) -> Duration {
        #[cfg(target_os = "linux")]
        let id = ClockId::Boottime;
        #[cfg(not(target_os = "linux"))]
        let id = ClockId::Monotonic;
        clock_gettime(id).try_into().unwrap_or(Duration::MAX)
    }

    /// The uptime at this clock's speed.
    fn steady(&self) -> Duration {
        Duration::try_from_secs_f64(self.uptime().as_secs_f64() * self.speed())
            .unwrap_or(Duration::MAX)
    }

    /// Whether an answer's `Date` can be compared with this clock.
    fn is_comparable(&self, _date: DateTime<Utc>) -> bool {
        true
    }

    /// The machine's own clock, if this clock runs separately from it.
    fn host(&self) -> Option<&dyn Clock> {
        None
    }

    /// How many times this clock has been stepped.
    fn steps(&self) -> u32 {
        0
    }

    fn now(&self) -> Time {
        self.instant().into()
    }

    /// The runtime's time until `time`, plus a little, so that a sleeper never wakes early.
    fn time_until(&self, time: Time) -> Duration {
        let left = (time.utc() - self.instant()).to_std();
        left.map_or(Duration::ZERO, |left| {
            left.div_f64(self.speed()) + Duration::from_millis(1)
        })
    }

    fn sleep_until(&self, time: Time) -> tokio::time::Sleep {
        tokio::time::sleep(self.time_until(time))
    }

    fn sleep(&self, span: Span) -> tokio::time::Sleep {
        tokio::time::sleep(Duration::from_secs(span.0.into()).div_f64(self.speed()))
    }
}

/// The machine's clock, run as `origin + (now − origin) × speed`.
pub struct SystemClock {
    pub origin: DateTime<Utc>,
    pub speed: f64,
}

impl SystemClock {
    pub const REAL: Self = Self {
        origin: DateTime::UNIX_EPOCH,
        speed: 1.0,
    };
}

impl Clock for SystemClock {
    fn instant(&self) -> DateTime<Utc> {
        let micros = (Utc::now() - self.origin).num_microseconds().unwrap_or(0) as f64 * self.speed;
        self.origin
            .checked_add_signed(TimeDelta::microseconds(micros as i64))
            .unwrap_or(self.origin)
    }

    fn speed(&self) -> f64 {
        self.speed
    }

    /// A sped-up clock ignores a `Date` near the real time, because a web server in front of the
    /// simulation stamps its answers with the real time.
    fn is_comparable(&self, date: DateTime<Utc>) -> bool {
        self.speed == 1.0 || (Utc::now() - date).abs() > TimeDelta::minutes(1)
    }
}

/// Follows tokio's clock, which when paused jumps to the next timer as soon as every task is idle.
pub struct SimulatedClock {
    origin: DateTime<Utc>,
    started: tokio::time::Instant,
}

impl SimulatedClock {
    /// Must be called inside the runtime that it is to follow.
    pub fn starting_at(origin: DateTime<Utc>) -> Self {
        Self {
            origin,
            started: tokio::time::Instant::now(),
        }
    }
}

impl Clock for SimulatedClock {
    fn instant(&self) -> DateTime<Utc> {
        self.origin + self.started.elapsed()
    }

    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }
}
