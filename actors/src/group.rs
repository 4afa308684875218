//! One actor for each group: it folds the group's events and decides once a minute.

use std::sync::Arc;

use actix::{
    Actor, ActorFutureExt, Addr, AsyncContext, AtomicResponse, Context, Handler, Message,
    WrapFuture,
};
use tidemark_engine::rules::polling::DEADLINE_SECOND;
use tidemark_engine::{Group, ProjectContext, decide};
use tidemark_events::{Event, GroupName, Minute, Seq, Span, Time};
use tokio::sync::oneshot;

use crate::journal::{Basis, Entry, Journal};
use crate::provisioner::Provisioner;
use crate::{Environment, Stopped, Views};

/// Caps count whole minutes, so a first decision late in its minute would shorten their windows.
const LATEST_FIRST_SECOND: u32 = 25;

/// The only way to add to a group's events, so its state is always that of the log.
#[derive(Clone)]
pub(crate) struct GroupHandle(Addr<GroupActor>);

impl GroupHandle {
    pub(crate) fn start(
        group: Group,
        environment: &Environment,
        journal: &Journal,
        views: &Arc<Views>,
    ) {
        let name = group.name().clone();
        views.groups.insert(name.clone(), group);
        GroupActor::create(|context| {
            let handle = Self(context.address());
            views.handles.insert(name.clone(), handle.clone());
            let provisioner =
                Provisioner::start(name.clone(), handle, environment.clone(), views.clone());
            let first_minute = (environment.clock.now() + Span(60 - LATEST_FIRST_SECOND)).minute();
            GroupActor {
                name,
                first_minute,
                environment: environment.clone(),
                journal: journal.clone(),
                views: views.clone(),
                provisioner,
            }
        });
    }

    /// Records what `derive` derives from the group, with no other event in between. Returns the
    /// group's latest sequence number, or why `derive` refused.
    pub async fn propose<E: Send + 'static>(
        &self,
        derive: impl FnOnce(&Group, Time) -> Result<Vec<Event>, E> + Send + 'static,
    ) -> Result<Result<Seq, E>, Stopped> {
        let (refuse, mut refusal) = oneshot::channel();
        let derive = move |group: &Group, now| {
            derive(group, now)
                .map_err(|error| refuse.send(error))
                .unwrap_or_default()
        };
        let seq = self
            .0
            .send(Propose(Box::new(derive)))
            .await
            .map_err(|_| Stopped)??;
        Ok(refusal.try_recv().map_or(Ok(seq), Err))
    }

    pub(crate) async fn derive(
        &self,
        derive: impl FnOnce(&Group) -> Vec<Event> + Send + 'static,
    ) -> Result<(), Stopped> {
        self.propose::<()>(|group, _| Ok(derive(group)))
            .await
            .map(drop)
    }

    pub(crate) async fn record(&self, event: Event) -> Result<(), Stopped> {
        self.derive(|_| vec![event]).await
    }

    /// The minute's reads are in, so the decision need not wait for its deadline.
    pub(crate) fn reads_are_in(&self, minute: Minute) {
        self.0.do_send(Decide(minute));
    }
}

type Derivation = Box<dyn FnOnce(&Group, Time) -> Vec<Event> + Send>;

struct Propose(Derivation);

impl Message for Propose {
    type Result = Result<Seq, Stopped>;
}

struct Decide(Minute);

impl Message for Decide {
    type Result = ();
}

struct GroupActor {
    name: GroupName,
    first_minute: Minute,
    environment: Environment,
    journal: Journal,
    views: Arc<Views>,
    provisioner: Provisioner,
}

impl Actor for GroupActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.await_deadline(context);
    }
}

impl GroupActor {
    fn await_deadline(&self, context: &mut Context<Self>) {
        let minute = (self.environment.clock.now() + Span(60 - DEADLINE_SECOND as u32)).minute();
        context.run_later(
            self.environment
                .clock
                .time_until(minute.second(DEADLINE_SECOND)),
            move |actor, context| {
                context.notify(Decide(minute));
                actor.await_deadline(context);
            },
        );
    }

    fn entry(&self, group: &Group, events: Vec<Event>, basis: Option<Basis>) -> Entry {
        Entry {
            project: Some(group.settings().project.clone()),
            group: Some(self.name.clone()),
            events,
            basis,
        }
    }

    fn decision(&self, minute: Minute) -> Option<Entry> {
        let is_due = |group: &Group| {
            group.last_minute() < Some(minute) && minute >= group.at.minute().max(self.first_minute)
        };
        let project = self.views.group(&self.name, |group| {
            is_due(group).then(|| group.settings().project.clone())
        })??;
        let mut context = ProjectContext {
            project: self.views.project(&project),
            project_servers: 0,
        };
        let mut siblings = Vec::new();
        if context.project.max_servers.is_some() {
            for name in self.views.groups_of(&project) {
                let (servers, seq) = self
                    .views
                    .group(&name, |group| (group.servers(), group.seq))?;
                context.project_servers += servers;
                siblings.push((name, seq));
            }
        }
        self.views.group(&self.name, |group| {
            let basis = Basis {
                group: group.seq,
                project: context.project.seq,
                siblings,
            };
            self.entry(group, decide(group, &context, minute), Some(basis))
        })
    }

    /// Appends and folds. The result is `None` if the journal found the entry out of date.
    fn commit(&self, entry: Entry) -> impl Future<Output = Result<Option<Seq>, Stopped>> + use<> {
        let (journal, views, name, provisioner) = (
            self.journal.clone(),
            self.views.clone(),
            self.name.clone(),
            self.provisioner.clone(),
        );
        async move {
            let Some(commit) = journal.append(entry).await? else {
                return Ok(None);
            };
            views.groups.get_mut(&name).ok_or(Stopped)?.apply(&commit);
            provisioner.wake();
            Ok(Some(commit.last()))
        }
    }
}

impl Handler<Propose> for GroupActor {
    type Result = AtomicResponse<Self, Result<Seq, Stopped>>;

    fn handle(&mut self, Propose(derive): Propose, _: &mut Context<Self>) -> Self::Result {
        let now = self.environment.clock.now();
        let proposal = self.views.group(&self.name, |group| {
            (group.seq, self.entry(group, derive(group, now), None))
        });
        let pending = proposal
            .map(|(seq, entry)| (seq, (!entry.events.is_empty()).then(|| self.commit(entry))));
        let outcome = async move {
            match pending.ok_or(Stopped)? {
                (_, Some(commit)) => commit.await?.ok_or(Stopped),
                (seq, None) => Ok(seq),
            }
        };
        AtomicResponse::new(Box::pin(outcome.into_actor(self)))
    }
}

impl Handler<Decide> for GroupActor {
    type Result = ();

    fn handle(&mut self, Decide(minute): Decide, context: &mut Context<Self>) {
        // A minute that has passed is not decided afterwards.
        let Some(entry) = (self.environment.clock.now().minute() == minute)
            .then(|| self.decision(minute))
            .flatten()
        else {
            return;
        };
        context.wait(
            self.commit(entry)
                .into_actor(self)
                .map(move |outcome, _, context| {
                    if matches!(outcome, Ok(None)) {
                        context.address().do_send(Decide(minute));
                    }
                }),
        );
    }
}
