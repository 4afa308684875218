//! How far a rollout has come. It goes in turns: create, wait until a new server serves, remove an
//! old one.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use tidemark_events::{AddCause, Event, Placement, Reason, RemoveCause, ServerName, ServerRef};

use crate::server::{Member, Servers, Service};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub cause: Cause,
    pub pending: Vec<ServerRef>,
    /// How many are renewed at a time.
    pub surge: u32,
    /// The new servers that are to relieve the first of them.
    pub successors: Vec<ServerName>,
    /// Those that have relieved one.
    pub renewed: Vec<ServerName>,
    pub failure: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Replace,
    /// Dear servers give way to this choice.
    Exchange(Placement),
}

impl Rollout {
    pub(super) fn exchange(cheaper: Placement) -> Self {
        Self {
            cause: Cause::Exchange(cheaper),
            ..Self::of(Vec::new(), u32::MAX)
        }
    }

    pub fn exchanges_for(&self) -> Option<&Placement> {
        match &self.cause {
            Cause::Exchange(cheaper) => Some(cheaper),
            Cause::Replace => None,
        }
    }

    /// An exchange cannot fail, and ends with no word.
    pub(super) fn is_a_spent_exchange(&self) -> bool {
        self.exchanges_for().is_some()
            && (self.pending.is_empty() || self.successors.is_empty() || self.failure.is_some())
    }

    pub(super) fn of(pending: Vec<ServerRef>, surge: u32) -> Self {
        Self {
            cause: Cause::Replace,
            pending,
            surge,
            successors: Vec::new(),
            renewed: Vec::new(),
            failure: None,
        }
    }

    /// The old servers whose turn it is.
    pub fn batch(&self) -> &[ServerRef] {
        &self.pending[..self.pending.len().min(self.surge as usize)]
    }

    /// The servers that it has made, and that are still there.
    pub fn made<'a>(&'a self, servers: &'a Servers) -> impl Iterator<Item = &'a Member> {
        servers
            .managed()
            .filter(|it| self.successors.contains(&it.name) || self.renewed.contains(&it.name))
    }

    /// Whether a successor takes the place of an old server that is lost, having no other to relieve.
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

    /// The servers have taken the event in.
    pub(super) fn follow(&mut self, servers: &Servers, event: &Event) {
        if matches!(
            event,
            Event::InventoryRead { .. } | Event::OrderGiven { .. }
        ) {
            // Those that are no use go first.
            self.pending
                .sort_by_key(|old| servers.member(old).is_some_and(Member::is_healthy));
        }
        let Some(server) = event.server() else {
            return;
        };
        self.pending
            .retain(|old| servers.member(old).is_some_and(|it| !it.is_leaving()));
        match event {
            Event::ServerRequested {
                cause: AddCause::Renewal,
                ..
            } => self.successors.push(server.name.clone()),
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
                    Cause::Replace => self.stop(Reason::Event(Box::new(event.clone()))),
                }
            }
            _ => {}
        }
    }

    /// The successor that has been healthy for longest has relieved an old server.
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
