//! The caps on growth. Each cap in turn may withhold some of what the earlier caps allowed.

use tidemark_events::{Allowance, Cap, CapTest, Minute, Mode, Removal, Target, Time};

use super::slots;
use super::state::{Addition, Sizing};
use crate::count::count;
use crate::fleet::cost::next_month_start;
use crate::fleet::{Fleet, early_exits, placement};
use crate::server::{Member, Servers, Trial};

/// What the caps are computed from.
pub(crate) struct Limits<'a> {
    pub servers: &'a Servers,
    pub fleet: &'a Fleet,
    pub sizing: &'a Sizing,
    pub now: Time,
    /// The `max` setting, or the lower ceiling of off hours.
    pub max: u32,
    pub off_hours_until: Option<Minute>,
    /// The servers of all the project's groups, and how many it may have.
    pub project_servers: u32,
    pub max_servers: Option<u32>,
    /// Finished servers that will go, or be rebuilt before any is created.
    pub finished_in_passing: Vec<&'a Member>,
}

pub(crate) struct Ask {
    pub servers: u32,
    /// The part that the floor or healing asks for, which the rate cap leaves alone.
    pub unconditional: u32,
    /// Servers that can be taken back or reused, which the caps on creation leave alone.
    pub takeable: u32,
    /// How far the request may exceed `max`, as a rollout may by its surge.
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

pub(crate) struct Grant {
    pub servers: u32,
    /// Every cap that was tested, whether it withheld anything or not.
    pub tests: Vec<CapTest>,
}

/// `removed` are the servers that the same decision takes away.
pub(crate) fn grant(limits: &Limits<'_>, ask: &Ask, removed: &[Removal]) -> Grant {
    let mut grant = Grant {
        servers: ask.servers,
        tests: Vec::new(),
    };
    grant.limit(Some(max(limits, removed, ask.over_max)), 0);
    grant.limit(target_limit(limits), 0);
    // Test the caps that stop all creation before the rate cap, so that it is not blamed too.
    for room in [template(limits), backoff(limits), monthly_ceiling(limits)] {
        grant.limit(room, ask.takeable);
    }
    grant.limit(rate_cap(limits), ask.unconditional);
    for room in [max_servers(limits), cost_guard(limits)] {
        grant.limit(room, ask.takeable);
    }
    if let Some(refusal) =
        placement::standing_refusal(&limits.fleet.placements, limits.now.minute())
    {
        grant.blame_the_refusal(refusal);
    }
    grant
}

/// The cap that forbids a drill's server. That server does not count toward the group's size, so
/// only the caps on cost, on targets and on the project's servers apply.
pub(crate) fn against_a_drill(limits: &Limits<'_>, attach: bool) -> Option<CapTest> {
    let rooms = [
        target_limit(limits).filter(|_| attach),
        monthly_ceiling(limits),
        max_servers(limits),
        cost_guard(limits),
    ];
    let full = rooms.into_iter().flatten().find(|room| room.servers == 0)?;
    Some(CapTest {
        withheld: 1,
        ..full.test
    })
}

impl Grant {
    /// Blames Hetzner's refusal for what an unused rate cap withheld. While every create is
    /// refused, the rate cap only sets the size of the next try.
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

fn template(limits: &Limits<'_>) -> Option<Room> {
    let setup = &limits.servers.setup;
    let lacks_blueprint = setup.settings().mode != Mode::Observe && setup.blueprint.is_none();
    lacks_blueprint.then(|| Room::all_or_none(Cap::Template, false, None))
}

fn backoff(limits: &Limits<'_>) -> Option<Room> {
    let backoff = placement::common_backoff(&limits.fleet.placements, limits.now.minute())?;
    let is_over = limits.now.minute() >= backoff.until;
    let mut room = Room::all_or_none(backoff.cap, is_over, Some(backoff.until));
    // Allow one server at a time until one works, so a try costs one paid hour, not one per job.
    if is_over && limits.fleet.placements.early_exits >= early_exits::IN_A_ROW {
        let is_on_trial =
            |it: &Member| it.is_capacity() && it.managed().is_none_or(|it| it.trial == Trial::Open);
        room.servers = u32::from(!limits.servers.managed().any(is_on_trial));
    }
    Some(room)
}

fn max_servers(limits: &Limits<'_>) -> Option<Room> {
    Some(Room::of(
        Cap::MaxServers,
        limits.project_servers,
        limits.max_servers?,
    ))
}

fn cost_guard(limits: &Limits<'_>) -> Option<Room> {
    let guard = limits.servers.settings().cost_guard?;
    Some(sliding(limits, Cap::CostGuard, guard, |addition| {
        addition.creation
    }))
}

/// Failed and finished servers that stay count toward `max`, though not toward the group's size.
fn max(limits: &Limits<'_>, removed: &[Removal], extra: u32) -> Room {
    let stays = |member: &&Member| {
        let is_passing = limits
            .finished_in_passing
            .iter()
            .any(|it| it.name == member.name);
        (member.has_failed() || (member.is_finished() && !is_passing))
            && removed.iter().all(|it| !member.is(&it.server))
    };
    let used = limits.servers.size() + count(limits.servers.members.iter().filter(stays));
    let mut room = Room::of(Cap::Max, used, limits.max + extra);
    if limits.max < limits.servers.settings().max {
        room.test.cap = Cap::OffHours;
        room.test.frees_at = limits.off_hours_until;
    }
    room
}

fn target_limit(limits: &Limits<'_>) -> Option<Room> {
    let balancer = limits.servers.setup.balancer.as_ref()?;
    let has_a_place = |member: &&Member| member.target() != Target::None || !member.is_leaving();
    let used = balancer.other_targets + count(limits.servers.members.iter().filter(has_a_place));
    Some(Room::of(Cap::TargetLimit, used, balancer.max_targets?))
}

fn rate_cap(limits: &Limits<'_>) -> Option<Room> {
    let cap = limits.servers.settings().rate_cap?;
    Some(sliding(limits, Cap::RateCap, cap, |addition| {
        addition.by_policy
    }))
}

fn sliding(
    limits: &Limits<'_>,
    cap: Cap,
    allowance: Allowance,
    uses_a_slot: fn(&Addition) -> bool,
) -> Room {
    let now = limits.now.minute();
    let frees = slots::slots_taken(limits.sizing, allowance, uses_a_slot, now);
    let mut room = Room::of(
        cap,
        count(frees.clone()),
        slots::limit(limits.servers, limits.sizing, allowance, now),
    );
    room.test.frees_at = Some(frees.min().unwrap_or(now + allowance.within));
    room
}

fn monthly_ceiling(limits: &Limits<'_>) -> Option<Room> {
    let ceiling = limits.servers.settings().monthly_ceiling?;
    let spent = limits.fleet.spending.this_month(limits.servers, limits.now);
    let mut room = Room::all_or_none(
        Cap::MonthlyCeiling,
        spent < ceiling,
        Some(next_month_start(limits.now).minute()),
    );
    (room.test.spent, room.test.ceiling) = (Some(spent), Some(ceiling));
    Some(room)
}
