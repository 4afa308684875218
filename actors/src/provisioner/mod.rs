//! Carries out what the log says is wanted and not yet done. It remembers only which servers it is
//! busy with, so recovery after a crash is the ordinary path.

mod create;
mod enter;
mod job;
mod labels;
mod leave;

use std::sync::Arc;

use actix::{
    Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture,
};
use tidemark_engine::{Group, next_step};
use tidemark_events::{GroupName, ServerRef, Step, Time};

use crate::{Environment, GroupHandle, Views};
use job::Job;

#[derive(Clone)]
pub(crate) struct Provisioner(Addr<ProvisionerActor>);

impl Provisioner {
    pub fn start(
        group: GroupName,
        handle: GroupHandle,
        environment: Environment,
        views: Arc<Views>,
    ) -> Self {
        Self(
            ProvisionerActor {
                group,
                handle,
                environment,
                views,
                busy: Vec::new(),
                alarm: None,
            }
            .start(),
        )
    }

    /// The group's state has changed.
    pub fn wake(&self) {
        self.0.do_send(Wake);
    }
}

struct Wake;

impl Message for Wake {
    type Result = ();
}

struct ProvisionerActor {
    group: GroupName,
    handle: GroupHandle,
    environment: Environment,
    views: Arc<Views>,
    busy: Vec<ServerRef>,
    alarm: Option<SpawnHandle>,
}

impl Actor for ProvisionerActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.look_for_work(context);
    }
}

impl Handler<Wake> for ProvisionerActor {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Context<Self>) {
        self.look_for_work(context);
    }
}

impl ProvisionerActor {
    fn look_for_work(&mut self, context: &mut Context<Self>) {
        let now = self.environment.clock.now();
        let Some((jobs, next)) = self.views.group(&self.group, |group| self.jobs(group, now))
        else {
            return;
        };
        for job in jobs {
            let server = job.server.clone();
            self.busy.push(server.clone());
            context.spawn(
                job.run()
                    .into_actor(self)
                    .map(move |outcome, actor, context| {
                        // Once the log cannot be written, the server stays busy and nothing more is
                        // done.
                        if outcome.is_ok() {
                            actor.busy.retain(|busy| *busy != server);
                            actor.look_for_work(context);
                        }
                    }),
            );
        }
        self.set_alarm(next, context);
    }

    /// The jobs that are due, and when the next will be.
    fn jobs(&self, group: &Group, now: Time) -> (Vec<Job>, Option<Time>) {
        let idle = group
            .managed()
            .filter(|member| !self.busy.iter().any(|busy| member.is(busy)));
        let (due, later): (Vec<_>, Vec<_>) = idle
            .filter_map(|it| Some((it, next_step(group, it, now)?)))
            .partition(|(_, due)| due.at <= now);
        let jobs = due
            .into_iter()
            .filter_map(|(member, due)| self.job(group, member.server(), due.step));
        (
            jobs.collect(),
            later.into_iter().map(|(_, due)| due.at).min(),
        )
    }

    fn job(&self, group: &Group, server: ServerRef, step: Step) -> Option<Job> {
        Some(Job {
            budget: self.views.budget(&group.settings().project)?,
            group: self.group.clone(),
            handle: self.handle.clone(),
            environment: self.environment.clone(),
            views: self.views.clone(),
            server,
            step,
        })
    }

    fn set_alarm(&mut self, at: Option<Time>, context: &mut Context<Self>) {
        if let Some(timer) = self.alarm.take() {
            context.cancel_future(timer);
        }
        self.alarm = at.map(|at| {
            context.run_later(self.environment.clock.time_until(at), Self::look_for_work)
        });
    }
}
