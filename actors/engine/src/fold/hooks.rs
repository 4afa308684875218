//! Which hook each server waits for. It runs before the rest of the group takes the event in.

use tidemark_events::{Event, Hook, HookExit, HookOutcome, ServerRef, Span, Time};

use super::member::retry_wait;
use crate::Group;
use crate::state::hooks::{Departed, HookRun};

/// One that was given up is warned of this long.
const GIVEN_UP_KEPT: Span = Span::hours(24);

pub(super) fn apply(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::HooksConfigured { hooks } => configure(group, hooks),
        Event::ServerCreated { server, .. } => {
            let is_leaving = group.member(server).is_some_and(|it| it.is_leaving());
            let hook = if is_leaving {
                Hook::BeforeRemove
            } else {
                Hook::BeforeServe
            };
            want(group, server, Some(hook), at);
        }
        Event::ServerTakenBack { server, .. } => want(group, server, Some(Hook::BeforeServe), at),
        Event::RemovalStarted { server, .. } => {
            let exists = group.member(server).is_some_and(|it| it.info.is_some());
            want(group, server, exists.then_some(Hook::BeforeRemove), at);
        }
        Event::ServerDeleted { server, .. } => depart(group, server, at),
        Event::HookStarted {
            server,
            hook,
            attempt,
        } => {
            if *hook == Hook::BeforeCreate {
                want(group, server, Some(*hook), at);
            }
            if let Some(run) = run_of(group, server, *hook) {
                if run.started.is_none() || run.is_running {
                    run.started = Some(at);
                }
                (run.attempts, run.is_running) = (*attempt, true);
            }
        }
        Event::HookEnded {
            server,
            hook,
            outcome: HookOutcome::Succeeded,
            ..
        } => succeed(group, server, *hook, at),
        Event::HookEnded {
            server,
            hook,
            attempt,
            outcome,
            exit_code,
            given_up,
        } => {
            if let Some(run) = run_of(group, server, *hook) {
                run.last_failure = Some(HookExit {
                    outcome: *outcome,
                    exit_code: *exit_code,
                });
                run.retry_at = at + retry_wait(*attempt, false);
                (run.is_running, run.is_given_up) = (false, *given_up);
            }
        }
        Event::Decided(_) => {
            let departed = &mut group.memory.departed;
            departed.retain(|it| !it.run.is_given_up || at < it.run.retry_at + GIVEN_UP_KEPT);
        }
        _ => {}
    }
}

fn configure(group: &mut Group, hooks: &[Hook]) {
    group.hooks = hooks.to_vec();
    for managed in group
        .members
        .iter_mut()
        .filter_map(|it| it.managed.as_mut())
    {
        if managed
            .hook
            .take_if(|run| !hooks.contains(&run.hook))
            .is_some()
        {
            managed.waiting = None;
        }
    }
    group
        .memory
        .departed
        .retain(|it| hooks.contains(&it.run.hook));
}

/// It takes the place of the hook that the server waited for.
fn want(group: &mut Group, server: &ServerRef, hook: Option<Hook>, at: Time) {
    let hook = hook.filter(|hook| group.hooks.contains(hook));
    let member = group.members.iter_mut().find(|it| it.is(server));
    if let Some(managed) = member.and_then(|it| it.managed.as_mut()) {
        if managed.hook.is_some() {
            managed.waiting = None;
        }
        managed.hook = hook.map(|hook| HookRun::wanted(hook, at));
    }
}

fn succeed(group: &mut Group, server: &ServerRef, hook: Hook, at: Time) {
    if run_of(group, server, hook).is_some() {
        want(group, server, None, at);
        let departed = &mut group.memory.departed;
        departed.retain(|it| Some(it.info.id) != server.id);
    }
}

fn depart(group: &mut Group, server: &ServerRef, at: Time) {
    let info = group.member(server).and_then(|it| it.info.clone());
    if let Some(info) = info
        && group.hooks.contains(&Hook::AfterDelete)
    {
        let run = HookRun::wanted(Hook::AfterDelete, at);
        group.memory.departed.push(Departed { info, run });
    }
}

fn run_of<'a>(group: &'a mut Group, server: &ServerRef, hook: Hook) -> Option<&'a mut HookRun> {
    if hook == Hook::AfterDelete {
        let mut departed = group.memory.departed.iter_mut();
        return Some(&mut departed.find(|it| Some(it.info.id) == server.id)?.run);
    }
    let member = group.members.iter_mut().find(|it| it.is(server))?;
    member
        .managed
        .as_mut()?
        .hook
        .as_mut()
        .filter(|run| run.hook == hook)
}
