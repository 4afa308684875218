//! The firewalls that a managed server must have, and when one has to be put back.

use std::collections::BTreeSet;

use tidemark_events::{ServerInfo, Span, Step, Time};

use crate::{Due, Group, Member};

/// A firewall that a label brings may take a moment to show on a new server.
const FIRST_LOOK_AFTER: Span = Span(45);

/// Those that it was made or adopted with and that the seed or the template still has, and those that stand in
/// for withheld labels. One that the user took off the whole group is not fought for.
pub fn required(group: &Group, member: &Member) -> BTreeSet<u64> {
    let Some(managed) = &member.managed else {
        return BTreeSet::new();
    };
    let made_with = match (&managed.spec, &managed.adopted_with) {
        (Some(spec), _) => Some(&spec.options.firewalls),
        (None, Some(firewalls)) => Some(firewalls),
        // Its create's answer was lost, and the template had changed when it was found.
        (None, None) => of_new_servers(group),
    };
    let mut required = BTreeSet::from_iter(made_with.into_iter().flatten().copied());
    if let Some(today) = of_new_servers(group) {
        required.retain(|firewall| today.contains(firewall));
    }
    required.extend(&managed.pinned_firewalls);
    required
}

/// The seed is read with every inventory, and the blueprint follows it a moment later.
fn of_new_servers(group: &Group) -> Option<&Vec<u64>> {
    let template = group.settings().template.as_ref();
    match (
        &group.cloud.seed,
        template.and_then(|it| it.firewalls.as_ref()),
    ) {
        (Some(seed), None) => Some(&seed.firewalls),
        _ => group
            .cloud
            .blueprint
            .as_ref()
            .map(|it| &it.options.firewalls),
    }
}

/// The required ones that `info` does not show.
pub fn missing(group: &Group, member: &Member, info: &ServerInfo) -> Vec<u64> {
    let Some(present) = info.firewalls.as_ref().filter(|_| info.is_public()) else {
        return Vec::new();
    };
    let required = required(group, member).into_iter();
    required.filter(|it| !present.contains(it)).collect()
}

/// It runs beside the server's other steps, so that no wait and no failure of theirs delays it.
pub fn next_step(group: &Group, member: &Member, now: Time) -> Option<Due> {
    let (managed, info) = (member.managed.as_ref()?, member.info.as_ref()?);
    if !group.may_act_on(member)
        || member.is_shutting_down()
        || missing(group, member, info).is_empty()
    {
        return None;
    }
    let at = match &managed.firewall_failure {
        Some(failure) => failure.retry_at,
        None => (info.created + FIRST_LOOK_AFTER).min(managed.requested + FIRST_LOOK_AFTER),
    };
    Some(Due {
        step: Step::RestoreFirewalls,
        at: at.max(now),
    })
}
