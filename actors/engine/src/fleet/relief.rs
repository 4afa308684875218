//! The brake stops removals, never relief: servers that still serve and are overloaded get others
//! beside them, however many unhealthy ones the group has.

use super::placement;
use super::state::Fleet;
use crate::count::count;
use crate::server::{Member, Purpose, Servers};

/// The servers that the brake keeps in the size although they are no use.
pub(crate) fn dead_weight(servers: &Servers) -> u32 {
    count(
        servers
            .members
            .iter()
            .filter(|it| it.is_capacity() && is_no_use(servers, it)),
    )
}

/// A server of today's image that was added under the brake and has failed too. More would do the
/// same.
pub fn failed<'a>(servers: &'a Servers, fleet: &Fleet) -> Option<&'a Member> {
    fleet.brake.since?;
    servers.managed_for(Purpose::Serving).find(|member| {
        member
            .origin()
            .is_some_and(|it| it.added.since.minute() >= fleet.brake.outage_began)
            && is_no_use(servers, member)
            && !placement::is_outdated(&servers.setup, &fleet.placements, member)
    })
}

fn is_no_use(servers: &Servers, member: &Member) -> bool {
    member.is_unhealthy() || servers.is_past_its_deadline(member)
}
