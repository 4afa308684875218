//! Which of the user's hooks each server waits for, and how its runs have gone.

use tidemark_events::{Event, Hook, HookExit, HookOutcome, ServerRef, Span, Time};

use super::state::{Departed, HookRun, Member, Servers, Wait, retry_wait};

/// How long `after_delete` is tried again.
const RETRIED_FOR: Span = Span::hours(1);
/// How long the warning stays for a hook that was given up.
const GIVEN_UP_KEPT: Span = Span::hours(24);

/// Whether a failure at `now` is the last.
pub fn is_last_try(run: &HookRun, now: Time) -> bool {
    run.hook == Hook::AfterDelete && now >= run.retry.since + RETRIED_FOR
}

pub fn run_of<'a>(servers: &'a Servers, server: &ServerRef, hook: Hook) -> Option<&'a HookRun> {
    let run = match hook {
        Hook::AfterDelete => &servers.departed(server)?.run,
        Hook::Deploy => &servers.member(server)?.deployment.as_ref()?.run,
        _ => servers.member(server)?.hook()?,
    };
    (run.hook == hook).then_some(run)
}

/// Call this after the server that the event names has moved to its next stage.
pub(super) fn follow(servers: &mut Servers, event: &Event, at: Time) {
    match event {
        Event::HooksConfigured { hooks } => drop_all_but(servers, hooks),
        Event::ServerCreated { server, .. }
        | Event::ServerTakenBack { server, .. }
        | Event::ServerRebuilt { server, .. }
        | Event::RemovalStarted { server, .. } => {
            let member = servers.member(server);
            // If a removal began during the rebuild, its hook has been requested already.
            let has_had_it = matches!(event, Event::ServerRebuilt { .. })
                && member.is_some_and(Member::is_leaving);
            if !has_had_it {
                want(servers, server, member.and_then(hook_of_its_stage), at);
            }
        }
        Event::HookStarted {
            server,
            hook,
            attempt,
        } => {
            if *hook == Hook::BeforeCreate {
                want(servers, server, Some(*hook), at);
            }
            if let Some(run) = run_mut(servers, server, *hook) {
                if run.started.is_none() || run.is_running {
                    run.started = Some(Wait::open(at));
                }
                (run.attempts, run.is_running) = (*attempt, true);
            }
        }
        Event::HookEnded {
            server,
            hook,
            outcome: HookOutcome::Succeeded,
            ..
        } => succeed(servers, server, *hook, at),
        Event::HookEnded {
            server,
            hook,
            attempt,
            outcome,
            exit_code,
            given_up,
        } => {
            if let Some(run) = run_mut(servers, server, *hook) {
                run.last_failure = Some(HookExit {
                    outcome: *outcome,
                    exit_code: *exit_code,
                });
                run.retry.until = at + retry_wait(*attempt, false);
                (run.is_running, run.is_given_up) = (false, *given_up);
            }
        }
        Event::Decided(_) => servers.departed.retain(|it| !is_forgotten(it, at)),
        _ => {}
    }
}

/// Schedules `after_delete` for a server that is gone, or a request that produced no server.
pub(super) fn depart(servers: &mut Servers, member: &Member, at: Time) {
    let is_owed = member.request().is_none_or(|it| it.has_run_its_hook);
    if is_owed && servers.setup.hooks.contains(&Hook::AfterDelete) {
        servers.departed.push(Departed {
            server: member.server(),
            info: member.info().cloned(),
            purpose: member.purpose(),
            run: HookRun::wanted(Hook::AfterDelete, at),
        });
    }
}

fn is_forgotten(departed: &Departed, now: Time) -> bool {
    let run = &departed.run;
    // A log from an older version lists every abandoned name, with no hook run for any of them.
    let was_passed_over = departed.info.is_none() && run.attempts == 0;
    (run.is_given_up && now >= run.retry.until + GIVEN_UP_KEPT)
        || (was_passed_over && now >= run.retry.since + RETRIED_FOR)
}

fn hook_of_its_stage(member: &Member) -> Option<Hook> {
    member.managed()?;
    Some(match member.is_leaving() {
        true => Hook::BeforeRemove,
        false => Hook::BeforeServe,
    })
}

fn drop_all_but(servers: &mut Servers, hooks: &[Hook]) {
    for member in &mut servers.members {
        if member.hook().is_some_and(|run| !hooks.contains(&run.hook)) {
            replace(member, None);
        }
    }
    servers.departed.retain(|it| hooks.contains(&it.run.hook));
}

fn want(servers: &mut Servers, server: &ServerRef, hook: Option<Hook>, at: Time) {
    let hook = hook.filter(|hook| servers.setup.hooks.contains(hook));
    if let Some(member) = servers.member_mut(server) {
        replace(member, hook.map(|hook| HookRun::wanted(hook, at)));
    }
}

/// Replaces the server's hook, and clears what the server reported while it waited for the old one.
fn replace(member: &mut Member, run: Option<HookRun>) {
    let earlier = member
        .hook_slot()
        .and_then(|slot| std::mem::replace(slot, run));
    if let (Some(_), Some(managed)) = (earlier, member.managed_mut()) {
        managed.waiting = None;
    }
}

fn succeed(servers: &mut Servers, server: &ServerRef, hook: Hook, at: Time) {
    if hook == Hook::AfterDelete {
        servers.departed.retain(|it| !it.is(server));
    } else if hook != Hook::Deploy && run_of(servers, server, hook).is_some() {
        want(servers, server, None, at);
    }
}

fn run_mut<'a>(
    servers: &'a mut Servers,
    server: &ServerRef,
    hook: Hook,
) -> Option<&'a mut HookRun> {
    if hook == Hook::AfterDelete {
        let mut departed = servers.departed.iter_mut();
        return Some(&mut departed.find(|it| it.is(server))?.run);
    }
    if hook == Hook::Deploy {
        return Some(&mut servers.member_mut(server)?.deployment.as_mut()?.run);
    }
    let run = servers.member_mut(server)?.hook_slot()?.as_mut();
    run.filter(|run| run.hook == hook)
}
