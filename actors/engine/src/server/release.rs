//! Which release each server has, and which servers the `deploy` hook is to run for.

use tidemark_events::{Event, Hook, HookOutcome, ServerName, Time};

use super::questions;
use super::state::{Deployment, HookRun, Member, Pause, Purpose, Servers, Setup};

/// A rollout's first new server, and the release that it alone gets.
pub(crate) type OnTrial<'a> = Option<(&'a ServerName, &'a String)>;

/// Whether a rollout by hook includes the server: it takes traffic, or may do so again. An arriving
/// server is left out, since it gets the hook anyway.
pub fn takes_the_hook(setup: &Setup, member: &Member) -> bool {
    let stays = match member.is_leaving() {
        true => questions::may_come_back(setup, member),
        false => member.is_own() || !(member.is_on_its_way() || member.has_failed()),
    };
    stays && member.is_running() && member.purpose() == Purpose::Serving
}

pub fn is_on_a_managed_server(servers: &Servers, release: &str) -> bool {
    let mut managed = servers.managed_for(Purpose::Serving);
    managed.any(|it| it.is_healthy() && it.release.as_deref() == Some(release))
}

/// Call this after the servers and the rollout have applied the event.
pub(crate) fn follow(servers: &mut Servers, on_trial: OnTrial<'_>, event: &Event, at: Time) {
    let Servers { setup, members, .. } = servers;
    let has_the_hook = setup.hooks.contains(&Hook::Deploy);
    for member in members {
        let wanted = match on_trial {
            Some((name, release)) if *name == member.name => Some(release),
            _ => setup.release.as_ref(),
        };
        if event.server().is_some_and(|server| member.is(server)) {
            follow_its_event(member, wanted, event, at);
        }
        if !has_the_hook || member.leaving().is_some_and(|it| it.is_past_return()) {
            member.deployment = None;
        } else if member.is_yet_to_join() {
            keep_current(member, wanted, at);
        } else if member.deployment.is_some() {
            // Reset the server's deadlines, since the hook may restart the application.
            member.restart_deadline(Pause::Freeze);
        }
    }
}

fn follow_its_event(member: &mut Member, wanted: Option<&String>, event: &Event, at: Time) {
    match event {
        Event::ServerRequested { .. } | Event::ServerReused { .. } => {
            (member.release, member.deployment) = (wanted.cloned(), None)
        }
        Event::ServerCreated { .. }
        | Event::ServerTakenBack { .. }
        | Event::ServerRebuilt { .. }
            if member.is_arriving() && !is_running_the_hook(member) =>
        {
            member.deployment = wanted.map(|release| deployment(release, at))
        }
        Event::DeployRequested { release, .. } => member.deployment = Some(deployment(release, at)),
        Event::RemovalStarted { .. } => member.deployment = None,
        Event::HookStarted {
            hook: Hook::Deploy, ..
        } => member.release = None,
        Event::HookEnded {
            hook: Hook::Deploy,
            outcome: HookOutcome::Succeeded,
            ..
        } => {
            member.release = member.deployment.take().map(|it| it.release);
            if let Some(managed) = member.managed_mut() {
                managed.waiting = None;
            }
        }
        // Only a server that has yet to join is retried, since it may not take connections yet.
        Event::HookEnded {
            hook: Hook::Deploy, ..
        } if !member.is_yet_to_join() => member.deployment = None,
        _ => {}
    }
}

/// Gives an arriving server the wanted release if that has changed. A running hook ends first.
fn keep_current(member: &mut Member, wanted: Option<&String>, at: Time) {
    let coming = member
        .deployment
        .as_ref()
        .map(|it| &it.release)
        .or(member.release.as_ref());
    if coming != wanted && !is_running_the_hook(member) {
        member.deployment = wanted.map(|release| deployment(release, at));
    }
}

fn is_running_the_hook(member: &Member) -> bool {
    member
        .deployment
        .as_ref()
        .is_some_and(|it| it.run.is_running)
}

fn deployment(release: &str, at: Time) -> Box<Deployment> {
    Box::new(Deployment {
        release: release.into(),
        run: HookRun::wanted(Hook::Deploy, at),
    })
}
