//! Managed servers that failed, or that never became healthy.

use tidemark_events::{AddCause, Removal, RemoveCause};

use super::Moment;
use crate::group::count;
use crate::{Life, Member};

/// A new server that is found off this often will not start by itself.
const MINUTES_OFF: u32 = 3;

#[derive(Default)]
pub(super) struct Healing {
    pub removals: Vec<Removal>,
    pub replacements: u32,
}

pub(super) fn plan(moment: Moment<'_>) -> Healing {
    let group = moment.group;
    if moment.standstill().is_some() || group.removals_held(moment.now()) {
        return Healing::default();
    }
    let at_once = (group.staying() / 10).max(1);
    let is_replacement = |it: &&Member| {
        it.is_on_its_way()
            && it
                .managed
                .as_ref()
                .is_some_and(|it| it.cause == AddCause::Healing)
    };
    let free = at_once.saturating_sub(count(group.members.iter().filter(is_replacement)));
    let is_going = |it: &&Member| {
        matches!(
            it.life,
            Life::Leaving {
                cause: RemoveCause::Failed,
                ..
            }
        ) && group.obstacle(it).is_none()
    };
    let turns = free.min(at_once.saturating_sub(count(group.members.iter().filter(is_going))));

    let removable = || group.managed().filter(|member| group.may_remove(member));
    let failed = removable()
        .filter(|member| member.has_failed())
        .take(turns as usize);
    let stillborn = removable().filter_map(|member| Some((member, never_came(moment, member)?)));
    let all = failed
        .map(|member| (member, RemoveCause::Failed))
        .chain(stillborn);
    Healing {
        removals: all
            .map(|(member, cause)| moment.removal(member, cause))
            .collect(),
        replacements: group.memory.replacements_owed.min(free),
    }
}

fn never_came(moment: Moment<'_>, member: &Member) -> Option<RemoveCause> {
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
    (minutes > moment.group.settings().readiness_deadline.whole_minutes())
        .then_some(RemoveCause::NotReady)
}
