//! Which servers go first, and which may come back.

use std::cmp::Reverse;

use tidemark_events::{Hook, Minute, ServerName, Time};

use super::monthly_price::{self, Oldest};
use super::placement;
use super::price::Rivals;
use super::spread::Spread;
use super::state::Fleet;
use crate::server::paid_hour::{SHUTDOWN_LEAD, paid_until};
use crate::server::{Member, Phase, Servers, busy, ownership, questions};

/// A removal is stuck once its step has failed this often, or it has taken this much longer than
/// its drain.
const STUCK_AFTER_FAILURES: u32 = 3;
const STUCK_AFTER_MINUTES: u32 = 10;

/// Whether a leaving server is stuck. Nothing else waits for a stuck server.
pub fn is_stuck(servers: &Servers, member: &Member, now: Minute) -> bool {
    let Some(leaving) = member.leaving() else {
        return false;
    };
    // The hook, the drain probe and the load balancer may each take a window.
    let windows = 2 + u32::from(servers.setup.hooks.contains(&Hook::BeforeRemove));
    let usual_minutes = windows * busy::drain_window(servers, member).whole_minutes();
    ownership::obstacle(&servers.setup, member).is_some()
        || member
            .step_failure()
            .is_some_and(|it| it.failures >= STUCK_AFTER_FAILURES)
        || now > leaving.chosen_in + usual_minutes + STUCK_AFTER_MINUTES
}

/// Up to `most` candidates, in the order of removal: by `precedence`, then idle servers, then
/// outdated ones, then the most expensive, then those that still cost money, then from the fullest
/// location, then the young, then the server whose paid hour ends soonest.
pub fn first_to_go<'a, K: Ord>(
    servers: &Servers,
    fleet: &Fleet,
    candidates: impl Iterator<Item = &'a Member>,
    most: u32,
    now: Time,
    precedence: impl Fn(&Member) -> K,
) -> Vec<&'a Member> {
    let earliest_end = now + busy::usual_drain(&servers.setup) + SHUTDOWN_LEAD;
    let (mut left, mut going): (Vec<&Member>, _) = (candidates.collect(), Vec::new());
    let (mut spread, oldest) = (
        Spread::of(servers, fleet),
        Oldest::of(servers, &fleet.usage),
    );
    let urgency = |member: &Member| {
        (
            precedence(member),
            busy::may_have_work(servers, member, now.minute()),
            !placement::is_outdated(&servers.setup, &fleet.placements, member),
        )
    };
    left.sort_by_cached_key(|member| urgency(member));
    for _ in 0..most {
        let first = left.first().map(|member| urgency(member));
        let equals = &left[..left.partition_point(|member| Some(urgency(member)) == first)];
        let rivals = Rivals::among(equals.iter().copied(), &spread, now);
        let rank = |member: &Member| {
            let hour_ends = member.info().map(|it| paid_until(it.created, earliest_end));
            let neighbours = Reverse(spread.servers_in(member.location()));
            (
                rivals.dearer_than(member, now) > 0,
                monthly_price::is_free(&servers.setup, member, now),
                neighbours,
                oldest.seniority(member),
                hour_ends,
                member.id(),
            )
        };
        let Some(index) = (0..equals.len()).min_by_key(|index| rank(equals[*index])) else {
            break;
        };
        spread.remove(left[index]);
        going.push(left.remove(index));
    }
    going
}

/// Whether an order may remove the server. A server that is only requested has no labels to check.
pub fn may_order_away(servers: &Servers, member: &Member) -> bool {
    !member.is_own()
        && member.is_capacity()
        && (member.info().is_none() || ownership::may_remove(&servers.setup, member))
}

/// The servers to remove if the group is to have `size`: first those that were `named` to the user,
/// then those that do not serve.
pub fn surplus<'a>(
    servers: &'a Servers,
    fleet: &Fleet,
    size: u32,
    named: &[ServerName],
    now: Time,
) -> Vec<&'a Member> {
    let members = servers
        .managed()
        .filter(|member| may_order_away(servers, member));
    first_to_go(
        servers,
        fleet,
        members,
        servers.size().saturating_sub(size),
        now,
        |member| {
            let is_serving = servers.phase(member, now.minute()) == Phase::Serving;
            (!named.contains(&member.name), is_serving)
        },
    )
}

/// The serving servers that are removed, one a minute, if the size is above `max`. The servers that
/// the settings change named come first.
pub fn above_max<'a>(servers: &'a Servers, fleet: &Fleet, max: u32, now: Time) -> Vec<&'a Member> {
    let members = servers
        .serving(now.minute())
        .filter(|member| ownership::may_remove(&servers.setup, member));
    first_to_go(
        servers,
        fleet,
        members,
        servers.size().saturating_sub(max),
        now,
        |member| {
            let named = servers
                .setup
                .config
                .removes
                .iter()
                .position(|it| member.is(it));
            named.unwrap_or(usize::MAX)
        },
    )
}

/// The leaving servers that a scale-out may take back.
pub fn takeable<'a>(servers: &'a Servers, fleet: &Fleet) -> impl Iterator<Item = &'a Member> {
    servers
        .managed()
        .filter(|member| may_take_back(servers, fleet, member))
}

pub fn may_take_back(servers: &Servers, fleet: &Fleet, member: &Member) -> bool {
    questions::may_come_back(&servers.setup, member)
        && !placement::is_outdated(&servers.setup, &fleet.placements, member)
}
