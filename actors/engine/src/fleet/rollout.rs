//! How far a rollout has come. It goes in turns: create, wait until a new server serves, remove an
//! old server; or run the `deploy` hook, and check that the server stays healthy.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use tidemark_events::{
    AddCause, Deploy, Event, Health, Hook, HookOutcome, NewImage, Placement, Reason, RemoveCause,
    Requester, ServerName, ServerRef, Time, Watch,
};

use crate::server::release::{self, OnTrial};
use crate::server::{Member, Servers, Service, ownership};

/// A rollout fails once a server has turned unhealthy this often, since a server that keeps
/// crashing may never be unhealthy for as long as `heal_after`.
const MOST_LAPSES: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub cause: Cause,
    pub stage: Stage,
    pub pending: Vec<ServerRef>,
    /// How many servers are replaced, or get the hook, at a time.
    pub surge: u32,
    /// The servers that are to replace the first of `pending`.
    pub successors: Vec<ServerName>,
    /// The servers that have replaced an old server, or have had their turn with the hook.
    pub renewed: Vec<ServerName>,
    pub failure: Option<Reason>,
    /// With no watch, a failure stops the rollout and does not turn it back.
    pub watch: Option<Watch>,
    /// When the `deploy` hook last ended for a server in its turn.
    pub deployed_at: Option<Time>,
    /// A server's name for each time that one of the rollout's servers turned unhealthy.
    lapses: Vec<ServerName>,
    /// Whether the rollout has requested a server.
    has_bought: bool,
    /// The servers that got the hook in this rollout, or in a rollout that it cut short.
    reached: Vec<ServerName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Replace,
    Deploy(Box<Release>),
    /// Expensive servers are replaced by servers of this choice.
    Exchange(Placement),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub earlier: Option<String>,
    pub by_hook: bool,
    pub image: Option<NewImage>,
    pub by: Requester,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// One server is updated and watched. Any other new server gets the earlier release and image.
    First,
    Rest,
    /// The rollout has failed for this cause, and the servers that it updated are turned back.
    Back(Reason),
}

/// How a rollout begins.
impl Rollout {
    pub(super) fn replace(pending: Vec<ServerRef>, surge: u32, watch: Option<Watch>) -> Self {
        Self {
            cause: Cause::Replace,
            stage: if watch.is_some() {
                Stage::First
            } else {
                Stage::Rest
            },
            pending,
            surge,
            successors: Vec::new(),
            renewed: Vec::new(),
            failure: None,
            watch,
            deployed_at: None,
            lapses: Vec::new(),
            has_bought: false,
            reached: Vec::new(),
        }
    }

    pub(super) fn deploy(order: &Deploy, earlier: Option<String>, by: &Requester) -> Self {
        let release = Release {
            name: order.release.clone(),
            earlier,
            by_hook: order.by_hook,
            image: order.image.clone(),
            by: by.clone(),
        };
        Self {
            cause: Cause::Deploy(Box::new(release)),
            ..Self::replace(
                order.servers.clone(),
                order.surge,
                Some(order.watch.clone()),
            )
        }
    }

    /// Takes over from a rollout that was cut short, so that turning back never lands on a release
    /// or image which that rollout had not proved.
    pub(super) fn after(mut self, cut_short: Option<Self>) -> Self {
        let Some(before) = cut_short.filter(|it| it.stage != Stage::Rest) else {
            return self;
        };
        let image_before = before.release().and_then(|it| it.image.as_ref());
        if let (Cause::Deploy(release), Some(earlier)) = (&mut self.cause, image_before)
            && before.stage == Stage::First
        {
            let image = release.image.take().map(|it| it.image);
            release.image = Some(NewImage {
                image: image.unwrap_or_else(|| earlier.image.clone()),
                ..earlier.clone()
            });
        }
        self.reached = before.reached;
        self
    }

    pub(super) fn exchange(cheaper: Placement) -> Self {
        Self {
            cause: Cause::Exchange(cheaper),
            ..Self::replace(Vec::new(), u32::MAX, None)
        }
    }
}

/// Questions about a rollout.
impl Rollout {
    pub fn exchanges_for(&self) -> Option<&Placement> {
        match &self.cause {
            Cause::Exchange(cheaper) => Some(cheaper),
            Cause::Replace | Cause::Deploy(_) => None,
        }
    }

    pub fn release(&self) -> Option<&Release> {
        match &self.cause {
            Cause::Deploy(release) => Some(release),
            Cause::Replace | Cause::Exchange(_) => None,
        }
    }

    pub fn is_by_hook(&self) -> bool {
        self.release().is_some_and(|it| it.by_hook)
    }

    pub(crate) fn on_trial(&self) -> OnTrial<'_> {
        let release = self
            .release()
            .filter(|it| self.stage == Stage::First && !it.by_hook)?;
        Some((
            self.successors.first().or(self.renewed.first())?,
            &release.name,
        ))
    }

    /// Whether the rollout must buy a server though it has none to replace, to test its release.
    pub fn lacks_a_first_server(&self, servers: &Servers) -> bool {
        let is_untried =
            |it: &Release| !it.by_hook && !release::is_on_a_managed_server(servers, &it.name);
        self.stage == Stage::First
            && self.pending.is_empty()
            && !self.has_bought
            && self.release().is_some_and(is_untried)
    }

    /// Whether only the rollout's first server gets this image so far.
    pub(super) fn tries_image(&self, image: u64) -> bool {
        self.stage == Stage::First
            && self
                .watch
                .iter()
                .flat_map(|it| &it.images)
                .any(|it| it.new == image)
    }

    pub fn has_a_way_back(&self) -> bool {
        let has_earlier_release = self.release().is_some_and(|it| {
            it.earlier
                .as_ref()
                .is_some_and(|earlier| *earlier != it.name)
        });
        has_earlier_release || self.watch.as_ref().is_some_and(|it| !it.images.is_empty())
    }

    /// How many servers are updated at a time in the current stage.
    pub fn pace(&self) -> u32 {
        if self.stage == Stage::First {
            1
        } else {
            self.surge
        }
    }

    /// The old servers whose turn it is.
    pub fn batch(&self) -> &[ServerRef] {
        &self.pending[..self.pending.len().min(self.pace() as usize)]
    }

    /// The servers that the rollout has created or updated, and that are not leaving.
    pub fn made<'a>(&'a self, servers: &'a Servers) -> impl Iterator<Item = &'a Member> {
        let staying = servers.members.iter().filter(|it| !it.is_leaving());
        staying.filter(|it| self.successors.contains(&it.name) || self.renewed.contains(&it.name))
    }

    /// Whether the server's release or image differs from what the rollout should leave it with.
    pub fn has_passed_by(&self, servers: &Servers, member: &Member) -> bool {
        let image = member.info().and_then(|it| it.image);
        let mut images = self.watch.iter().flat_map(|it| &it.images);
        let has_other_image = match self.stage {
            Stage::First => return false,
            Stage::Rest => self.release().is_some() && images.any(|it| image == Some(it.earlier)),
            Stage::Back(_) if member.is_own() && !self.reached.contains(&member.name) => {
                return false;
            }
            Stage::Back(_) => images.any(|it| image == Some(it.new)),
        };
        let gets_it_itself = member.is_on_its_way()
            && !member.is_own()
            && servers.setup.hooks.contains(&Hook::Deploy);
        let has_other_release =
            self.release().is_some() && member.release != servers.setup.release && !gets_it_itself;
        has_other_image || (has_other_release && member.deployment.is_none())
    }

    /// When the watch ends, counted from the last server that was updated or recovered. `None`
    /// while any of the rollout's servers is not healthy or waits for the hook.
    pub fn watch_ends(&self, servers: &Servers) -> Option<Time> {
        let mut began = self.deployed_at.unwrap_or_default();
        for member in self.made(servers) {
            let (Some(Service::Healthy { since }), None) = (member.service(), &member.deployment)
            else {
                return None;
            };
            began = began.max(since.start());
        }
        let watch = self
            .watch
            .as_ref()
            .filter(|_| !matches!(self.stage, Stage::Back(_)));
        Some(watch.map_or(began, |it| began + it.length))
    }

    /// Whether this is an exchange that is over. It ends with no event, and reports no failure.
    pub(super) fn is_a_spent_exchange(&self) -> bool {
        self.exchanges_for().is_some()
            && (self.pending.is_empty() || self.successors.is_empty() || self.failure.is_some())
    }
}

/// How events move a rollout.
impl Rollout {
    /// Whether a spare successor replaces a lost old server. A successor is spare if no other old
    /// server needs it.
    pub(super) fn makes_up_for(&mut self, servers: &Servers, lost: &Member) -> bool {
        let pending = self.pending.iter().filter_map(|old| servers.member(old));
        let (this, others): (Vec<&Member>, Vec<&Member>) = pending
            .filter(|old| old.is_capacity())
            .partition(|old| old.name == lost.name);
        let has_spare = !this.is_empty() && self.successors.len() > others.len();
        if has_spare {
            self.renewed.extend(self.successors.pop());
        }
        has_spare
    }

    pub(super) fn stop(&mut self, failure: Reason) {
        self.failure.get_or_insert(failure);
    }

    /// `servers` have already applied the event.
    pub(super) fn follow(&mut self, servers: &Servers, event: &Event, at: Time) {
        match event {
            Event::RolloutPassed { .. } => self.stage = Stage::Rest,
            Event::RolloutTurnedBack { cause, .. } => self.turn_back(servers, cause),
            Event::InventoryRead { .. } | Event::OrderGiven { .. } => {}
            _ => return self.follow_server(servers, event, at),
        }
        self.drop_those_that_left(servers);
        self.catch_up(servers);
        // Servers that got a bad release go first, and then servers that are not healthy.
        self.pending.sort_by_key(|old| {
            let is_of_use = |it: &Member| it.is_healthy() || it.is_leaving();
            (
                !self.reached.contains(&old.name),
                servers.member(old).is_some_and(is_of_use),
            )
        });
    }

    /// Swaps roles: an old server that still waits for its successor now replaces that successor,
    /// unless the old server has got the new release by the hook meanwhile.
    fn turn_back(&mut self, servers: &Servers, cause: &Reason) {
        let is_a_successor = |it: &&Member| it.is_capacity() && self.successors.contains(&it.name);
        let unused = servers.managed().filter(is_a_successor).count();
        let waiting = self
            .pending
            .iter()
            .filter_map(|old| servers.member(old))
            .filter(|it| it.is_healthy() && it.release == servers.setup.release);
        self.successors = waiting.take(unused).map(|it| it.name.clone()).collect();
        (self.stage, self.failure, self.deployed_at) = (Stage::Back(cause.clone()), None, None);
        (self.pending, self.renewed, self.lapses) = Default::default();
    }

    /// Adds to `pending` the servers that were added or taken back with the wrong release or image.
    fn catch_up(&mut self, servers: &Servers) {
        if self.watch.is_none() {
            return;
        }
        for member in &servers.members {
            let can_be_renewed = match self.is_by_hook() {
                true => release::takes_the_hook(&servers.setup, member),
                false => member.is_capacity() && ownership::may_remove(&servers.setup, member),
            };
            let is_known = self.pending.iter().any(|old| member.is(old))
                || self.successors.contains(&member.name)
                || self.renewed.contains(&member.name);
            if can_be_renewed && !is_known && self.has_passed_by(servers, member) {
                self.pending.push(member.server());
            }
        }
    }

    fn drop_those_that_left(&mut self, servers: &Servers) {
        let by_hook = self.is_by_hook();
        let is_left = |member: &Member| match by_hook {
            true => release::takes_the_hook(&servers.setup, member),
            false => !member.is_leaving(),
        };
        self.pending
            .retain(|old| servers.member(old).is_some_and(is_left));
    }

    fn follow_server(&mut self, servers: &Servers, event: &Event, at: Time) {
        let Some(server) = event.server() else {
            return;
        };
        self.drop_those_that_left(servers);
        let member = servers.member(server);
        let is_made = self.successors.contains(&server.name) || self.renewed.contains(&server.name);
        match event {
            Event::ServerRequested {
                cause: AddCause::Renewal,
                ..
            } => {
                self.successors.push(server.name.clone());
                self.has_bought = true;
            }
            Event::DeployRequested { .. } => {
                self.pending.retain(|old| old.name != server.name);
                if !matches!(self.stage, Stage::Back(_)) {
                    self.reached.push(server.name.clone());
                }
                // Do not watch a server that had already failed: it says nothing of the release.
                self.renewed.extend(
                    member
                        .filter(|it| !it.has_failed())
                        .map(|it| it.name.clone()),
                );
            }
            Event::HookEnded {
                hook: Hook::Deploy,
                outcome,
                ..
            } if self.is_by_hook() && is_made && !member.is_some_and(Member::is_yet_to_join) => {
                self.deployed_at = Some(at);
                if *outcome != HookOutcome::Succeeded {
                    self.stop(Reason::Event(Box::new(event.clone())));
                }
            }
            Event::HealthChanged {
                health: Health::Unhealthy,
                ..
            } if is_made && self.watch.is_some() && member.is_some_and(Member::is_healthy) => {
                self.note_lapse(&server.name)
            }
            Event::RemovalStarted {
                cause: RemoveCause::Renewed | RemoveCause::Exchanged,
                ..
            } => self.note_relief(servers),
            Event::RemovalStarted { cause, .. }
                if *cause == RemoveCause::Finished || cause.is_surplus() =>
            {
                self.successors.retain(|name| *name != server.name)
            }
            Event::CreateRefused { .. }
            | Event::RemovalStarted { .. }
            | Event::ServerDeleted { .. }
                if self.successors.contains(&server.name) =>
            {
                match self.cause {
                    Cause::Exchange(_) => self.successors.retain(|name| *name != server.name),
                    Cause::Replace | Cause::Deploy(_) => {
                        self.stop(Reason::Event(Box::new(event.clone())))
                    }
                }
            }
            _ => {}
        }
    }

    fn note_lapse(&mut self, server: &ServerName) {
        self.lapses.push(server.clone());
        if self.lapses.iter().filter(|it| *it == server).count() >= MOST_LAPSES {
            self.stop(Reason::Unhealthy(server.clone()));
        }
    }

    /// Records that the successor that has been healthy for longest has replaced an old server.
    fn note_relief(&mut self, servers: &Servers) {
        let healthy_since = |name: &&ServerName| {
            let member = servers.members.iter().find(|it| it.name == **name)?;
            match member.service()? {
                Service::Healthy { since } => Some(Reverse(since)),
                _ => None,
            }
        };
        let relief = self.successors.iter().max_by_key(healthy_since).cloned();
        self.successors.retain(|name| Some(name) != relief.as_ref());
        self.renewed.extend(relief);
    }
}
