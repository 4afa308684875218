//! Which of the user's hooks is to run for a server, and when.

use tidemark_events::{Hook, ServerRef, Span, Time};

use crate::lifecycle::may_go_on_leaving;
use crate::state::hooks::HookRun;
use crate::{Exit, Group, Life, Member};

/// How long `after_delete` is tried again.
const RETRIED_FOR: Span = Span::hours(1);

/// Each server's hook that is to run, now or at its `retry_at`. `before_create` is part of the
/// create step.
pub fn due(group: &Group, now: Time) -> impl Iterator<Item = (ServerRef, &HookRun)> {
    let living = group.managed().filter_map(move |member| {
        let run = member
            .hook()
            .filter(|run| is_due(group, member, run, now))?;
        Some((member.server(), run))
    });
    let departed = group
        .memory
        .departed
        .iter()
        .filter(|it| !it.run.is_given_up);
    living.chain(departed.map(|it| (it.info.server(), &it.run)))
}

fn is_due(group: &Group, member: &Member, run: &HookRun, now: Time) -> bool {
    if !group.may_act_on(member) {
        return false;
    }
    // A run that a crash cut off is repeated, even where the server no longer waits for it.
    match (run.hook, member.life) {
        (Hook::BeforeCreate, _) => false,
        _ if run.is_running => true,
        (Hook::BeforeServe, _) => is_up(member),
        (
            _,
            Life::Leaving {
                exit: Exit::Chosen, ..
            },
        ) => may_go_on_leaving(group, member, now),
        _ => false,
    }
}

/// Whether it runs, with its firewalls and all of its addresses.
pub fn is_up(member: &Member) -> bool {
    let (Some(managed), Some(info)) = (&member.managed, &member.info) else {
        return false;
    };
    let has_networks = member
        .spec()
        .is_some_and(|it| !it.options.networks.is_empty());
    member.is_running()
        && info.firewalls_applied
        && managed.actions.is_empty()
        && managed.start_failure.is_none()
        && (info.private_ip.is_some() || !has_networks)
}

/// Whether a failure at `now` is the last.
pub fn is_last_try(run: &HookRun, now: Time) -> bool {
    run.hook == Hook::AfterDelete && now >= run.since + RETRIED_FOR
}
