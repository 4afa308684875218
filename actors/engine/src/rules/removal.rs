//! Which servers go first, and which may come back.

use super::busy;
use super::monthly_price::{self, Oldest};
use super::spread::Spread;
use std::cmp::Reverse;
use tidemark_events::Hook;
use tidemark_events::{Minute, ServerName, Time};

use super::paid_hour::{SHUTDOWN_LEAD, paid_until};
use super::{ownership, twin};
use crate::{Exit, Group, Life, Member, Phase};

/// A removal whose step has failed so often, or that has taken this much longer than its drain, is
/// stuck.
const STUCK_AFTER_FAILURES: u32 = 3;
const STUCK_AFTER_MINUTES: u32 = 10;

/// What stops every removal, apart from the brake.
pub fn is_barred(group: &Group, now: Time) -> bool {
    group.is_frozen(now)
        || !group.cloud.strangers.is_empty()
        || twin::is_suspected(group, now.minute())
}

/// Nothing else waits for a leaving server that is stuck.
pub fn is_stuck(group: &Group, member: &Member, now: Minute) -> bool {
    let Some(managed) = &member.managed else {
        return false;
    };
    // The hook, the drain probe and the load balancer may each take a window.
    let windows = 2 + u32::from(group.hooks.contains(&Hook::BeforeRemove));
    let usual_minutes = windows * busy::drain_window(group, member).whole_minutes();
    ownership::obstacle(group, member).is_some()
        || managed
            .step_failure
            .as_ref()
            .is_some_and(|it| it.failures >= STUCK_AFTER_FAILURES)
        || managed
            .removed_in
            .is_some_and(|since| now > since + usual_minutes + STUCK_AFTER_MINUTES)
}

/// Up to `most` of the candidates, in the order in which they go: by `precedence`, then idle
/// ones, then outdated ones, then those that still cost money, then from the fullest location, then
/// the young, then the one that can be deleted soonest without waste.
pub fn first_to_go<'a, K: Ord>(
    group: &Group,
    candidates: impl Iterator<Item = &'a Member>,
    most: u32,
    now: Time,
    precedence: impl Fn(&Member) -> K,
) -> Vec<&'a Member> {
    let earliest_end = now + busy::usual_drain(group) + SHUTDOWN_LEAD;
    let (mut left, mut going): (Vec<&Member>, _) = (candidates.collect(), Vec::new());
    let (mut spread, oldest) = (Spread::of(group), Oldest::of(group));
    for _ in 0..most {
        let rank = |member: &Member| {
            let hour_ends = member
                .info
                .as_ref()
                .map(|it| paid_until(it.created, earliest_end));
            let neighbours = Reverse(spread.servers_in(member.location()));
            (
                precedence(member),
                busy::may_have_work(group, member, now.minute()),
                !group.is_outdated(member),
                monthly_price::is_free(group, member, now),
                neighbours,
                oldest.seniority(member),
                hour_ends,
                member.id(),
            )
        };
        let Some(index) = (0..left.len()).min_by_key(|index| rank(left[*index])) else {
            break;
        };
        spread.remove(left[index]);
        going.push(left.remove(index));
    }
    going
}

/// Whether an order may take it away. One that is only requested has no labels to check.
pub fn may_order_away(group: &Group, member: &Member) -> bool {
    member.managed.is_some()
        && member.is_capacity()
        && (member.info.is_none() || ownership::may_remove(group, member))
}

/// The servers that go if the group is to have `size`: those that were `named` to the user, then
/// those that do not serve.
pub fn surplus<'a>(
    group: &'a Group,
    size: u32,
    named: &[ServerName],
    now: Time,
) -> Vec<&'a Member> {
    let members = group
        .managed()
        .filter(|member| may_order_away(group, member));
    first_to_go(
        group,
        members,
        group.size().saturating_sub(size),
        now,
        |member| {
            let is_serving = group.phase(member, now.minute()) == Phase::Serving;
            (!named.contains(&member.name), is_serving)
        },
    )
}

/// The serving servers that go, one a minute, if the size is above `max`. Those that the change of
/// settings named come first.
pub fn above_max(group: &Group, max: u32, now: Time) -> Vec<&Member> {
    let members = group
        .serving(now.minute())
        .filter(|member| ownership::may_remove(group, member));
    first_to_go(
        group,
        members,
        group.size().saturating_sub(max),
        now,
        |member| {
            let named = group.config.removes.iter().position(|it| member.is(it));
            named.unwrap_or(usize::MAX)
        },
    )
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
