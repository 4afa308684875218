//! The caps on growth. Each in turn may grant only part of what the ones before it left.

use tidemark_events::{Allowance, Cap, CapTest, Decision, Minute, Mode, Target};

use super::Moment;
use crate::Member;
use crate::cost::next_month_start;
use crate::group::count;
use crate::slots::Addition;

pub(super) struct Ask {
    pub servers: u32,
    /// The part that the floor or healing asks for, which the rate cap leaves alone.
    pub unconditional: u32,
    /// Servers that can be taken back, which the caps on creation leave alone.
    pub takeable: u32,
    /// A renewal may exceed `max` by one.
    pub over_max: u32,
}

pub(super) fn grant(moment: Moment<'_>, ask: &Ask, decision: &Decision) -> (u32, Vec<CapTest>) {
    let on_everything = [
        Some(max(moment, decision, ask.over_max)),
        target_limit(moment),
    ]
    .map(|test| (test, 0));
    let on_policy = [(rate_cap(moment), ask.unconditional)];
    let on_creation = on_creation(moment).map(|test| (test, ask.takeable));
    let mut granted = ask.servers;
    let mut tests = Vec::new();
    for (cap, exempt) in on_everything
        .into_iter()
        .chain(on_policy)
        .chain(on_creation)
    {
        let Some(Room { servers, test }) = cap.filter(|_| granted > exempt) else {
            continue;
        };
        let withheld = granted.saturating_sub(exempt.saturating_add(servers));
        granted -= withheld;
        tests.push(CapTest { withheld, ..test });
    }
    (granted, tests)
}

/// How many more servers a cap allows, and its numbers.
struct Room {
    servers: u32,
    test: CapTest,
}

impl Room {
    fn of(cap: Cap, used: u32, limit: u32) -> Self {
        let test = CapTest {
            used: Some(used),
            limit: Some(limit),
            ..Self::all_or_none(cap, true, None).test
        };
        Self {
            servers: limit.saturating_sub(used),
            test,
        }
    }

    fn all_or_none(cap: Cap, open: bool, frees_at: Option<Minute>) -> Self {
        let frees_at = frees_at.filter(|_| !open);
        let test = CapTest {
            cap,
            used: None,
            limit: None,
            spent: None,
            ceiling: None,
            frees_at,
            withheld: 0,
        };
        Self {
            servers: if open { u32::MAX } else { 0 },
            test,
        }
    }
}

fn on_creation(moment: Moment<'_>) -> [Option<Room>; 6] {
    let Moment {
        group,
        context,
        minute,
        ..
    } = moment;
    let settings = group.settings();
    let lacks_blueprint = settings.mode != Mode::Observe && group.cloud.blueprint.is_none();
    let [refused, failed_boots] =
        [&group.memory.refused, &group.memory.failed_boots].map(|backoff| {
            let backoff = backoff
                .as_ref()
                .filter(|backoff| backoff.is_remembered(minute))?;
            Some(Room::all_or_none(
                backoff.cap,
                minute >= backoff.until,
                Some(backoff.until),
            ))
        });
    [
        lacks_blueprint.then(|| Room::all_or_none(Cap::Template, false, None)),
        refused,
        failed_boots,
        monthly_ceiling(moment),
        context
            .project
            .max_servers
            .map(|limit| Room::of(Cap::MaxServers, context.project_servers, limit)),
        settings
            .cost_guard
            .map(|guard| sliding(moment, Cap::CostGuard, guard, |addition| addition.creation)),
    ]
}

/// Failed servers that stay count toward `max`, though they are no capacity.
fn max(moment: Moment<'_>, decision: &Decision, extra: u32) -> Room {
    let stays = |member: &&Member| {
        member.has_failed() && decision.removed.iter().all(|it| !member.is(&it.server))
    };
    Room::of(
        Cap::Max,
        decision.size + count(moment.group.members.iter().filter(stays)),
        moment.group.settings().max + extra,
    )
}

fn target_limit(moment: Moment<'_>) -> Option<Room> {
    let balancer = moment.group.cloud.balancer.as_ref()?;
    let has_a_place = |member: &&Member| member.target != Target::None || !member.is_leaving();
    let used = balancer.other_targets + count(moment.group.members.iter().filter(has_a_place));
    Some(Room::of(Cap::TargetLimit, used, balancer.max_targets?))
}

fn rate_cap(moment: Moment<'_>) -> Option<Room> {
    let cap = moment.group.settings().rate_cap?;
    Some(sliding(moment, Cap::RateCap, cap, |addition| {
        addition.by_policy
    }))
}

fn sliding(
    moment: Moment<'_>,
    cap: Cap,
    allowance: Allowance,
    uses_a_slot: fn(&Addition) -> bool,
) -> Room {
    let now = moment.minute;
    let frees = moment.group.slots_taken(allowance, uses_a_slot, now);
    let mut room = Room::of(cap, count(frees.clone()), allowance.servers);
    room.test.frees_at = Some(frees.min().unwrap_or(now + allowance.within));
    room
}

fn monthly_ceiling(moment: Moment<'_>) -> Option<Room> {
    let ceiling = moment.group.settings().monthly_ceiling?;
    let spent = moment.group.cost_this_month(moment.now());
    let mut room = Room::all_or_none(
        Cap::MonthlyCeiling,
        spent < ceiling,
        Some(next_month_start(moment.now()).minute()),
    );
    (room.test.spent, room.test.ceiling) = (Some(spent), Some(ceiling));
    Some(room)
}
