//! One actor for each group. It commits the group's events, and decides once a minute, or more
//! often under `queue`.

use std::sync::Arc;

use actix::{
    Actor, ActorContext, ActorFuture, ActorFutureExt, Addr, AsyncContext, AtomicResponse, Context,
    Handler, Message, ResponseActFuture, WrapFuture, fut,
};
use tidemark_engine::load::polling::DEADLINE_SECOND;
use tidemark_engine::{Group, decide, decide_between_minutes};
use tidemark_events::{Event, GroupName, Minute, QueueReadings, Seq, Skip, Span, Time};
use tokio::sync::oneshot;

use crate::journal::{Basis, Entry, Journal};
use crate::provisioner::Provisioner;
use crate::{Environment, Stopped, Views};

/// A group that starts at or after this second skips that minute's decision. Caps count whole
/// minutes, so a late first decision would shorten their windows.
const LATEST_FIRST_SECOND: i64 = 25;

/// The only way to record a group's events, so that the group's state always matches the log.
#[derive(Clone)]
pub(crate) struct GroupHandle(Addr<GroupActor>);

impl GroupHandle {
    pub(crate) fn start(
        name: GroupName,
        environment: &Environment,
        journal: &Journal,
        views: &Arc<Views>,
    ) -> Self {
        Self(GroupActor::create(|context| {
            let handle = Self(context.address());
            views.running.handles.insert(name.clone(), handle.clone());
            let provisioner =
                Provisioner::start(name.clone(), handle, environment.clone(), views.clone());
            let now = environment.clock.now();
            let is_late = now >= now.minute().second(LATEST_FIRST_SECOND);
            GroupActor {
                name,
                left_out: is_late.then_some((now.minute(), environment.clock.steps())),
                environment: environment.clone(),
                journal: journal.clone(),
                views: views.clone(),
                provisioner,
            }
        }))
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

    /// Asks for the minute's decision before its deadline, because all of its reads are in.
    pub(crate) fn reads_are_in(&self, minute: Minute) {
        self.0.do_send(Decide(minute));
    }

    pub(crate) fn queue_was_read(&self, readings: QueueReadings) {
        self.0.do_send(QueueWasRead(readings));
    }
}

struct QueueWasRead(QueueReadings);

impl Message for QueueWasRead {
    type Result = ();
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
    /// The minute that a late start skips, and the count of clock steps at that time. After another
    /// step the minute may come again, and is then decided.
    left_out: Option<(Minute, u32)>,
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
        let clock = &self.environment.clock;
        let minute = (clock.now() + Span(60 - DEADLINE_SECOND as u32)).minute();
        let wait = clock.time_until(minute.second(DEADLINE_SECOND));
        context.run_later(wait, move |actor, context| {
            context.notify(Decide(minute));
            // After a stall or a clock step, the present minute's deadline may have passed too.
            let now = actor.environment.clock.now();
            if now.minute() != minute && now >= now.minute().second(DEADLINE_SECOND) {
                context.notify(Decide(now.minute()));
            }
            actor.await_deadline(context);
        });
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
        let now = self.environment.clock.now().minute();
        let is_open = self.views.group(&self.name, |group| {
            group.decisions.last_minute < Some(minute)
        })?;
        let is_left_out = self.left_out == Some((minute, self.environment.clock.steps()));
        if !is_open || minute > now || is_left_out || self.environment.is_for_a_drill {
            return None;
        }
        let (context, siblings) = self.views.context(&self.name)?;
        self.views.group(&self.name, |group| {
            let basis = Basis {
                group: group.seq,
                project: context.project.seq,
                siblings,
            };
            // A minute that has passed is not decided afterwards.
            let events = match minute < now.max(group.at.minute()) {
                true => vec![Event::DecisionSkipped {
                    minute,
                    cause: Skip::Late,
                }],
                false => decide(group, &context, minute),
            };
            self.entry(group, events, Some(basis))
        })
    }

    fn decision_between_minutes(&self, readings: &QueueReadings) -> Option<Entry> {
        // The two clocks differ while a clock step is not yet logged, and nothing is decided then.
        let now = self.environment.clock.now();
        if self.environment.is_for_a_drill || self.views.clock.now() < now {
            return None;
        }
        let (context, siblings) = self.views.context(&self.name)?;
        self.views.group(&self.name, |group| {
            let events = decide_between_minutes(group, &context, readings, now)?;
            let basis = Basis {
                group: group.seq,
                project: context.project.seq,
                siblings,
            };
            (group.at <= now).then(|| self.entry(group, events, Some(basis)))
        })?
    }

    fn propose(&self, derive: Derivation) -> ResponseActFuture<Self, Result<Seq, Stopped>> {
        let now = self.environment.clock.now();
        let proposal = self.views.group(&self.name, |group| {
            (group.seq, self.entry(group, derive(group, now), None))
        });
        match proposal {
            None => Box::pin(fut::ready(Err(Stopped))),
            Some((seq, entry)) if entry.events.is_empty() => Box::pin(fut::ready(Ok(seq))),
            Some((_, entry)) => {
                let committed = self.commit(entry);
                Box::pin(committed.map(|outcome, _, _| outcome?.ok_or(Stopped)))
            }
        }
    }

    /// The result is `None` if the journal found the entry out of date.
    fn commit(
        &self,
        entry: Entry,
    ) -> impl ActorFuture<Self, Output = Result<Option<Seq>, Stopped>> + use<> {
        let appended = self.journal.append(entry).into_actor(self);
        appended.map(|outcome, actor, context| {
            match actor.views.running.handle(&actor.name) {
                Some(_) => actor.provisioner.wake(),
                // The group was forgotten.
                None => context.stop(),
            }
            Ok(outcome?.map(|commit| commit.last()))
        })
    }
}

impl Handler<Propose> for GroupActor {
    type Result = AtomicResponse<Self, Result<Seq, Stopped>>;

    /// Waits until clock steps are logged, because only then do the group's times move with them.
    fn handle(&mut self, Propose(derive): Propose, _: &mut Context<Self>) -> Self::Result {
        let steps_logged = self.journal.clone().until_steps_are_logged();
        let proposed = steps_logged
            .into_actor(self)
            .then(|logged, actor, _| match logged {
                Ok(()) => actor.propose(derive),
                Err(stopped) => Box::pin(fut::ready(Err(stopped))),
            });
        AtomicResponse::new(Box::pin(proposed))
    }
}

impl Handler<QueueWasRead> for GroupActor {
    type Result = ();

    /// A decision that the journal finds out of date is dropped. The next reading decides again.
    fn handle(&mut self, QueueWasRead(readings): QueueWasRead, context: &mut Context<Self>) {
        if let Some(entry) = self.decision_between_minutes(&readings) {
            context.wait(self.commit(entry).map(|_, _, _| ()));
        }
    }
}

impl Handler<Decide> for GroupActor {
    type Result = ();

    fn handle(&mut self, Decide(minute): Decide, context: &mut Context<Self>) {
        let Some(entry) = self.decision(minute) else {
            return;
        };
        context.wait(self.commit(entry).map(move |outcome, _, context| {
            if matches!(outcome, Ok(None)) {
                context.address().do_send(Decide(minute));
            }
        }));
    }
}
