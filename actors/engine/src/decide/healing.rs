//! Removes and replaces managed servers that failed, or that never became healthy.

use tidemark_events::{AddCause, Removal, RemoveCause};

use super::Situation;
use crate::rules::ownership;
use crate::{Group, Life, Member, count};

/// A new server that is found off this often will not start by itself.
const MINUTES_OFF: u32 = 3;

#[derive(Default)]
pub(super) struct Healing {
    pub removals: Vec<Removal>,
    pub replacements: u32,
}

pub(super) fn plan(situation: &Situation<'_>) -> Healing {
    let group = situation.group;
    if !situation.allows_removals() {
        return Healing::default();
    }
    let at_once = (group.staying() / 10).max(1);
    let arriving = count(group.members.iter().filter(|member| is_replacement(member)));
    let going = count(
        group
            .members
            .iter()
            .filter(|member| is_being_healed(group, member)),
    );
    let turns = at_once.saturating_sub(arriving.max(going));

    let removable = || {
        group
            .managed()
            .filter(|member| ownership::may_remove(group, member))
    };
    let mut removals = Vec::new();
    for member in removable()
        .filter(|member| member.has_failed())
        .take(turns as usize)
    {
        removals.push(situation.removal(member, RemoveCause::Failed));
    }
    for member in removable() {
        if let Some(cause) = never_came(group, member) {
            removals.push(situation.removal(member, cause));
        }
    }
    Healing {
        removals,
        replacements: group
            .memory
            .replacements_owed
            .min(at_once.saturating_sub(arriving)),
    }
}

fn is_replacement(member: &Member) -> bool {
    member.is_on_its_way()
        && member
            .managed
            .as_ref()
            .is_some_and(|it| it.cause == AddCause::Healing)
}

fn is_being_healed(group: &Group, member: &Member) -> bool {
    matches!(
        member.life,
        Life::Leaving {
            cause: RemoveCause::Failed,
            ..
        }
    ) && ownership::obstacle(group, member).is_none()
}

fn never_came(group: &Group, member: &Member) -> Option<RemoveCause> {
    let Life::OnItsWay {
        minutes,
        minutes_off,
    } = member.life
    else {
        return None;
    };
    if member.managed.as_ref()?.start_failure.is_some() || minutes_off >= MINUTES_OFF {
        return Some(RemoveCause::StartFailed);
    }
    (minutes > group.settings().readiness_deadline.whole_minutes()).then_some(RemoveCause::NotReady)
}
