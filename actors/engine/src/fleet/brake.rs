//! When most servers are unhealthy at once, the cause is shared and removing them would not help.

use serde::{Deserialize, Serialize};
use tidemark_events::{ClockStep, Minute};

use crate::server::{Servers, Service};

/// If the brake engages again within this time, the outage is the same: added servers can lift the
/// brake for a moment.
const SAME_OUTAGE_WITHIN_MINUTES: u32 = 30;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brake {
    /// When a decision engaged the brake.
    pub since: Option<Minute>,
    /// When the brake was first engaged in the latest outage.
    pub(super) outage_began: Minute,
    /// When the brake lifted. Kept only while servers are still unhealthy.
    lifted_in: Option<Minute>,
    /// The brake, a freeze or a failing `route` hook had stopped the deadlines at the last check.
    pub(crate) has_stopped_deadlines: bool,
}

impl Brake {
    /// Whether the log says that the brake is on.
    pub fn is_engaged(&self) -> bool {
        self.since.is_some()
    }

    pub(crate) fn engage(&mut self, now: Minute) {
        if self
            .lifted_in
            .is_none_or(|it| it + SAME_OUTAGE_WITHIN_MINUTES < now)
        {
            self.outage_began = now;
        }
        self.since = Some(now);
    }

    pub(crate) fn lift(&mut self, now: Minute) {
        (self.since, self.lifted_in) = (None, Some(now));
    }

    /// An outage is over once no server is unhealthy.
    pub(crate) fn follow_health(&mut self, servers: &Servers) {
        if Outage::of(servers).unhealthy == 0 {
            self.lifted_in = None;
        }
    }

    pub(super) fn follow_clock(&mut self, step: ClockStep) {
        let others = self.since.iter_mut().chain(&mut self.lifted_in);
        others.for_each(|minute| step.move_minute(minute));
        // Round down, so that servers added in that minute still count as added in the outage.
        self.outage_began = self.outage_began.second(step.seconds()).minute();
    }

    /// An outage stops removals as soon as a read shows it, before a decision engages the brake.
    pub fn holds_removals(&self, servers: &Servers) -> bool {
        self.is_engaged() || Outage::of(servers).is_shared()
    }
}

/// Servers on their way are left out, or adding some during an outage would lift the brake.
#[derive(Clone, Copy)]
pub struct Outage {
    pub unhealthy: u32,
    pub in_service: u32,
}

impl Outage {
    pub fn of(servers: &Servers) -> Self {
        let (mut healthy, mut unhealthy) = (0, 0);
        for member in &servers.members {
            match member.service() {
                Some(Service::Healthy { .. }) => healthy += 1,
                // Wait a minute: an ephemeral server fails its health check before it shows as off.
                Some(Service::Unhealthy { deadline })
                    if deadline.read_minutes() == 0 && servers.is_ephemeral(member) => {}
                Some(Service::Unhealthy { .. }) => unhealthy += 1,
                _ => {}
            }
        }
        Self {
            unhealthy,
            in_service: healthy + unhealthy,
        }
    }

    pub fn is_shared(self) -> bool {
        self.unhealthy >= 2 && self.unhealthy * 2 > self.in_service
    }
}
