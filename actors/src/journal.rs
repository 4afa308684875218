//! The log's one writer. An event is durable before anything acts on it or anyone sees it.

use std::collections::HashMap;
use std::sync::Arc;

use actix::{Actor, Addr, Context, Handler, Message};
use tidemark_engine::State;
use tidemark_engine::words::{is_noteworthy, is_trouble, sentence};
use tidemark_events::{Commit, Event, GroupName, ProjectName, Seq, Time};
use tidemark_store::Store;
use tokio::sync::oneshot;

use crate::{Clock, Views};

/// The log can no longer be written, or the daemon is stopping. Nothing more may be done.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the daemon is stopping")]
pub struct Stopped;

/// The last events that a decision saw.
pub(crate) struct Basis {
    pub group: Seq,
    pub project: Seq,
    pub siblings: Vec<(GroupName, Seq)>,
}

#[derive(Default)]
pub(crate) struct Entry {
    pub project: Option<ProjectName>,
    pub group: Option<GroupName>,
    pub events: Vec<Event>,
    pub basis: Option<Basis>,
}

impl Message for Entry {
    type Result = Result<Option<Commit>, Stopped>;
}

#[derive(Clone)]
pub(crate) struct Journal(Addr<JournalActor>);

impl Journal {
    /// The receiver hears of the write error that stops it.
    pub fn start(
        store: Box<dyn Store>,
        state: &State,
        clock: Arc<dyn Clock>,
        views: Arc<Views>,
    ) -> (Self, oneshot::Receiver<tidemark_store::Error>) {
        let (alarm, failure) = oneshot::channel();
        let written = state.groups.iter().map(|(name, group)| {
            (
                name.clone(),
                Written {
                    any: group.seq,
                    server_count: 0,
                },
            )
        });
        let actor = JournalActor {
            store,
            clock,
            views,
            head: state.seq,
            at: state.at,
            written: written.collect(),
            alarm: Some(alarm),
        };
        (Self(actor.start()), failure)
    }

    /// `None` if the entry's basis is out of date.
    pub async fn append(&self, entry: Entry) -> Result<Option<Commit>, Stopped> {
        self.0.send(entry).await.map_err(|_| Stopped)?
    }

    /// Queued in order behind whatever was sent before.
    pub fn note(&self, project: &ProjectName, event: Event) {
        self.0.do_send(Entry {
            project: Some(project.clone()),
            events: vec![event],
            ..Entry::default()
        });
    }
}

/// A group's latest events, by kind.
#[derive(Clone, Copy, Default)]
struct Written {
    any: Seq,
    server_count: Seq,
}

struct JournalActor {
    store: Box<dyn Store>,
    clock: Arc<dyn Clock>,
    views: Arc<Views>,
    head: Seq,
    at: Time,
    written: HashMap<GroupName, Written>,
    /// `None` once a write has failed.
    alarm: Option<oneshot::Sender<tidemark_store::Error>>,
}

impl Actor for JournalActor {
    type Context = Context<Self>;
}

impl Handler<Entry> for JournalActor {
    type Result = Result<Option<Commit>, Stopped>;

    fn handle(&mut self, entry: Entry, _: &mut Context<Self>) -> Self::Result {
        self.alarm.as_ref().ok_or(Stopped)?;
        if self.is_outdated(&entry) {
            return Ok(None);
        }
        // Readers search the log by time, so its times never go back, whatever the clock does.
        let at = self.at.max(self.clock.now());
        let commit = Commit {
            first: self.head + 1,
            at,
            project: entry.project,
            group: entry.group,
            events: entry.events,
        };
        if let Err(error) = self.store.append(&commit) {
            self.alarm.take().map(|alarm| alarm.send(error));
            return Err(Stopped);
        }
        (self.head, self.at) = (commit.last(), at);
        self.publish(&commit);
        Ok(Some(commit))
    }
}

impl JournalActor {
    fn is_outdated(&self, entry: &Entry) -> bool {
        let (Some(basis), Some(group), Some(project)) =
            (&entry.basis, &entry.group, &entry.project)
        else {
            return false;
        };
        let written = |name| self.written.get(name).copied().unwrap_or_default();
        written(group).any != basis.group
            || self
                .views
                .projects
                .get(project)
                .map_or(0, |project| project.seq)
                != basis.project
            || basis
                .siblings
                .iter()
                .any(|(name, seen)| written(name).server_count > *seen)
    }

    fn publish(&mut self, commit: &Commit) {
        if let Some(group) = &commit.group {
            let written = self.written.entry(group.clone()).or_default();
            written.any = commit.last();
            if commit.events.iter().any(Event::changes_server_count) {
                written.server_count = commit.last();
            }
        } else if let Some(project) = &commit.project {
            self.views
                .projects
                .entry(project.clone())
                .or_default()
                .apply(commit);
        }
        self.views.head.send_replace(self.head);
        let subject = commit
            .group
            .as_deref()
            .or(commit.project.as_deref())
            .unwrap_or("log");
        for event in &commit.events {
            if is_trouble(event) {
                tracing::warn!("{subject}: {}", sentence(event));
            } else if is_noteworthy(event) {
                tracing::info!("{subject}: {}", sentence(event));
            }
        }
    }
}
