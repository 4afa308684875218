//! What to read, and how often.

use serde::{Deserialize, Serialize};
use tidemark_events::{Metric, Minute, ServerId, Source};

use super::source::{LONGEST_LAG_MINUTES, USUAL_LAG_MINUTES};
use super::state::Load;
use crate::server::{Member, Servers, Setup, questions};

/// Polls begin at this second of each minute.
pub const POLL_SECOND: i64 = 20;
/// A group decides by this second, whether its reads are in or not.
pub const DEADLINE_SECOND: i64 = 45;

/// Five series of this length stay under the 500 samples past which Hetzner widens the step.
const LONGEST_READ_MINUTES: u32 = 95;
const LONGEST_INTERVAL_MINUTES: u32 = 60;

/// The minutes between two reads of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intervals {
    pub servers: u32,
    pub balancer: u32,
    /// For a load balancer whose metrics no rule reads.
    pub unread_balancer: u32,
    /// The intervals are longer than the number of servers alone would make them.
    pub stretched: bool,
}

/// What a project has to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sources {
    pub servers: u32,
    pub balancers: u32,
    pub unread_balancers: u32,
    /// The other calls that are made every minute.
    pub other_calls: u32,
}

impl Sources {
    pub fn add(&mut self, setup: &Setup, servers: u32) {
        if setup.settings().queue.is_some() {
            return;
        }
        self.servers += servers;
        if reads_its_balancer(setup) {
            self.balancers += 1;
        } else if setup.settings().load_balancer.is_some() {
            self.unread_balancers += 1;
        }
    }
}

impl Intervals {
    pub const EVERY_MINUTE: Self = Self {
        servers: 1,
        balancer: 1,
        unread_balancer: 1,
        stretched: false,
    };

    /// The shortest intervals that keep polling within three quarters of the limit.
    pub fn fitting(sources: Sources, hourly_limit: u32) -> Self {
        let usual = match sources.servers {
            0..=25 => 1,
            26..=50 => 2,
            _ => 5,
        };
        let mut intervals = Self {
            servers: usual,
            ..Self::EVERY_MINUTE
        };
        while intervals.hourly_calls(sources) > u64::from(hourly_limit) * 3 / 4
            && intervals.stretch(sources)
        {
            intervals.stretched = true;
        }
        intervals
    }

    fn hourly_calls(self, sources: Sources) -> u64 {
        hourly(sources.servers, self.servers)
            + hourly(sources.balancers, self.balancer)
            + hourly(sources.unread_balancers, self.unread_balancer)
            + hourly(sources.other_calls, 1)
    }

    /// Lengthens an interval by a minute: first what no rule reads, then what saves more calls.
    fn stretch(&mut self, sources: Sources) -> bool {
        let saving = |count, minutes| match minutes {
            LONGEST_INTERVAL_MINUTES.. => 0.0,
            _ => f64::from(count) / f64::from(minutes * (minutes + 1)),
        };
        let of_servers = saving(sources.servers, self.servers);
        let of_balancers = saving(sources.balancers, self.balancer);
        if saving(sources.unread_balancers, self.unread_balancer) > 0.0 {
            self.unread_balancer += 1;
        } else if of_balancers > of_servers {
            self.balancer += 1;
        } else if of_servers > 0.0 {
            self.servers += 1;
        } else {
            return false;
        }
        true
    }
}

fn hourly(sources: u32, interval_minutes: u32) -> u64 {
    (u64::from(sources) * 60).div_ceil(interval_minutes.into())
}

pub(super) fn reads_its_balancer(setup: &Setup) -> bool {
    setup
        .scale_out_rules()
        .any(|rule| rule.metric.source() == Source::LoadBalancer)
}

/// The servers that take load, may count by the time the answer is in, or counted in a minute that
/// is still unread.
pub fn servers_to_read<'a>(
    servers: &'a Servers,
    load: &'a Load,
    now: Minute,
) -> impl Iterator<Item = &'a Member> {
    let source = &load.server_metrics;
    let unread = match source.polled_in {
        Some(polled) => (polled + 1 - source.delay_minutes()).max(furthest(&servers.setup, now)),
        None => now,
    };
    servers.members.iter().filter(move |member| {
        let was_counted = |minute| {
            member
                .id()
                .is_some_and(|id| load.history.was_counted(id, minute))
        };
        let bears_load = member.is_leaving() && questions::bears_load(&servers.setup, member);
        (member.is_running() && member.is_capacity())
            || bears_load
            || unread.through(now).any(was_counted)
    })
}

/// Where a read starts: at the newest minute already read, whose reading was provisional, or at an
/// earlier gap that may still be filled.
pub fn read_from(
    setup: &Setup,
    load: &Load,
    metric: &Metric,
    server: Option<ServerId>,
    now: Minute,
    first_read: bool,
) -> Minute {
    let (history, furthest) = (&load.history, furthest(setup, now));
    let Some((newest, _)) = history
        .newest_reading(metric, server)
        .filter(|_| !first_read)
    else {
        return furthest;
    };
    let is_gap = |minute: &Minute| {
        history.reading(metric, server, *minute).is_none()
            && server.is_none_or(|id| history.was_counted(id, *minute))
    };
    let gap = (newest - USUAL_LAG_MINUTES).through(newest).find(is_gap);
    gap.unwrap_or(newest).clamp(furthest, now - 1)
}

fn furthest(setup: &Setup, now: Minute) -> Minute {
    now - (setup.longest_window() + LONGEST_LAG_MINUTES).min(LONGEST_READ_MINUTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes(servers: u32, balancers: u32, unread_balancers: u32, limit: u32) -> [u32; 3] {
        let sources = Sources {
            servers,
            balancers,
            unread_balancers,
            other_calls: 5,
        };
        let intervals = Intervals::fitting(sources, limit);
        [
            intervals.servers,
            intervals.balancer,
            intervals.unread_balancer,
        ]
    }

    #[test]
    fn the_interval_follows_the_number_of_servers() {
        let of_servers = |servers| minutes(servers, 1, 0, 3600)[0];
        assert_eq!([1, 25, 26, 50, 51].map(of_servers), [1, 1, 2, 2, 5]);
    }

    #[test]
    fn it_stretches_past_three_quarters_of_the_limit() {
        // 2,700 calls less 6 a minute leave 2,340, which read 195 servers every 5 minutes.
        assert_eq!(minutes(195, 1, 0, 3600), [5, 1, 1]);
        assert_eq!(minutes(196, 1, 0, 3600), [6, 1, 1]);
        assert_eq!(minutes(196, 1, 0, 7200), [5, 1, 1]);
    }

    #[test]
    fn many_load_balancers_slow_down_too_and_those_that_no_rule_reads_go_first() {
        assert_eq!(minutes(70, 35, 0, 3600), [5, 2, 1]);
        assert_eq!(minutes(70, 20, 15, 3600), [5, 1, 3]);
        assert_eq!(minutes(200, 100, 0, 3600), [9, 6, 1]);
    }
}
