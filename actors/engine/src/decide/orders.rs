//! Carries out `scale`, `replace` and `retire`. `../orders/` says whether they may be given.

use std::sync::Arc;

use tidemark_events::{Event, Mode, Reason, Removal, RemoveCause};

use super::Situation;
use super::caps::{self, Ask, Grant};
use super::healing::Healing;
use super::scale_out::Growth;
use crate::rules::{ownership, removal};
use crate::{Group, Life, Member};

/// The servers that a `scale` order takes away.
pub(super) fn shrink(situation: &Situation<'_>, healing: &Healing) -> Vec<Removal> {
    let group = situation.group;
    let Some(hold) = group
        .hold_in(situation.minute)
        .filter(|hold| hold.shrinking)
    else {
        return Vec::new();
    };
    if !situation.allows_removals() || !healing.removals.is_empty() {
        return Vec::new();
    }
    let going = match &hold.removes {
        Some(named) => {
            let members = named.iter().filter_map(|server| group.member(server));
            let surplus = situation.size.saturating_sub(situation.floor);
            members
                .filter(|member| removal::may_order_away(group, member))
                .take(surplus as usize)
                .collect()
        }
        None => removal::surplus(group, situation.floor, &[], situation.now),
    };
    going
        .iter()
        .map(|member| situation.removal(member, RemoveCause::Ordered))
        .collect()
}

/// `replace` goes in turns: create, wait until the new server serves, remove the old one.
pub(super) enum RenewalTurn {
    Wait,
    AskForSuccessor(Grant),
    RemoveOld(Removal),
    End { failure: Option<Reason> },
}

pub(super) fn renew(
    situation: &Situation<'_>,
    growth: &Growth,
    removed: &[Removal],
) -> RenewalTurn {
    let group = situation.group;
    let Some(renewal) = &group.orders.renewal else {
        return RenewalTurn::Wait;
    };
    if renewal.failure.is_some() {
        return RenewalTurn::End {
            failure: renewal.failure.clone(),
        };
    }
    let Some(old) = renewal.pending.first().and_then(|old| group.member(old)) else {
        if group
            .members
            .iter()
            .any(|member| is_being_replaced(situation, member))
        {
            return RenewalTurn::Wait;
        }
        return RenewalTurn::End { failure: None };
    };
    if !ownership::may_remove(group, old) {
        return RenewalTurn::End {
            failure: Some(Reason::NotRemovable(old.name.clone())),
        };
    }
    if !situation.allows_removals() || !removed.is_empty() {
        return RenewalTurn::Wait;
    }
    match &renewal.successor {
        Some(name)
            if group
                .serving(situation.minute)
                .any(|member| member.name == *name) =>
        {
            RenewalTurn::RemoveOld(situation.removal(old, RemoveCause::Renewed))
        }
        // Growth goes first. The successor is asked for in a minute that adds nothing else.
        None if growth.granted == 0 => {
            RenewalTurn::AskForSuccessor(caps::grant(situation, &Ask::FOR_A_SUCCESSOR, removed))
        }
        _ => RenewalTurn::Wait,
    }
}

fn is_being_replaced(situation: &Situation<'_>, member: &Member) -> bool {
    matches!(
        member.life,
        Life::Leaving {
            cause: RemoveCause::Renewed,
            ..
        }
    ) && !removal::is_stuck(situation.group, member, situation.minute)
}

pub(super) fn end_retirement(group: &Group) -> Option<Event> {
    let retirement = group.orders.retirement.as_ref()?;
    if group.managed().next().is_some() {
        return None;
    }
    let change = group.config.with_mode(Mode::Observe, retirement.by.clone());
    Some(Event::SettingsChanged(Arc::new(change)))
}
