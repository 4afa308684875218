//! Who serves, worked out from what the cloud's answers showed.
//!
//! The log says when Tidemark read the inventory, which servers it made and which it chose to
//! remove. Health comes from the cloud alone. Where a read may rest on either of two answers that
//! differ, a server is `possibly` counted but not `surely`.

use super::bearers::Bearers;
use super::drills::is_a_drills;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use tidemark_events::{Hook, HookOutcome};

use tidemark_events::{ClockStep, Decision, Event, Minute, RemoveCause, Seq, ServerName, Settings};

use super::view::{Answer, OLDEST_LIST, View};
use super::{Evidence, Violation};
use crate::fault_log::Instant;
use crate::world::Place;

/// Server ids. `surely` is a part of `possibly`.
#[derive(Clone, Debug, Default)]
pub(super) struct Servers {
    pub surely: BTreeSet<u64>,
    pub possibly: BTreeSet<u64>,
}

pub(super) struct Read {
    pub at: Instant,
    /// The oldest list that it may rest on.
    pub began: Instant,
    pub minute: Minute,
    /// The group's servers, but for those that are leaving.
    pub members: Servers,
    pub running: Servers,
    pub healthy: Servers,
    /// Surely not healthy, and not merely of unknown health.
    pub down: BTreeSet<u64>,
    pub counted: Servers,
    /// Leaving servers that still take traffic or jobs.
    pub bearing: Servers,
}

impl Read {
    pub fn ailing(&self) -> usize {
        self.members
            .possibly
            .difference(&self.healthy.surely)
            .count()
    }

    pub fn may_brake(&self) -> bool {
        self.ailing() >= 2 && self.ailing() > self.healthy.surely.len()
    }
}

pub(super) struct Decided<'a> {
    pub at: Instant,
    pub decision: &'a Decision,
    pub settings: &'a Settings,
    pub counted: Servers,
    /// The events of its commit.
    pub events: &'a [Event],
    /// The events that it can rest on. A step of the clock drops what was read before it, and so
    /// does forgetting the group.
    pub remembers: Range<Seq>,
    reads: Range<usize>,
}

#[derive(Default)]
pub(super) struct Roster<'a> {
    pub reads: Vec<Read>,
    pub decisions: Vec<Decided<'a>>,
}

impl<'a> Roster<'a> {
    pub fn of(all: &Evidence<'a>, place: &Place) -> Result<Self, Violation> {
        let (mut roster, mut tracker) = (Self::default(), Tracker::default());
        let mut settings = None;
        let (mut remembers_from, mut first_read) = (0, 0);
        for (at, commit) in all.commits_of(&place.site.name) {
            for event in &commit.events {
                if matches!(event, Event::ClockStepped(_) | Event::GroupForgotten) {
                    (remembers_from, first_read) = (commit.first, roster.reads.len());
                }
                match (event, settings) {
                    (Event::SettingsChanged(change), _) => settings = Some(&change.settings),
                    // It was under way when the clock stepped back.
                    (Event::InventoryRead { minute }, _) if *minute > commit.at.minute() => {}
                    (Event::InventoryRead { minute }, Some(settings)) => {
                        let view = View::of(all, place, settings, at, *minute)?;
                        roster.reads.push(tracker.take(&view, commit.at.minute()));
                    }
                    (Event::Decided(decision), Some(settings)) => roster.decisions.push(Decided {
                        at,
                        decision,
                        settings,
                        counted: tracker.counted(settings, decision.minute),
                        events: &commit.events,
                        remembers: remembers_from..commit.first,
                        reads: first_read..roster.reads.len(),
                    }),
                    _ => tracker.follow(event, at),
                }
            }
        }
        Ok(roster)
    }

    pub fn reads_before(&self, decided: &Decided<'_>) -> &[Read] {
        &self.reads[decided.reads.clone()]
    }

    pub fn last_read(&self, by: Instant) -> Option<&Read> {
        self.reads[..self.reads.partition_point(|it| it.at <= by)].last()
    }

    /// The servers that surely counted in a minute of the decision's windows.
    pub fn counted_in(&self, minute: Minute, decided: &Decided<'_>) -> BTreeSet<u64> {
        let reads = self.reads_before(decided);
        let Some(index) = reads.iter().rposition(|read| read.minute <= minute) else {
            return BTreeSet::new();
        };
        let before = &reads[index];
        if before.minute == minute {
            return before.counted.surely.clone();
        }
        // A minute without a read keeps the servers before it, but for those that have left.
        let after = reads
            .get(index + 1)
            .map_or(&decided.counted, |it| &it.counted);
        &(&before.counted.surely & &after.surely) & &decided.counted.surely
    }
}

impl Servers {
    pub fn add(&mut self, id: u64, answer: Answer) {
        self.surely.extend(answer.surely.then_some(id));
        self.possibly.extend(answer.possibly.then_some(id));
    }
}

#[derive(Default)]
struct Tracker {
    has_looked: bool,
    /// Each managed server, and its latest create, attach or detach.
    managed: BTreeMap<u64, Instant>,
    leaving: BTreeSet<u64>,
    bearers: Bearers,
    /// Those that began to leave before their create was answered, and so had no id.
    leaving_unseen: BTreeMap<ServerName, RemoveCause>,
    has_before_serve: bool,
    /// Those whose `before_serve` hook has yet to succeed, and those whose labels were taken off.
    await_hook: BTreeSet<u64>,
    unlabelled: BTreeSet<u64>,
    handed_over: BTreeMap<u64, Instant>,
    taken_back: BTreeMap<u64, Instant>,
    /// The minute since which a server has been healthy at every read.
    surely_since: BTreeMap<u64, Minute>,
    possibly_since: BTreeMap<u64, Minute>,
    /// The latest that a warm-up can have begun, which a step of the clock rounds up.
    latest_start: Minute,
}

impl Tracker {
    fn follow(&mut self, event: &Event, at: Instant) {
        self.bearers.follow(event, at);
        match event {
            Event::GroupForgotten => *self = Self::default(),
            Event::HooksConfigured { hooks } => {
                self.has_before_serve = hooks.contains(&Hook::BeforeServe)
            }
            Event::ClockStepped(step) => self.follow_step(*step, at),
            _ => self.follow_server(event, at),
        }
        self.follow_unseen(event, at);
    }

    fn follow_unseen(&mut self, event: &Event, at: Instant) {
        match event {
            Event::RemovalStarted { server, cause } if server.id.is_none() => {
                self.leaving_unseen.insert(server.name.clone(), *cause);
            }
            Event::ServerTakenBack { server, .. } => _ = self.leaving_unseen.remove(&server.name),
            Event::ServerCreated { server, info, .. } => {
                if let Some(cause) = self.leaving_unseen.remove(&server.name) {
                    let mut server = server.clone();
                    server.id = Some(info.id);
                    self.follow(&Event::RemovalStarted { server, cause }, at);
                }
            }
            _ => {}
        }
    }

    /// A warm-up is as far from its end as before.
    fn follow_step(&mut self, step: ClockStep, at: Instant) {
        let all = self
            .surely_since
            .values_mut()
            .chain(self.possibly_since.values_mut())
            .chain([&mut self.latest_start]);
        all.for_each(|since| step.move_minute(since));

        self.managed.values_mut().for_each(|call| *call = at);
    }

    fn follow_server(&mut self, event: &Event, at: Instant) {
        if let Event::ServerCreated { info, .. } | Event::ServerAdopted { info } = event {
            self.managed.insert(info.id.0, at);
            if self.has_before_serve && matches!(event, Event::ServerCreated { .. }) {
                self.await_hook.insert(info.id.0);
            }
            return;
        }
        let Some(id) = event.server().and_then(|server| Some(server.id?.0)) else {
            return;
        };
        match event {
            Event::ServerAttached { .. }
            | Event::ServerDetached { .. }
            | Event::FirewallsRestored { .. } => {
                // The call may end after the server was handed over.
                self.managed.entry(id).and_modify(|call| *call = at);
            }
            Event::ServerLabelled { .. } => {
                self.managed.insert(id, at);
                self.unlabelled.remove(&id);
            }
            Event::ServerUnlabelled { .. } => {
                self.managed.insert(id, at);
                self.unlabelled.insert(id);
            }
            Event::HookEnded {
                hook: Hook::BeforeServe,
                outcome: HookOutcome::Succeeded,
                ..
            } => _ = self.await_hook.remove(&id),
            Event::RemovalStarted { .. } | Event::ServerDeleted { .. } => {
                self.leaving.insert(id);
                self.surely_since.remove(&id);
                self.possibly_since.remove(&id);
            }
            Event::ServerTakenBack { .. } => {
                self.taken_back.insert(id, at);
                self.leaving.remove(&id);
                self.await_hook.extend(self.has_before_serve.then_some(id));
            }
            Event::ServerDisowned { .. } => {
                self.managed.remove(&id);
                self.await_hook.remove(&id);
                self.unlabelled.remove(&id);
                self.handed_over.insert(id, at);
                self.leaving.remove(&id);
            }
            _ => {}
        }
    }

    fn take(&mut self, view: &View<'_>, logged_in: Minute) -> Read {
        let is_first = !std::mem::replace(&mut self.has_looked, true);
        let (mut running, mut down) = (Servers::default(), BTreeSet::new());
        let (mut members, mut healthy) = (Servers::default(), Servers::default());
        for server in view.cloud.record().servers.values() {
            let id = server.id;
            if !server.name.starts_with(&view.place.site.name)
                || (is_a_drills(&server.name) && !server.own)
                || server.created > view.at
                || self.leaving.contains(&id)
            {
                continue;
            }
            let last_call = self.managed.get(&id);
            let is_member = last_call.map_or_else(|| view.is_own(id), |_| Answer::YES);
            let mut is_healthy = is_member.and(view.is_healthy(id, last_call.is_some()));
            // A read that began before a call for the server says nothing of it.
            if last_call.is_some_and(|call| view.may_precede(*call)) {
                is_healthy.surely = false;
                is_healthy.possibly |= self.possibly_since.contains_key(&id);
            }
            // A server that was leaving when the read began was not probed.
            if self
                .taken_back
                .get(&id)
                .is_some_and(|at| view.may_precede(*at))
            {
                is_healthy.possibly |= view.is_listed(id, |it| it.running).possibly;
            }
            // A list may lag, so a server that was handed over before it was a target joins a little later.
            if self
                .handed_over
                .get(&id)
                .is_some_and(|at| view.began - *at <= OLDEST_LIST)
            {
                is_healthy.surely &= self.surely_since.contains_key(&id);
            }
            // Without its labels it serves only if it is a direct target too.
            is_healthy.surely &= !self.await_hook.contains(&id) && !self.unlabelled.contains(&id);
            is_healthy.possibly &= !self.await_hook.contains(&id);
            if is_member.surely && !is_healthy.possibly && !view.may_be_unknown(id) {
                down.insert(id);
            }
            running.add(id, is_member.and(view.is_listed(id, |it| it.running)));
            members.add(id, is_member);
            healthy.add(id, is_healthy);
        }
        // What was there before the first look has had its warm-up.
        let now = if is_first { Minute(0) } else { view.minute };
        if !is_first {
            self.latest_start = self.latest_start.max(logged_in);
        }
        for (since, healthy, start) in [
            (&mut self.surely_since, &healthy.surely, self.latest_start),
            (&mut self.possibly_since, &healthy.possibly, now),
        ] {
            since.retain(|id, _| healthy.contains(id));
            for id in healthy {
                since.entry(*id).or_insert(start);
            }
        }
        // Each step of the clock rounds a warm-up's start up, and a new one begins now at the latest.
        self.possibly_since
            .values_mut()
            .for_each(|since| *since = view.minute.min(*since));
        Read {
            at: view.at,
            began: view.began,
            minute: view.minute,
            members,
            running,
            healthy,
            down,
            bearing: self.bearers.in_view(view),
            counted: self.counted(view.settings, view.minute),
        }
    }

    fn counted(&self, settings: &Settings, minute: Minute) -> Servers {
        let warm_up = i64::from(settings.warm_up.0.div_ceil(60));
        let warm = |since: &BTreeMap<u64, Minute>| {
            let warm = since.iter().filter(|(_, it)| it.0 + warm_up <= minute.0);
            warm.map(|(id, _)| *id).collect()
        };
        Servers {
            surely: warm(&self.surely_since),
            possibly: warm(&self.possibly_since),
        }
    }
}
