//! Carries out what the log says is wanted and not yet done. The provisioner remembers only its
//! running tasks, so recovery after a crash is the ordinary path.

mod busy;
mod create;
mod drill;
mod enter;
mod firewalls;
mod hooks;
mod job;
mod labels;
mod leave;
mod proxy;
mod rebuild;
mod routing;

use std::sync::Arc;

use actix::{
    Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture,
};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tidemark_engine::{Group, server};
use tidemark_events::{GroupName, Hook, ServerRef, Span, Step, Time};

use crate::budget::Budget;
use crate::{Environment, GroupHandle, Stopped, Views};
use hooks::{HookJob, HookOutputs};
use job::Job;
use proxy::{LastRun, RouteJob};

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
                hook_outputs: HookOutputs::default(),
                last_route: LastRun::default(),
                alarm: None,
            }
            .start(),
        )
    }

    /// Tells the provisioner that the group's state has changed.
    pub fn wake(&self) {
        self.0.do_send(Wake);
    }
}

struct Wake;

impl Message for Wake {
    type Result = ();
}

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Step(Step),
    Hook(Hook),
    /// Recording that a drill's server is to go, or that the drill has ended.
    Drill,
    /// A run of the `route` hook.
    Route,
}

impl Task {
    /// A server's steps run one at a time. Restoring its firewalls and running its hook wait for no
    /// step.
    fn excludes(self, other: Self) -> bool {
        let guard = Self::Step(Step::RestoreFirewalls);
        match (self, other) {
            (Self::Step(_), Self::Step(_)) => (self == guard) == (other == guard),
            (Self::Hook(_), Self::Hook(_))
            | (Self::Drill, Self::Drill)
            | (Self::Route, Self::Route) => true,
            _ => false,
        }
    }
}

struct ProvisionerActor {
    group: GroupName,
    handle: GroupHandle,
    environment: Environment,
    views: Arc<Views>,
    busy: Vec<(ServerRef, Task)>,
    hook_outputs: HookOutputs,
    last_route: LastRun,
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
        let now = self.views.clock.now();
        let look = |group: &Group| {
            (
                group.settings().project.clone(),
                self.open_tasks(group, now),
            )
        };
        let Some((project, tasks)) = self.views.group(&self.group, look) else {
            return;
        };
        // A project gets its budget only after the file has been applied to its groups.
        let budget = self.views.running.budget(&project);
        let (due, later): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|(.., at)| *at <= now);
        for (server, task, _) in due {
            let Some(budget) = budget.clone() else { break };
            let work = self.work(server.clone(), task, budget);
            let entry = (server, task);
            self.busy.push(entry.clone());
            context.spawn(work.into_actor(self).map(move |outcome, actor, context| {
                // If the log cannot be written, the task stays marked as running, so nothing more
                // is done.
                if outcome.is_ok() {
                    actor.busy.retain(|busy| *busy != entry);
                    actor.look_for_work(context);
                }
            }));
        }
        let next = later.into_iter().map(|(.., at)| at).min();
        self.set_alarm(next.map(|at| at.since(now)), context);
    }

    /// The tasks that are wanted and not under way, and when each is due.
    fn open_tasks(&self, group: &Group, now: Time) -> Vec<(ServerRef, Task, Time)> {
        let is_requested = |name: &_| {
            group
                .managed()
                .any(|it| (it.info().is_none() || it.is_rebuilding()) && it.name == *name)
        };
        self.hook_outputs
            .borrow_mut()
            .retain(|name, _| is_requested(name));

        let holds = group.holds(now);
        let hooks = group.servers.due_hooks(holds);
        let mut tasks: Vec<_> = hooks
            .map(|(server, run)| (server, Task::Hook(run.hook), run.retry.until))
            .collect();
        for member in group.managed() {
            if let Some(due) = group.servers.next_step(member, holds) {
                tasks.push((member.server(), Task::Step(due.step), due.at));
            }
            if let Some(at) = server::firewalls::restore_at(&group.servers, member) {
                tasks.push((member.server(), Task::Step(Step::RestoreFirewalls), at));
            }
        }
        if self.environment.is_for_a_drill {
            tasks.retain(|(server, ..)| {
                group.servers.purpose_of(server) == Some(server::Purpose::Drill)
            });
        }
        if !self.environment.is_for_a_drill
            || server::routing::proxy::has_a_drills_server(&group.servers)
        {
            tasks.extend(
                self.last_route
                    .next_at(group, now)
                    .map(|at| (ServerRef::default(), Task::Route, at)),
            );
        }
        if server::drill::next_event(&group.servers, now).is_some() {
            tasks.push((ServerRef::default(), Task::Drill, now));
        }
        tasks.retain(|(server, task, _)| !self.is_busy(server, *task));
        tasks
    }

    fn is_busy(&self, server: &ServerRef, task: Task) -> bool {
        let is_same = |other: &ServerRef| match other.id {
            Some(_) => other.id == server.id,
            // A server that a list has shown does not wait for the slow answer to its create.
            None => server.id.is_none() && other.name == server.name,
        };
        self.busy
            .iter()
            .any(|(other, busy)| is_same(other) && task.excludes(*busy))
    }

    fn work(
        &self,
        server: ServerRef,
        task: Task,
        budget: Budget,
    ) -> LocalBoxFuture<'static, Result<(), Stopped>> {
        let (group, handle) = (self.group.clone(), self.handle.clone());
        let (environment, views) = (self.environment.clone(), self.views.clone());
        match task {
            Task::Drill => async move {
                let next = |group: &Group, now| {
                    Ok::<_, ()>(Vec::from_iter(server::drill::next_event(
                        &group.servers,
                        now,
                    )))
                };
                handle.propose(next).await.map(drop)
            }
            .boxed_local(),
            Task::Route => RouteJob {
                group,
                handle,
                environment,
                views,
                last_run: self.last_route.clone(),
            }
            .run()
            .boxed_local(),
            Task::Hook(hook) => HookJob {
                group,
                server,
                hook,
                handle,
                environment,
                views,
            }
            .run()
            .boxed_local(),
            Task::Step(step) => {
                let hook_outputs = self.hook_outputs.clone();
                Job {
                    group,
                    server,
                    step,
                    handle,
                    budget,
                    environment,
                    views,
                    hook_outputs,
                }
                .run()
                .boxed_local()
            }
        }
    }

    fn set_alarm(&mut self, wait: Option<Span>, context: &mut Context<Self>) {
        if let Some(timer) = self.alarm.take() {
            context.cancel_future(timer);
        }
        let clock = &self.environment.clock;
        self.alarm = wait.map(|wait| {
            context.run_later(clock.time_until(clock.now() + wait), Self::look_for_work)
        });
    }
}
