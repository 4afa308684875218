//! When most servers are unhealthy at once, the cause is shared and removing them would not help.

use crate::{Group, Life, Member};

/// Servers on their way are left out, or adding some during an outage would lift the brake.
#[derive(Clone, Copy)]
pub struct Outage {
    pub unhealthy: u32,
    pub in_service: u32,
}

impl Outage {
    pub fn of(group: &Group) -> Self {
        let (mut healthy, mut unhealthy) = (0, 0);
        for member in &group.members {
            match member.life {
                Life::Healthy { .. } => healthy += 1,
                // An ephemeral server fails its health check a moment before it shows as off.
                Life::Unhealthy { minutes: 0 } if group.is_ephemeral(member) => {}
                Life::Unhealthy { .. } => unhealthy += 1,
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

/// An outage holds removals from the read that shows it, before a decision has engaged the brake.
pub fn is_on(group: &Group) -> bool {
    group.is_braked() || Outage::of(group).is_shared()
}

/// No shared outage explains a server that is switched off, so that one is healed all the same.
pub fn lets_through(group: &Group, member: &Member) -> bool {
    let is_off_for_good = member.minutes_off > group.settings().heal_after.whole_minutes();
    member.managed.is_some() && (is_off_for_good || group.has_finished(member))
}
