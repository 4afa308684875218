//! One run of one hook for one server.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tidemark_engine::server::hooks;
use tidemark_engine::{Group, NotReady, note_waiting};
use tidemark_events::{
    Event, GroupName, Hook, HookExit, HookOutcome, ServerInfo, ServerName, ServerRef, Time,
};
use tidemark_query::words::hook_wait;

use super::job::{Halt, PAUSE};
use crate::blueprint::HookValues;
use crate::hooks::{HookCall, HookResult, HookRunner, Occasion, Variables};
use crate::{Environment, GroupHandle, Stopped, Views};

/// What `before_create` printed for each requested server, so that a retried create does not make
/// the hook issue a second key. It is never stored.
pub(super) type HookOutputs = Rc<RefCell<BTreeMap<ServerName, HookValues>>>;

pub(super) struct HookJob {
    pub group: GroupName,
    pub server: ServerRef,
    pub hook: Hook,
    pub handle: GroupHandle,
    pub environment: Environment,
    pub views: Arc<Views>,
}

impl HookJob {
    pub async fn run(self) -> Result<(), Stopped> {
        match self.attempt().await {
            Err(Halt::Stopped) => return Err(Stopped),
            Err(_) => self.environment.clock.sleep(PAUSE).await,
            Ok(_) => {}
        }
        Ok(())
    }

    /// Runs the hook once. The program is killed as soon as the log no longer shows it as running.
    pub async fn attempt(&self) -> Result<HookResult, Halt> {
        self.call().ok_or(Halt::NotNow)?;
        let (server, hook) = (self.server.clone(), self.hook);
        let start = move |group: &Group, now| start(group, server, hook, now);
        self.handle
            .propose(start)
            .await?
            .map_err(|()| Halt::NotNow)?;
        self.note_waiting().await?;
        // Builds the call again, since the release cannot change now that the log shows the hook
        // running.
        let (call, timeout) = self.call().ok_or(Halt::NotNow)?;
        let running = tokio::time::timeout(timeout, self.environment.hook_runner.run(call));
        let result = tokio::select! {
            biased;
            result = running => result.unwrap_or(HookResult {
                exit: HookExit::without_code(HookOutcome::TimedOut),
                output: Vec::new(),
            }),
            () = self.until_unwanted() => return Err(Halt::NotNow),
        };
        let (server, exit) = (self.server.clone(), result.exit);
        let end = move |group: &Group, now| end(group, server, hook, exit, now).ok_or(());
        self.handle.propose(end).await?.map_err(|()| Halt::NotNow)?;
        self.note_waiting().await?;
        Ok(result)
    }

    fn call(&self) -> Option<(HookCall, Duration)> {
        let hooks = self.views.configured.hooks.get(&self.group)?.clone();
        let release = self
            .views
            .group(&self.group, |group| release_of(group, &self.server))?;
        let mut variables = Variables::new(
            &self.environment.secret_names,
            &self.group,
            &self.server.name,
        )
        .with_release(release.as_ref());
        self.views.group(&self.group, |group| {
            if let Some(info) = info_of(group, &self.server) {
                variables.describe(info, group.setup().address_of(info));
            }
        });
        let call = HookCall {
            input: Vec::new(),
            occasion: Occasion::Hook(self.hook, self.server.name.clone()),
            command: hooks.commands.get(&self.hook)?.clone(),
            folder: self.environment.folder.clone(),
            variables,
        };
        Some((call, Duration::from_secs(hooks.timeout.0.into())))
    }

    async fn until_unwanted(&self) {
        let is_wanted = |group: &Group| {
            hooks::run_of(&group.servers, &self.server, self.hook).is_some_and(|it| it.is_running)
        };
        let mut head = self.views.subscribe();
        while self.views.group(&self.group, is_wanted) == Some(true) && head.changed().await.is_ok()
        {
        }
    }

    /// Records the hook that the server waits for. It is given as the cause if the server never
    /// serves.
    async fn note_waiting(&self) -> Result<(), Stopped> {
        let server = self.server.clone();
        let news = move |group: &Group| {
            let member = group.member(&server)?;
            let run = member
                .awaited_hook()
                .filter(|_| member.is_being_prepared())?;
            note_waiting(
                member,
                &NotReady {
                    answer: hook_wait(run),
                    lasting: false,
                },
            )
        };
        self.handle
            .derive(move |group| Vec::from_iter(news(group)))
            .await
    }
}

fn start(group: &Group, server: ServerRef, hook: Hook, now: Time) -> Result<Vec<Event>, ()> {
    let is_due = match hook {
        Hook::BeforeCreate => group.member(&server).is_some_and(|it| !it.is_leaving()),
        _ => group
            .servers
            .due_hooks(group.holds(now))
            .any(|(due, run)| due == server && run.hook == hook),
    };
    if !is_due {
        return Err(());
    }
    let attempt = hooks::run_of(&group.servers, &server, hook)
        .map_or(0, |run| run.attempts)
        .saturating_add(1);
    Ok(vec![Event::HookStarted {
        server,
        hook,
        attempt,
    }])
}

fn end(
    group: &Group,
    server: ServerRef,
    hook: Hook,
    exit: HookExit,
    now: Time,
) -> Option<Vec<Event>> {
    let run = hooks::run_of(&group.servers, &server, hook).filter(|run| run.is_running)?;
    Some(vec![Event::HookEnded {
        attempt: run.attempts,
        given_up: exit.outcome != HookOutcome::Succeeded && hooks::is_last_try(run, now),
        server,
        hook,
        outcome: exit.outcome,
        exit_code: exit.exit_code,
    }])
}

/// The release that the server is getting, or else the release it has, or else the group's.
fn release_of(group: &Group, server: &ServerRef) -> Option<String> {
    let member = group.member(server);
    let coming = member.and_then(|it| Some(&it.deployment.as_ref()?.release));
    coming
        .or(member.and_then(|it| it.release.as_ref()))
        .or(group.setup().release.as_ref())
        .cloned()
}

fn info_of<'a>(group: &'a Group, server: &ServerRef) -> Option<&'a ServerInfo> {
    match group.member(server) {
        Some(member) => member.info(),
        None => group.servers.departed(server)?.info.as_ref(),
    }
}
