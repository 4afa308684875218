//! The brake stops removals, but not scale-out: if the servers that still serve are overloaded,
//! more are added, however many unhealthy servers the group has.

use super::placement;
use super::state::Fleet;
use crate::count::count;
use crate::server::{Member, Purpose, Servers};

/// How many servers the brake keeps in the group's size although they do not serve.
pub(crate) fn dead_weight(servers: &Servers) -> u32 {
    count(
        servers
            .members
            .iter()
            .filter(|it| it.is_capacity() && is_no_use(servers, it)),
    )
}

/// An up-to-date server that was added under the brake and has failed too, which shows that adding
/// more would not help.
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
