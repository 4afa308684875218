//! What the log says of one group, and the questions that need more than one of its subjects.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    GroupName, Metric, Minute, Mode, Owner, Requester, Seq, ServerInfo, ServerRef, Settings,
    SettingsChange, Time,
};

use super::activity::Activity;
use super::decisions::Decisions;
use super::episodes::Episodes;
use super::project::Project;
use super::warnings::Warnings;
use crate::count::count;
use crate::fleet::{Fleet, placement, removal};
use crate::load::{Load, Metrics};
use crate::server::{Due, Holds, Member, Servers, Setup};
use crate::size::{self, Bounds, Sizing};

/// A group whose inventory is older than this decides nothing.
pub(super) const OLDEST_INVENTORY_MINUTES: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The group's latest event.
    pub seq: Seq,
    pub at: Time,
    pub settings_seq: Seq,
    pub servers: Servers,
    pub load: Load,
    pub fleet: Fleet,
    pub sizing: Sizing,
    pub decisions: Decisions,
    pub episodes: Episodes,
    pub warnings: Warnings,
    pub activity: Activity,
    pub retirement: Option<Retirement>,
    /// The group is forgotten, and the code that holds it must drop it.
    pub is_forgotten: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub keep: bool,
    pub by: Requester,
}

impl Group {
    pub fn setup(&self) -> &Setup {
        &self.servers.setup
    }

    pub fn owner(&self) -> &Owner {
        &self.setup().owner
    }

    pub fn name(&self) -> &GroupName {
        &self.owner().group
    }

    pub fn config(&self) -> &SettingsChange {
        &self.setup().config
    }

    pub fn settings(&self) -> &Settings {
        self.setup().settings()
    }

    pub fn members(&self) -> &[Member] {
        &self.servers.members
    }

    pub fn member(&self, server: &ServerRef) -> Option<&Member> {
        self.servers.member(server)
    }

    pub fn managed(&self) -> impl Iterator<Item = &Member> {
        self.servers.managed()
    }

    /// Every server, in whatever phase.
    pub fn server_count(&self) -> u32 {
        count(self.members().iter())
    }

    pub fn size(&self) -> u32 {
        self.servers.size()
    }

    pub fn metrics(&self, project: &Project) -> Metrics<'_> {
        Metrics {
            setup: self.setup(),
            load: &self.load,
            intervals: project.intervals,
        }
    }

    pub fn bounds(&self, minute: Minute) -> Bounds {
        let scheduled = size::scheduled(self.settings(), minute);
        Bounds::under(self.settings(), &self.sizing, scheduled, minute)
    }

    /// The servers that are removed, one a minute, because the size is above `max` or the off
    /// hours' ceiling. `settings` are the current settings, or a proposed change.
    pub fn above_ceiling(&self, settings: &Settings, now: Time) -> Vec<&Member> {
        if settings.mode != Mode::Live {
            return Vec::new();
        }
        let minute = now.minute();
        let scheduled = size::scheduled(settings, minute);
        let ceiling = match self.sizing.hold_in(minute) {
            // A `scale` order has already named the servers that it removes.
            Some(hold) if hold.shrinking => settings.max,
            _ => Bounds::under(settings, &self.sizing, scheduled, minute).max,
        };
        let with_successors = ceiling + self.fleet.successors();
        removal::above_max(&self.servers, &self.fleet, with_successors, now)
    }

    pub fn holds(&self, now: Time) -> Holds {
        let fleet = &self.fleet;
        Holds {
            now,
            is_frozen: fleet.is_frozen(now),
            is_braked: fleet.brake.holds_removals(&self.servers),
            has_strangers: !fleet.strangers.is_empty(),
            are_removals_barred: fleet.bars_removals(now),
            is_handing_over: self.retirement.as_ref().is_some_and(|it| it.keep),
        }
    }

    /// One server's next step. For many servers, call [`Self::holds`] once instead.
    pub fn next_step(&self, member: &Member, now: Time) -> Option<Due> {
        self.servers.next_step(member, self.holds(now))
    }

    pub fn is_outdated(&self, member: &Member) -> bool {
        placement::is_outdated(self.setup(), &self.fleet.placements, member)
    }

    /// Whether the servers and their health were read recently enough to decide on.
    pub fn has_recent_inventory(&self, minute: Minute) -> bool {
        let read_in = self.servers.read_in;
        read_in.is_some_and(|read| minute < read + OLDEST_INVENTORY_MINUTES)
    }

    /// The servers that carry the group's load now, and whose past metrics stand for the group's.
    pub fn loaded_servers(&self) -> Vec<ServerInfo> {
        let bears = |it: &&Member| it.is_running() && !it.is_leaving() && !it.is_on_its_way();
        let loaded = self.members().iter().filter(bears);
        loaded.filter_map(|it| it.info().cloned()).collect()
    }

    /// Whether `auto` is in force and has not been given Hetzner's history yet.
    pub fn wants_history(&self) -> bool {
        let is_kept_by_hetzner = |metric: &Metric| self.load.source(metric.source()).is_some();
        let metric = self.settings().auto_metric();
        metric.is_some_and(is_kept_by_hetzner) && !self.load.forecaster.is_warmed
    }
}
