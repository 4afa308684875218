//! What the storm did that the checker has to know.

use chrono::{DateTime, TimeDelta, Utc};

pub(super) type Instant = DateTime<Utc>;

#[derive(Debug)]
pub(super) enum Deed {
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
pub(super) struct Deeds(Vec<(Instant, Deed)>);

impl Deeds {
    pub fn note(&mut self, at: Instant, deed: Deed) {
        self.0.push((at, deed));
    }

    /// When the site's outage began, if it has one.
    pub fn outage_since(&self, name: &str, now: Instant) -> Option<Instant> {
        let is_it = |at, deed: &Deed| matches!(deed, Deed::Outage { site, until } if site == name && (at..=*until).contains(&now));
        self.0
            .iter()
            .find(|(at, deed)| is_it(*at, deed))
            .map(|(at, _)| *at)
    }

    pub fn is_in_outage(&self, name: &str, now: Instant) -> bool {
        self.outage_since(name, now).is_some()
    }

    /// Whether the server was without its labels for all of this time.
    pub fn was_unlabelled(&self, of: (usize, u64), from: Instant, to: Instant) -> bool {
        self.0.iter().any(|(at, deed)| {
            matches!(deed, Deed::Relabelled { project, server, until } if (*project, *server) == of && *at < from && to < *until)
        })
    }

    /// Tidemark measures time by its own clock, so a jump excuses a wait that is short by as much.
    pub fn clock_slack(&self, from: Instant, to: Instant) -> TimeDelta {
        let jumps = self
            .0
            .iter()
            .filter(|(at, _)| (from - TimeDelta::minutes(25)..=to).contains(at));
        jumps
            .filter_map(|(_, deed)| {
                if let Deed::ClockJumped { by } = deed {
                    Some(by.abs())
                } else {
                    None
                }
            })
            .sum()
    }
}
