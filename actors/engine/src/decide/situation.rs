//! What every phase of one decision looks at.

use tidemark_events::{Minute, Mode, Removal, RemoveCause, Rule, Skip, Stop, Time};

use crate::count::count;
use crate::fleet::monthly_price::Oldest;
use crate::fleet::spread::Spread;
use crate::fleet::{price, reuse};
use crate::group::{Group, ProjectContext};
use crate::load::Metrics;
use crate::load::polling::DEADLINE_SECOND;
use crate::load::window::{Direction, Window};
use crate::server::paid_hour::paid_until;
use crate::server::{Member, busy, ownership};
use crate::size::caps::Limits;
use crate::size::{Bounds, Scheduled};

pub(crate) struct Situation<'a> {
    pub group: &'a Group,
    pub context: &'a ProjectContext,
    pub metrics: Metrics<'a>,
    pub minute: Minute,
    /// The latest second at which the decision can be made, since a replay knows only the minute.
    pub now: Time,
    pub scheduled: Scheduled,
    pub size: u32,
    pub counted: u32,
    pub floor: u32,
    /// The `max` setting, or the lower ceiling of off hours.
    pub max: u32,
    pub last_change: Minute,
}

impl<'a> Situation<'a> {
    pub fn new(
        group: &'a Group,
        context: &'a ProjectContext,
        minute: Minute,
        scheduled: Scheduled,
    ) -> Self {
        let has_schedule_changed = scheduled != group.sizing.scheduled;
        let Bounds { floor, max } =
            Bounds::under(group.settings(), &group.sizing, scheduled, minute);
        Self {
            group,
            context,
            metrics: group.metrics(&context.project),
            minute,
            now: minute.second(DEADLINE_SECOND),
            scheduled,
            size: group.size(),
            counted: count(group.servers.serving(minute)),
            floor,
            max,
            last_change: if has_schedule_changed {
                minute
            } else {
                group.decisions.last_change
            },
        }
    }

    pub fn window(&self, rule: &Rule, direction: Direction) -> Window {
        Window::of(self.metrics, rule, direction, self.minute)
    }

    pub fn limits(&self) -> Limits<'a> {
        Limits {
            servers: &self.group.servers,
            fleet: &self.group.fleet,
            sizing: &self.group.sizing,
            now: self.now,
            max: self.max,
            off_hours_until: self.scheduled.off_hours.map(|(_, until)| until),
            project_servers: self.context.project_servers,
            max_servers: self.context.project.max_servers,
            finished_in_passing: self.finished_in_passing(),
        }
    }

    fn finished_in_passing(&self) -> Vec<&'a Member> {
        let group = self.group;
        let is_passing = |member: &&Member| {
            member.is_finished()
                && self.only_the_brake_can_stop_removals()
                && ownership::may_remove(group.setup(), member)
        };
        group.managed().filter(is_passing).collect()
    }

    pub fn is_kept_for_reuse(&self, member: &Member) -> bool {
        reuse::is_kept(&self.group.servers, &self.group.fleet, member, self.now)
    }

    /// The servers that may be rebuilt now. Whatever stops removals, other than the brake, also
    /// stops rebuilds, which destroy a disk.
    pub fn reusable(&self) -> impl Iterator<Item = &'a Member> {
        let kept = self.group.managed().filter(|it| self.is_kept_for_reuse(it));
        kept.filter(|_| self.only_the_brake_can_stop_removals())
    }

    pub fn reason_to_skip(&self) -> Option<Skip> {
        if self.context.project.general_paused_since.is_some() {
            Some(Skip::RateLimited)
        } else if !self.group.has_recent_inventory(self.minute) {
            Some(Skip::NoRecentInventory)
        } else {
            None
        }
    }

    /// What keeps the group from doing anything at all.
    pub fn standstill(&self) -> Option<Stop> {
        if self.group.settings().mode == Mode::Paused {
            Some(Stop::Paused)
        } else if self.group.retirement.is_some() {
            Some(Stop::Retiring)
        } else if !self.group.fleet.strangers.is_empty() {
            Some(Stop::Strangers)
        } else {
            None
        }
    }

    pub fn allows_removals(&self) -> bool {
        self.only_the_brake_can_stop_removals()
            && !self.group.fleet.brake.holds_removals(&self.group.servers)
    }

    pub fn only_the_brake_can_stop_removals(&self) -> bool {
        self.standstill().is_none() && !self.group.fleet.bars_removals(self.now)
    }

    pub fn is_off_hours(&self) -> bool {
        self.max < self.group.settings().max
    }

    /// The servers that a scale-in may take.
    pub fn candidates(&self) -> impl Iterator<Item = &'a Member> + use<'a> {
        let (group, minute) = (self.group, self.minute);
        self.removable()
            .filter(move |member| !busy::may_have_work(&group.servers, member, minute))
    }

    /// The serving servers that may go, busy or not.
    pub fn removable(&self) -> impl Iterator<Item = &'a Member> + use<'a> {
        let group = self.group;
        group
            .servers
            .serving(self.minute)
            .filter(move |member| ownership::may_remove(group.setup(), member))
    }

    /// The removals of servers that were chosen in turn, each from the servers that were left.
    pub fn removals(&self, going: &[&Member], cause: RemoveCause) -> Vec<Removal> {
        let mut spread = Spread::of(&self.group.servers, &self.group.fleet);
        let mut removals = Vec::new();
        for member in going {
            removals.push(self.removal_from(&spread, member, cause));
            spread.remove(member);
        }
        removals
    }

    pub fn removal(&self, member: &Member, cause: RemoveCause) -> Removal {
        self.removal_from(
            &Spread::of(&self.group.servers, &self.group.fleet),
            member,
            cause,
        )
    }

    fn removal_from(&self, spread: &Spread<'_>, member: &Member, cause: RemoveCause) -> Removal {
        let was_chosen = cause.is_surplus() && cause != RemoveCause::Exchanged;
        let is_for_its_price = was_chosen && spread.servers_in(member.location()) != 1;
        let oldest = was_chosen.then(|| Oldest::of(&self.group.servers, &self.group.fleet.usage));
        Removal {
            dearest: price::against_the_cheapest(member, self.removable(), self.now)
                .filter(|_| is_for_its_price),
            spared: oldest.as_ref().map_or(0, Oldest::count),
            is_old: oldest.is_some_and(|it| it.seniority(member) > 0),
            server: member.server(),
            cause,
            outdated: self.group.is_outdated(member),
            paid_until: member.info().map(|info| paid_until(info.created, self.now)),
            waited_for: member
                .waiting_for()
                .filter(|_| cause == RemoveCause::NotReady)
                .cloned(),
            fullest: member
                .location()
                .filter(|_| was_chosen && spread.is_fuller(member))
                .map(Into::into),
        }
    }
}
