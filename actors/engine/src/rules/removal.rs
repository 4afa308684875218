//! Which servers go first, and which may come back.

use tidemark_events::Time;

use super::ownership;
use super::paid_hour::{SHUTDOWN_LEAD, paid_until};
use crate::{Exit, Group, Life, Member, Phase};

/// Outdated servers first, then the one that can be drained and deleted soonest without waste.
pub fn order(group: &Group, member: &Member, now: Time) -> impl Ord + use<> {
    let earliest_end = now + group.settings().drain_window + SHUTDOWN_LEAD;
    let hour_ends = member
        .info
        .as_ref()
        .map(|info| paid_until(info.created, earliest_end));
    (!group.is_outdated(member), hour_ends, member.id())
}

/// The servers that go if the group is to have `size`. Those that do not serve go first.
pub fn surplus(group: &Group, size: u32, now: Time) -> Vec<&Member> {
    let may_go = |member: &&Member| {
        member.is_capacity() && (member.info.is_none() || ownership::may_remove(group, member))
    };
    let mut members: Vec<&Member> = group.managed().filter(may_go).collect();
    members.sort_by_key(|member| {
        let is_serving = group.phase(member, now.minute()) == Phase::Serving;
        (is_serving, order(group, member, now))
    });
    members.truncate(group.size().saturating_sub(size) as usize);
    members
}

pub fn may_take_back(group: &Group, member: &Member) -> bool {
    let (Life::Leaving { cause, exit }, Some(managed)) = (member.life, &member.managed) else {
        return false;
    };
    let was_told_to_stop = managed.drain_called || matches!(exit, Exit::Stopping { .. });
    cause.is_surplus()
        && !was_told_to_stop
        && member.is_running()
        && ownership::owns(group, member)
        && !group.is_outdated(member)
}
