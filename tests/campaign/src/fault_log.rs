//! What the storm did that the checker has to know.

use chrono::{DateTime, TimeDelta, Utc};
use tidemark_events::Minute;

pub(super) type Instant = DateTime<Utc>;

#[derive(Debug)]
pub(super) enum LoggedFault {
    Outage {
        site: String,
        until: Instant,
    },
    Relabelled {
        project: usize,
        server: u64,
        until: Instant,
    },
    ClockJumped {
        by: TimeDelta,
    },
}

#[derive(Default)]
pub(super) struct FaultLog(Vec<(Instant, LoggedFault)>);

impl FaultLog {
    pub fn note(&mut self, at: Instant, logged: LoggedFault) {
        self.0.push((at, logged));
    }

    /// When the site's outage began, if it has one.
    pub fn outage_since(&self, name: &str, now: Instant) -> Option<Instant> {
        let is_it = |at, logged: &LoggedFault| matches!(logged, LoggedFault::Outage { site, until } if site == name && (at..=*until).contains(&now));
        self.0
            .iter()
            .find(|(at, logged)| is_it(*at, logged))
            .map(|(at, _)| *at)
    }

    pub fn is_in_outage(&self, name: &str, now: Instant) -> bool {
        self.outage_since(name, now).is_some()
    }

    /// Whether the server was without its labels for all of this time.
    pub fn was_unlabelled(&self, of: (usize, u64), from: Instant, to: Instant) -> bool {
        self.0.iter().any(|(at, logged)| {
            matches!(logged, LoggedFault::Relabelled { project, server, until } if (*project, *server) == of && *at < from && to < *until)
        })
    }

    /// Whether the host's clock can have shown this minute between these times.
    pub fn is_host_minute(&self, minute: Minute, from: Instant, to: Instant) -> bool {
        let mut skew = TimeDelta::zero();
        for (_, logged) in self.0.iter().take_while(|(at, _)| *at <= to) {
            if let LoggedFault::ClockJumped { by } = logged {
                skew += *by;
            }
        }
        let slack = self.clock_slack(from, to);
        let [first, last] = [from - slack, to + slack].map(|it| (it + skew).timestamp() / 60);
        (first..=last).contains(&minute.0)
    }

    /// Tidemark measures time by its own clock, so a jump excuses a wait that is short by as much.
    pub fn clock_slack(&self, from: Instant, to: Instant) -> TimeDelta {
        let jumps = self
            .0
            .iter()
            .filter(|(at, _)| (from - TimeDelta::minutes(25)..=to).contains(at));
        jumps
            .filter_map(|(_, logged)| {
                if let LoggedFault::ClockJumped { by } = logged {
                    Some(by.abs())
                } else {
                    None
                }
            })
            .sum()
    }
}
