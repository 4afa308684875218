//! Passes each of a group's events to its subjects. This records outcomes and decides nothing.

use tidemark_events::{Commit, Decision, Event, Hook, LogId, Mode, Order, Owner, Time};

use super::decisions::Decisions;
use super::state::{Group, OLDEST_INVENTORY_MINUTES, Retirement};
use super::{counting, health};
use crate::fleet::rollout::Rollout;
use crate::fleet::twin;
use crate::server::{Member, Servers, Setup, release};
use crate::size::Bounds;

impl Group {
    /// Creates a group from the commit that has its first settings.
    pub fn found(log_id: &LogId, commit: &Commit) -> Option<Self> {
        let Some(Event::SettingsChanged(config)) = commit.events.first() else {
            return None;
        };
        let owner = Owner {
            group: commit.group.clone()?,
            log: log_id.clone(),
        };
        let mut group = Self {
            seq: 0,
            at: commit.at,
            settings_seq: 0,
            servers: Servers::new(Setup::new(owner, config.clone())),
            load: Default::default(),
            fleet: Default::default(),
            sizing: Default::default(),
            decisions: Decisions::begin(commit.at),
            episodes: Default::default(),
            warnings: Default::default(),
            activity: Default::default(),
            retirement: None,
            is_forgotten: false,
        };
        group.apply(commit);
        Some(group)
    }

    pub fn apply(&mut self, commit: &Commit) {
        self.at = commit.at;
        // Apply the verdicts first: a decision comes first in its commit, but was made after them.
        for event in &commit.events {
            self.apply_verdict(event, commit.at);
        }
        for record in commit.records() {
            self.seq = record.seq;
            if !is_from_the_future(record.event, record.at) {
                self.apply_event(record.event, record.at);
            }
        }
        self.load.history.settle();
    }

    /// Applies a verdict on the group's health, and ignores any other event.
    pub fn apply_verdict(&mut self, event: &Event, at: Time) {
        health::apply_verdict(self, event, at);
    }

    /// The servers apply the event after the other subjects, which may need a removed server.
    fn apply_event(&mut self, event: &Event, at: Time) {
        self.apply_across_subjects(event, at);
        let servers = &self.servers;
        self.episodes
            .apply(&servers.setup, &self.fleet, &self.decisions, event, at);
        self.warnings.apply(event, at);
        self.decisions.apply(servers, event, at);
        self.sizing.apply(servers, event, at);
        self.fleet.apply(servers, event, at);
        self.load.apply(servers, event, at);
        self.servers.apply(event, at);

        self.fleet.follow_rollout(&self.servers, event, at);
        if self.setup().release.is_some()
            || self.fleet.rollout.is_some()
            || self.setup().hooks.contains(&Hook::Deploy)
        {
            let on_trial = self.fleet.rollout.as_ref().and_then(Rollout::on_trial);
            release::follow(&mut self.servers, on_trial, event, at);
        }
        if let Some(server) = event.server().filter(|_| event.addition().is_some()) {
            let source = self.sizing.floor_source(&self.servers, server, at.minute());
            if let Some(origin) = self.servers.member_mut(server).and_then(Member::origin_mut) {
                origin.floor_set_by = source;
            }
        }
    }

    fn apply_across_subjects(&mut self, event: &Event, at: Time) {
        match event {
            Event::InventoryRead { minute } => health::take_inventory(self, *minute),
            Event::MetricsRead { minute, .. } => counting::open_history(self, *minute),
            Event::Decided(decision) => self.take_decision(decision),
            Event::SettingsChanged(change) => {
                self.settings_seq = self.seq;
                self.activity
                    .follow_settings(self.servers.settings(), &change.settings);
                self.retirement
                    .take_if(|_| change.settings.mode == Mode::Observe);
            }
            Event::OrderGiven {
                order: Order::Retire { keep },
                by,
            } => {
                let (keep, by) = (*keep, by.clone());
                self.retirement = Some(Retirement { keep, by });
            }
            Event::GroupForgotten => self.is_forgotten = true,
            Event::ClockStepped(step) => {
                self.activity = Default::default();
                // Age the inventory, so that it is read again before the next decision.
                if let Some(read_in) = &mut self.servers.read_in {
                    *read_in = step.to.minute() - OLDEST_INVENTORY_MINUTES;
                }
            }
            // Not a reversal: a deploy detaches servers, and a rebuilt load balancer starts empty.
            _ if self.fleet.is_frozen(at) || self.episodes.since.balancer == at => {}
            _ if twin::shows_a_reversal(&self.servers, event) => {
                if let Some(server) = event.server() {
                    self.fleet.twin.note_reversal(&server.name, at.minute());
                }
            }
            _ => {}
        }
    }

    fn take_decision(&mut self, decision: &Decision) {
        let settings = self.servers.settings();
        self.activity
            .note(settings, &self.load.history, &self.fleet, decision);
        self.fleet.usage.note(decision);
        let scheduled = self.sizing.scheduled;
        if decision.size >= Bounds::under(settings, &self.sizing, scheduled, decision.minute).max {
            self.fleet.replacements_owed = 0;
        }
    }
}

/// Whether a read is for a future minute, because the clock stepped back while it was under way.
fn is_from_the_future(event: &Event, at: Time) -> bool {
    match event {
        Event::InventoryRead { minute }
        | Event::MetricsRead { minute, .. }
        | Event::QueueRead { minute, .. }
        | Event::BusyRead { minute, .. } => *minute > at.minute(),
        _ => false,
    }
}
