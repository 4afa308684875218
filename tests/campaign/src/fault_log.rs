//! What the storm did that the checker has to know.

use chrono::{DateTime, TimeDelta, Utc};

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
    FirewallDetached {
        project: usize,
        server: u64,
    },
    /// From now on the host's clock is this far ahead of the cloud's.
    Skewed {
        by: TimeDelta,
    },
    /// Hetzner's `Date` is this far ahead of the cloud's clock.
    DateStepped {
        by: TimeDelta,
        until: Instant,
    },
    /// Prometheus answers without the series of one server, or of any, though the worker runs.
    SeriesHidden {
        project: usize,
        server: Option<u64>,
        until: Instant,
    },
    /// A reload checks the file against the cloud, outside the project's budget.
    Reload {
        until: Instant,
    },
    /// The newest snapshot fits only the largest type.
    LargeSnapshot {
        project: usize,
        until: Instant,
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

    /// When someone else last took the server's firewall, or changed the labels that bring it.
    pub fn last_meddling(&self, of: (usize, u64), by: Instant) -> Option<Instant> {
        let mut times = Vec::new();
        for (at, logged) in &self.0 {
            match *logged {
                LoggedFault::FirewallDetached { project, server } if (project, server) == of => {
                    times.push(*at)
                }
                LoggedFault::Relabelled {
                    project,
                    server,
                    until,
                } if (project, server) == of => times.extend([*at, until]),
                _ => {}
            }
        }
        times
            .into_iter()
            .filter(|at| at.timestamp() <= by.timestamp())
            .max()
    }

    /// How far ahead the host's clock has been at any time until then.
    pub fn skews(&self, until: Instant) -> impl Iterator<Item = TimeDelta> {
        self.0.iter().filter_map(move |(at, logged)| match logged {
            LoggedFault::Skewed { by } if *at <= until => Some(*by),
            _ => None,
        })
    }

    /// How far `Date` was from the cloud's clock at worst.
    pub fn date_error(&self, from: Instant, to: Instant) -> TimeDelta {
        let errors = self.0.iter().filter_map(|(at, logged)| match logged {
            LoggedFault::DateStepped { by, until } if *at <= to && from <= *until => Some(by.abs()),
            _ => None,
        });
        errors.max().unwrap_or_default()
    }

    pub fn was_series_hidden(&self, (of, id): (usize, u64), now: Instant) -> bool {
        self.0.iter().any(|(at, logged)| match logged {
            LoggedFault::SeriesHidden {
                project,
                server,
                until,
            } => {
                *project == of
                    && server.is_none_or(|it| it == id)
                    && (at.timestamp()..=until.timestamp()).contains(&now.timestamp())
            }
            _ => false,
        })
    }

    pub fn is_reloading(&self, now: Instant) -> bool {
        self.0.iter().any(|(at, logged)| match logged {
            LoggedFault::Reload { until } => {
                (at.timestamp()..=until.timestamp()).contains(&now.timestamp())
            }
            _ => false,
        })
    }

    pub fn had_large_snapshot(&self, of: usize, from: Instant, to: Instant) -> bool {
        self.0.iter().any(|(at, logged)| {
            matches!(logged, LoggedFault::LargeSnapshot { project, until } if *project == of && *at <= to && from <= *until)
        })
    }
}
