//! Trouble with one server. Each has one at most: the first that applies.

use tidemark_engine::rules::{overload, ownership};
use tidemark_engine::{Group, Member, next_step};
use tidemark_events::{Mode, Time};

use super::{Found, Kind};
use crate::words;

pub(super) fn find(group: &Group, found: &mut Found<'_>) {
    for member in &group.members {
        if let Some((kind, since, text)) =
            of_managed(group, member).or_else(|| of_any(group, member))
        {
            found.add(kind, since, text);
        }
    }
}

fn of_managed(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let (name, managed) = (&member.name, member.managed.as_ref()?);
    // A step that is no longer tried must not hide the reason for that.
    let wanted = next_step(group, member, group.at).map(|due| due.step);
    if let Some(failure) = &managed.step_failure
        && Some(failure.step) == wanted
    {
        let tries = words::counted(failure.failures, "time");
        let text = format!(
            "the {} step for {name} has failed {tries}: {}",
            failure.step, failure.message
        );
        return Some((Kind::StepFailing, failure.since, text));
    }
    if let Some(obstacle) = ownership::obstacle(group, member)
        && group.settings().mode != Mode::Observe
        && !managed.unclaimed
    {
        let text = format!("{name} {}", words::obstacle(obstacle));
        return Some((obstacle.into(), member.changed_at, text));
    }
    let waiting = managed
        .waiting
        .as_ref()
        .filter(|it| it.lasting && member.is_awaited())?;
    Some((
        Kind::NotReady,
        waiting.since,
        format!("{name} is not ready: {}", waiting.answer),
    ))
}

fn of_any(group: &Group, member: &Member) -> Option<(Kind, Time, String)> {
    let name = &member.name;
    if member.has_failed() {
        let text =
            format!("{name} has failed; it is no capacity, but counts toward max while it stays");
        return Some((Kind::ServerFailed, member.changed_at, text));
    }
    if !group.is_braked() && overload::awaits_relief(group, member, group.at.minute()) {
        let text = format!(
            "{name} fails its health check while its CPU is pinned, so it may be overloaded; it \
             is healed only if that lasts once other servers serve"
        );
        return Some((Kind::Overloaded, member.changed_at, text));
    }
    None
}
