//! Carries out `scale` and `retire`. `../orders/` says whether they may be given.

use std::sync::Arc;

use tidemark_events::{Event, Mode, Removal, RemoveCause};

use super::healing::Healing;
use super::situation::Situation;
use crate::fleet::removal;
use crate::group::Group;

/// The servers that a `scale` order takes away.
pub(super) fn shrink(situation: &Situation<'_>, healing: &Healing) -> Vec<Removal> {
    let group = situation.group;
    let Some(hold) = group
        .sizing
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
                .filter(|member| removal::may_order_away(&group.servers, member))
                .take(surplus as usize)
                .collect()
        }
        None => removal::surplus(
            &group.servers,
            &group.fleet,
            situation.floor,
            &[],
            situation.now,
        ),
    };
    situation.removals(&going, RemoveCause::Ordered)
}

pub(super) fn end_retirement(group: &Group) -> Option<Event> {
    let retirement = group.retirement.as_ref()?;
    if group.managed().next().is_some() {
        return None;
    }
    let change = group
        .config()
        .with_mode(Mode::Observe, retirement.by.clone());
    Some(Event::SettingsChanged(Arc::new(change)))
}
