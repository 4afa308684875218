//! The log's one writer. An event is durable before anything acts on it or anyone sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, WrapFuture};
use tidemark_engine::State;
use tidemark_events::{
    ClockStep, Commit, Event, GroupName, ProjectName, Seq, Time, Warning, WarningKind,
};
use tidemark_query::words::{is_noteworthy, is_trouble, sentence};
use tidemark_store::{Appended, Batch, Epoch, Error, Store};
use tokio::sync::oneshot;

use crate::lease::Lease;
use crate::{Clock, Environment, Views};

/// The pause before an append whose answer was lost is tried again.
const PAUSE_AFTER_UNKNOWN: Duration = Duration::from_secs(1);
/// After this many tries, a leader that can keep its lease but cannot write makes way for another.
const MOST_TRIES: u32 = 30;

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

/// An entry that waits for the next sync.
struct Queued {
    entry: Entry,
    /// The time at which the entry was queued, so that it is on the same side of a clock step as
    /// the entry's events.
    at: Time,
    reply: Reply,
}

/// Gets `None` if the entry's basis is out of date. The sender is dropped if the journal stops.
type Reply = oneshot::Sender<Option<Commit>>;

impl Message for Queued {
    type Result = ();
}

#[derive(Clone)]
pub(crate) struct Journal {
    actor: Addr<JournalActor>,
    clock: Arc<dyn Clock>,
    views: Arc<Views>,
}

impl Journal {
    /// The returned receiver gets the error that stops the journal.
    pub fn start(
        store: Arc<dyn Store>,
        epoch: Epoch,
        state: &State,
        environment: &Environment,
        views: Arc<Views>,
    ) -> (Self, oneshot::Receiver<Error>) {
        let clock = environment.clock.clone();
        // An earlier term may have ended with a clock step that was never logged.
        views.clock.unlogged_steps().clear();
        let (alarm, failure) = oneshot::channel();
        let actor = JournalActor {
            store,
            epoch,
            lease: environment.lease.clone(),
            views: views.clone(),
            head: state.seq,
            at: state.at,
            latest: Latest::of(state),
            queue: Vec::new(),
            is_writing: false,
            alarm: Some(alarm),
        };
        (
            Self {
                actor: actor.start(),
                clock,
                views,
            },
            failure,
        )
    }

    /// `None` if the entry's basis is out of date.
    pub fn append(
        &self,
        entry: Entry,
    ) -> impl Future<Output = Result<Option<Commit>, Stopped>> + use<> {
        let answer = self.enqueue(entry);
        async { answer.await.map_err(|_| Stopped) }
    }

    pub fn note_step(&self, step: ClockStep) {
        self.views.clock.unlogged_steps().push_back(step.from);
        self.enqueue(Entry {
            events: vec![Event::ClockStepped(step)],
            ..Entry::default()
        });
    }

    pub async fn until_steps_are_logged(self) -> Result<(), Stopped> {
        while !self.views.clock.unlogged_steps().is_empty() {
            // An empty entry is answered only after every entry sent before it.
            self.append(Entry::default()).await?;
        }
        Ok(())
    }

    /// Queues a project's event behind whatever was sent before, without waiting for the write.
    pub fn note(&self, project: &ProjectName, event: Event) {
        self.enqueue(Entry {
            project: Some(project.clone()),
            events: vec![event],
            ..Entry::default()
        });
    }

    /// Raises, changes or clears a warning on every project. `wanted` is given the current warning.
    pub fn warn_every_project(
        &self,
        views: &Views,
        kind: WarningKind,
        wanted: impl Fn(Option<&Warning>) -> Option<Warning>,
    ) {
        for name in views.configured.project_names() {
            let warnings = views.project(&name).warnings;
            if let Some(event) = warnings.change(kind, wanted(warnings.get(kind))) {
                self.note(&name, event);
            }
        }
    }

    fn enqueue(&self, entry: Entry) -> oneshot::Receiver<Option<Commit>> {
        let (reply, answer) = oneshot::channel();
        self.actor.do_send(Queued {
            entry,
            at: self.clock.now(),
            reply,
        });
        answer
    }
}

/// The latest event of each group and project, including events that are still being written.
#[derive(Default)]
struct Latest {
    of_group: HashMap<GroupName, Seq>,
    of_server_count: HashMap<GroupName, Seq>,
    of_project: HashMap<ProjectName, Seq>,
}

impl Latest {
    fn of(state: &State) -> Self {
        Self {
            of_group: state
                .groups
                .iter()
                .map(|(name, it)| (name.clone(), it.seq))
                .collect(),
            of_project: state
                .projects
                .iter()
                .map(|(name, it)| (name.clone(), it.seq))
                .collect(),
            ..Self::default()
        }
    }

    fn has_overtaken(&self, entry: &Entry) -> bool {
        let (Some(basis), Some(group), Some(project)) =
            (&entry.basis, &entry.group, &entry.project)
        else {
            return false;
        };
        let has_changed_size =
            |(name, seen): &(GroupName, Seq)| self.of_server_count.get(name) > Some(seen);
        self.of_group.get(group) != Some(&basis.group)
            || self.of_project.get(project).copied().unwrap_or(0) != basis.project
            || basis.siblings.iter().any(has_changed_size)
    }

    fn note(&mut self, commit: &Commit) {
        if let Some(group) = &commit.group {
            self.of_group.insert(group.clone(), commit.last());
            if commit.events.iter().any(Event::changes_server_count) {
                self.of_server_count.insert(group.clone(), commit.last());
            }
        } else if let Some(project) = &commit.project {
            self.of_project.insert(project.clone(), commit.last());
        } else if commit.steps_the_clock() {
            for latest in self
                .of_group
                .values_mut()
                .chain(self.of_project.values_mut())
            {
                *latest = commit.last();
            }
        }
    }
}

struct JournalActor {
    store: Arc<dyn Store>,
    epoch: Epoch,
    lease: Lease,
    views: Arc<Views>,
    head: Seq,
    at: Time,
    latest: Latest,
    queue: Vec<Queued>,
    is_writing: bool,
    /// `None` once a write has failed.
    alarm: Option<oneshot::Sender<Error>>,
}

impl Actor for JournalActor {
    type Context = Context<Self>;
}

impl Handler<Queued> for JournalActor {
    type Result = ();

    fn handle(&mut self, queued: Queued, context: &mut Context<Self>) {
        if self.alarm.is_some() {
            self.queue.push(queued);
            self.write_queue(context);
        }
    }
}

impl JournalActor {
    /// One batch is written at a time, and what queues meanwhile shares the next sync.
    fn write_queue(&mut self, context: &mut Context<Self>) {
        if self.is_writing || self.queue.is_empty() {
            return;
        }
        self.is_writing = true;
        let (batch, replies) = self.take_batch();
        let written = write(self.store.clone(), self.lease.clone(), batch.clone());
        context.spawn(
            written
                .into_actor(self)
                .map(move |outcome, actor, context| {
                    if let Err(error) = outcome {
                        return actor.stop(error);
                    }
                    batch
                        .commits
                        .iter()
                        .for_each(|commit| actor.publish(commit));
                    // Replies only now, so that an outdated decision can see the events that
                    // overtook it.
                    for (reply, commit) in replies {
                        let _ = reply.send(commit);
                    }
                    actor.is_writing = false;
                    actor.write_queue(context);
                }),
        );
    }

    fn take_batch(&mut self) -> (Arc<Batch>, Vec<(Reply, Option<Commit>)>) {
        let mut batch = Batch {
            epoch: self.epoch,
            expected_head: self.head,
            commits: Vec::new(),
        };
        let mut replies = Vec::new();
        for Queued { entry, at, reply } in self.queue.drain(..) {
            if entry.events.is_empty() || self.latest.has_overtaken(&entry) {
                replies.push((reply, None));
                continue;
            }
            let Entry {
                project,
                group,
                events,
                ..
            } = entry;
            // The time goes back only at a clock step, because readers search the log by time.
            self.at = match events.first() {
                Some(Event::ClockStepped(step)) => step.to,
                _ => self.at.max(at),
            };
            let commit = Commit {
                first: self.head + 1,
                at: self.at,
                project,
                group,
                events,
            };
            self.head = commit.last();
            self.latest.note(&commit);
            replies.push((reply, Some(commit.clone())));
            batch.commits.push(commit);
        }
        (Arc::new(batch), replies)
    }

    fn stop(&mut self, error: Error) {
        self.queue.clear();
        if let Some(alarm) = self.alarm.take() {
            let _ = alarm.send(error);
        }
    }

    fn publish(&self, commit: &Commit) {
        self.views.apply(commit);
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

/// Appends the batch. If the answer is lost, the store is asked again: the outcome is never
/// guessed.
async fn write(store: Arc<dyn Store>, lease: Lease, batch: Arc<Batch>) -> Result<(), Error> {
    for _ in 0..MOST_TRIES {
        if !lease.is_live() {
            return Err(Error::Fenced);
        }
        match store.append(batch.clone()).await? {
            Appended::Durable => return Ok(()),
            Appended::Fenced => return Err(Error::Fenced),
            Appended::Unknown => tokio::time::sleep(PAUSE_AFTER_UNKNOWN).await,
        }
    }
    Err(Error::Database("keeps failing to append".into()))
}
