//! Each hook ran when it had to, by the record of the programs themselves.

use chrono::TimeDelta;
use tidemark_events::{Event, Hook, HookOutcome};
use tidemark_sim::rehearsal::HookRecord;

use super::{Case, Verdict, require};
use crate::fault_log::Instant;

/// The longest timeout, and the longest wait before another try.
const BLAMED_FOR: TimeDelta = TimeDelta::minutes(13);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let has = |hook| case.place.hooks.contains(&hook);
    for server in case.servers().filter(|it| !it.own) {
        let name = &server.name;
        let lacks = |hook: Hook| move || format!("{name} went without {hook}");
        let succeeded_by = |hook, at| {
            require(
                !has(hook) || has_succeeded(case, hook, name, at),
                at,
                "hook",
                lacks(hook),
            )
        };
        succeeded_by(Hook::BeforeCreate, server.created)?;

        if case.claims.was_adopted(name) {
            continue;
        }
        if let Some(first) = server.attachments.first() {
            succeeded_by(Hook::BeforeServe, first.attached)?;
        }
        if let Some(at) = server.shutdown {
            let hook = Hook::BeforeRemove;
            let has_run = runs(case, hook, name).any(|it| it.started.timestamp() <= at.timestamp());
            require(!has(hook) || has_run, at, "hook", lacks(hook))?;
        }
    }
    case.claims
        .all()
        .try_for_each(|(at, event)| check_claim(case, at, event))
}

fn check_claim(case: &Case<'_>, at: Instant, event: &Event) -> Verdict {
    match event {
        Event::HookEnded {
            server,
            hook,
            outcome: HookOutcome::Succeeded,
            ..
        } => require(
            has_succeeded(case, *hook, &server.name, at),
            at,
            "hook",
            || format!("{hook} is logged as a success for {server}, and was none"),
        ),
        Event::ServerDeleted { server, .. } => check_after_delete(case, &server.name, at),
        // Whatever `before_create` registered under that name has to be cleared away too.
        Event::CreateRefused { server, .. } => {
            let life = case.claims.forgotten_at(at)..=at;
            match runs(case, Hook::BeforeCreate, &server.name).any(|it| life.contains(&it.started))
            {
                true => check_after_delete(case, &server.name, at),
                false => Ok(()),
            }
        }
        _ => Ok(()),
    }
}

fn check_after_delete(case: &Case<'_>, name: &str, at: Instant) -> Verdict {
    // A group that is out of the file has no hooks left to run.
    let is_excused = !case.place.hooks.contains(&Hook::AfterDelete)
        || at > case.all.end - BLAMED_FOR
        || case.claims.forgotten_at(case.all.end) >= at;
    let has_run = runs(case, Hook::AfterDelete, name).any(|it| it.started >= at);
    require(is_excused || has_run, at, "hook", || {
        format!("{name} went without after_delete")
    })
}

pub(super) fn runs<'a>(
    case: &Case<'a>,
    hook: Hook,
    server: &str,
) -> impl Iterator<Item = &'a HookRecord> {
    case.all
        .hook_runs
        .iter()
        .filter(move |it| it.hook == hook && it.server == server)
}

fn has_succeeded(case: &Case<'_>, hook: Hook, server: &str, by: Instant) -> bool {
    runs(case, hook, server).any(|it| {
        it.succeeded
            .is_some_and(|at| at.timestamp() <= by.timestamp())
    })
}

pub(super) fn has_failed_lately(case: &Case<'_>, hook: Hook, at: Instant) -> bool {
    case.all.hook_runs.iter().any(|it| {
        it.hook == hook
            && it.server.starts_with(case.name())
            && it.succeeded.is_none()
            && (at - BLAMED_FOR..=at).contains(&it.started)
    })
}
