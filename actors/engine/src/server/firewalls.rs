//! The firewalls that a managed server must have, and when a missing firewall is put back.

use std::collections::BTreeSet;

use tidemark_events::{Event, ServerInfo, Span, Step, Time};

use super::state::{FirewallState, Managed, Member, Servers, Setup, StepFailure, Wait};

/// A firewall that a label brings may take a moment to show on a new server.
const FIRST_LOOK_AFTER: Span = Span(45);

/// The firewalls that the server was created or adopted with, plus those its labels are yet to
/// bring. A firewall that the user took off the seed or the template is not required.
fn required(setup: &Setup, managed: &Managed) -> BTreeSet<u64> {
    let made_with = match (&managed.spec, &managed.firewalls.adopted_with) {
        (Some(spec), _) => Some(&spec.options.firewalls),
        (None, Some(firewalls)) => Some(firewalls),
        // The create's answer was lost, and the template changed before the server was found.
        (None, None) => of_new_servers(setup),
    };
    let mut required = BTreeSet::from_iter(made_with.into_iter().flatten().copied());
    if let Some(today) = of_new_servers(setup) {
        required.retain(|firewall| today.contains(firewall));
    }
    required.extend(&managed.firewalls.awaited);
    if !managed.route.labelling.is_some_and(|it| it.are_on) {
        required.extend(&managed.firewalls.pinned);
    }
    required
}

/// The firewalls that new servers get. The seed comes first, since it is read with every inventory
/// and the blueprint follows a moment later.
fn of_new_servers(setup: &Setup) -> Option<&Vec<u64>> {
    let template = setup.settings().template.as_ref();
    match (&setup.seed, template.and_then(|it| it.firewalls.as_ref())) {
        (Some(seed), None) => Some(&seed.firewalls),
        _ => setup.blueprint.as_ref().map(|it| &it.options.firewalls),
    }
}

/// The required firewalls that `info` does not show.
pub fn missing(setup: &Setup, managed: &Managed, info: &ServerInfo) -> Vec<u64> {
    let Some(present) = info.firewalls.as_ref().filter(|_| info.is_public()) else {
        return Vec::new();
    };
    let required = required(setup, managed).into_iter();
    required.filter(|it| !present.contains(it)).collect()
}

/// Whether the server has booted, and Hetzner shows each of its firewalls applied. A firewall that
/// comes by label is not shown at all for the first seconds.
pub(super) fn is_up_behind_them(setup: &Setup, member: &Member) -> bool {
    member.managed().is_some_and(|managed| {
        let info = &managed.seen.info;
        managed.has_booted() && info.firewalls_applied && missing(setup, managed, info).is_empty()
    })
}

/// When to put the missing firewalls back. This runs beside the server's other steps, so that their
/// waits and failures do not delay it.
pub fn restore_at(servers: &Servers, member: &Member) -> Option<Time> {
    let managed = member.managed()?;
    let info = &managed.seen.info;
    if !servers.may_act_on(member)
        || member.is_shutting_down()
        || missing(&servers.setup, managed, info).is_empty()
    {
        return None;
    }
    Some(match &managed.firewalls.failure {
        Some(failure) => failure.retry.until,
        None => info.created.min(managed.origin.added.since) + FIRST_LOOK_AFTER,
    })
}

/// `before` is the server as it was known until this event.
pub(super) fn follow(state: &mut FirewallState, before: &ServerInfo, event: &Event, at: Time) {
    if let Some(shown) = &before.firewalls {
        state.awaited.retain(|firewall| !shown.contains(firewall));
    }
    match event {
        Event::FirewallsPinned { firewalls, .. } => state.pinned.clone_from(firewalls),
        Event::FirewallsUnpinned { .. } => state.pinned.clear(),
        Event::FirewallsRestored { firewalls, .. } => {
            state.failure = None;
            state.restored = Some((Wait::open(at), firewalls.clone()));
        }
        Event::ServerChanged { info } if info.firewalls != before.firewalls => state.failure = None,
        Event::StepFailed {
            step: step @ Step::RestoreFirewalls,
            message,
            lasting,
            ..
        } => {
            let earlier = state.failure.as_ref();
            state.failure = Some(StepFailure::after(earlier, *step, message, *lasting, at));
        }
        _ => {}
    }
}
