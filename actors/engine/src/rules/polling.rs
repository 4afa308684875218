//! What to read, and how often.

use tidemark_events::{Metric, Minute, ServerId};

use crate::{Group, Member, Project};

/// Polls begin at this second of each minute.
pub const POLL_SECOND: i64 = 20;
/// A group decides by this second, whether its reads are in or not.
pub const DEADLINE_SECOND: i64 = 45;

/// Five series of this length stay under the 500 samples past which Hetzner widens the step.
const LONGEST_READ_MINUTES: u32 = 95;
const LONGEST_INTERVAL_MINUTES: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub minutes: u32,
    pub stretched: bool,
}

/// The minutes between reads of server metrics. `other_calls` are those made every minute.
pub fn interval(servers: u32, other_calls: u32, hourly_limit: u32) -> Interval {
    let usual = match servers {
        0..=25 => 1,
        26..=50 => 2,
        _ => 5,
    };
    let for_servers = (u64::from(hourly_limit) * 3 / 4).saturating_sub(u64::from(other_calls) * 60);
    let fitting = (u64::from(servers) * 60).div_ceil(for_servers.max(1));
    let minutes = u32::try_from(fitting)
        .unwrap_or(u32::MAX)
        .clamp(usual, LONGEST_INTERVAL_MINUTES);
    Interval {
        minutes,
        stretched: minutes > usual,
    }
}

pub fn server_metrics_due(group: &Group, project: &Project, now: Minute) -> bool {
    group
        .cloud
        .servers_polled_in
        .is_none_or(|polled| polled + project.interval_minutes <= now || now < polled)
}

/// Servers that count, may count by the time the answer is in, or counted in an unread minute.
pub fn servers_to_read(group: &Group, now: Minute) -> impl Iterator<Item = &Member> {
    let unread = group
        .cloud
        .servers_polled_in
        .map_or(now, |polled| (polled + 1).max(now - group.longest_window()));
    group.members.iter().filter(move |member| {
        let counted = |minute| {
            group
                .history
                .counted(minute)
                .zip(member.id())
                .is_some_and(|(it, id)| it.servers.contains(&id))
        };
        (member.is_running() && member.is_capacity()) || unread.through(now).any(counted)
    })
}

/// Where a read starts: at the newest minute already read, since that one was provisional.
pub fn read_from(
    group: &Group,
    metric: &Metric,
    server: Option<ServerId>,
    now: Minute,
    first_read: bool,
) -> Minute {
    let furthest = now - group.longest_window().min(LONGEST_READ_MINUTES);
    let newest = group
        .history
        .newest_reading(metric, server)
        .filter(|_| !first_read);
    newest.map_or(furthest, |newest| newest.clamp(furthest, now - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_follows_the_number_of_servers() {
        let minutes = |servers| interval(servers, 3, 3600).minutes;
        assert_eq!([1, 25, 26, 50, 51].map(minutes), [1, 1, 2, 2, 5]);
    }

    #[test]
    fn it_stretches_past_three_quarters_of_the_limit() {
        // 2,700 calls less 6 a minute leave 2,340, which read 195 servers every 5 minutes.
        assert_eq!(
            interval(195, 6, 3600),
            Interval {
                minutes: 5,
                stretched: false
            }
        );
        assert_eq!(
            interval(196, 6, 3600),
            Interval {
                minutes: 6,
                stretched: true
            }
        );
        assert_eq!(
            interval(196, 6, 7200),
            Interval {
                minutes: 5,
                stretched: false
            }
        );
    }
}
