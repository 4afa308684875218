//! The caps on growth. Each in turn may grant only part of what the ones before it left.

use crate::rules::cost::{self, next_month_start};
use crate::rules::placement;
use crate::rules::slots::{self, Addition};
use crate::{Life, Member, count};
use tidemark_events::{Allowance, Cap, CapTest, Minute, Mode, Removal, Target};

use super::Situation;

pub(super) struct Ask {
    pub servers: u32,
    /// The part that the floor or healing asks for, which the rate cap leaves alone.
    pub unconditional: u32,
    /// Servers that can be taken back, which the caps on creation leave alone.
    pub takeable: u32,
    /// A renewal may exceed `max` by its surge.
    pub over_max: u32,
}

impl Ask {
    pub fn for_successors(servers: u32, surge: u32) -> Self {
        Self {
            servers,
            unconditional: servers,
            takeable: 0,
            over_max: surge,
        }
    }
}

pub(super) struct Grant {
    pub servers: u32,
    /// Every cap that the ask met, whether it withheld anything or not.
    pub tests: Vec<CapTest>,
}

/// `removed` are the servers that the same decision takes away.
pub(super) fn grant(situation: &Situation<'_>, ask: &Ask, removed: &[Removal]) -> Grant {
    let mut grant = Grant {
        servers: ask.servers,
        tests: Vec::new(),
    };
    grant.limit(Some(max(situation, removed, ask.over_max)), 0);
    grant.limit(target_limit(situation), 0);
    // What stops all creation comes before the rate cap, which would otherwise share the blame.
    for room in [
        template(situation),
        backoff(situation),
        monthly_ceiling(situation),
    ] {
        grant.limit(room, ask.takeable);
    }
    grant.limit(rate_cap(situation), ask.unconditional);
    for room in [max_servers(situation), cost_guard(situation)] {
        grant.limit(room, ask.takeable);
    }
    if let Some(refusal) = placement::standing_refusal(situation.group, situation.minute) {
        grant.blame_the_refusal(refusal);
    }
    grant
}

/// A drill's server is no capacity, so only the caps on money and on places bind it.
pub(super) fn against_a_drill(situation: &Situation<'_>, attach: bool) -> Option<CapTest> {
    let rooms = [
        target_limit(situation).filter(|_| attach),
        monthly_ceiling(situation),
        max_servers(situation),
        cost_guard(situation),
    ];
    let full = rooms.into_iter().flatten().find(|room| room.servers == 0)?;
    Some(CapTest {
        withheld: 1,
        ..full.test
    })
}

impl Grant {
    /// While Hetzner refuses every create, a rate cap with free slots only sets the size of the
    /// next try.
    fn blame_the_refusal(&mut self, refusal: Cap) {
        if self.tests.iter().all(|test| test.cap != refusal) {
            return;
        }
        let is_unused = |test: &&mut CapTest| test.cap == Cap::RateCap && test.used == Some(0);
        let withheld = self
            .tests
            .iter_mut()
            .find(is_unused)
            .map_or(0, |test| std::mem::take(&mut test.withheld));
        for test in self.tests.iter_mut().filter(|test| test.cap == refusal) {
            test.withheld += withheld;
        }
    }

    /// The cap does not apply to the first `exempt` servers.
    fn limit(&mut self, room: Option<Room>, exempt: u32) {
        let Some(room) = room else { return };
        if self.servers <= exempt {
            return;
        }
        let withheld = self
            .servers
            .saturating_sub(exempt.saturating_add(room.servers));
        self.servers -= withheld;
        self.tests.push(CapTest {
            withheld,
            ..room.test
        });
    }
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

fn template(situation: &Situation<'_>) -> Option<Room> {
    let group = situation.group;
    let lacks_blueprint = group.settings().mode != Mode::Observe && group.cloud.blueprint.is_none();
    lacks_blueprint.then(|| Room::all_or_none(Cap::Template, false, None))
}

fn backoff(situation: &Situation<'_>) -> Option<Room> {
    let backoff = placement::common_backoff(situation.group, situation.minute)?;
    Some(Room::all_or_none(
        backoff.cap,
        situation.minute >= backoff.until,
        Some(backoff.until),
    ))
}

fn max_servers(situation: &Situation<'_>) -> Option<Room> {
    let context = situation.context;
    Some(Room::of(
        Cap::MaxServers,
        context.project_servers,
        context.project.max_servers?,
    ))
}

fn cost_guard(situation: &Situation<'_>) -> Option<Room> {
    let guard = situation.group.settings().cost_guard?;
    Some(sliding(situation, Cap::CostGuard, guard, |addition| {
        addition.creation
    }))
}

/// Failed and finished servers that stay count toward `max`, though they are no capacity.
fn max(situation: &Situation<'_>, removed: &[Removal], extra: u32) -> Room {
    let stays = |member: &&Member| {
        (member.has_failed() || member.life == Life::Finished)
            && removed.iter().all(|it| !member.is(&it.server))
    };
    let used = situation.size + count(situation.group.members.iter().filter(stays));
    let mut room = Room::of(Cap::Max, used, situation.max + extra);
    if situation.is_off_hours() {
        room.test.cap = Cap::OffHours;
        room.test.frees_at = situation.scheduled.off_hours.map(|(_, until)| until);
    }
    room
}

fn target_limit(situation: &Situation<'_>) -> Option<Room> {
    let balancer = situation.group.cloud.balancer.as_ref()?;
    let has_a_place = |member: &&Member| member.target != Target::None || !member.is_leaving();
    let used = balancer.other_targets + count(situation.group.members.iter().filter(has_a_place));
    Some(Room::of(Cap::TargetLimit, used, balancer.max_targets?))
}

fn rate_cap(situation: &Situation<'_>) -> Option<Room> {
    let cap = situation.group.settings().rate_cap?;
    Some(sliding(situation, Cap::RateCap, cap, |addition| {
        addition.by_policy
    }))
}

fn sliding(
    situation: &Situation<'_>,
    cap: Cap,
    allowance: Allowance,
    uses_a_slot: fn(&Addition) -> bool,
) -> Room {
    let now = situation.minute;
    let frees = slots::slots_taken(situation.group, allowance, uses_a_slot, now);
    let mut room = Room::of(
        cap,
        count(frees.clone()),
        slots::limit(situation.group, allowance, now),
    );
    room.test.frees_at = Some(frees.min().unwrap_or(now + allowance.within));
    room
}

fn monthly_ceiling(situation: &Situation<'_>) -> Option<Room> {
    let ceiling = situation.group.settings().monthly_ceiling?;
    let spent = cost::this_month(situation.group, situation.now);
    let mut room = Room::all_or_none(
        Cap::MonthlyCeiling,
        spent < ceiling,
        Some(next_month_start(situation.now).minute()),
    );
    (room.test.spent, room.test.ceiling) = (Some(spent), Some(ceiling));
    Some(room)
}
