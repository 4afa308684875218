//! Carries out `scale`, `replace` and `retire`. `../orders/` says whether they may be given.

use std::sync::Arc;

use tidemark_events::{Event, Mode, Reason, Removal, RemoveCause};

use super::healing::Healing;
use super::scale_out::Growth;
use super::situation::Situation;
use crate::count::count;
use crate::fleet::removal;
use crate::fleet::renewal::Renewal;
use crate::group::Group;
use crate::server::{Member, ownership};
use crate::size::caps::{self, Ask, Grant};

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

/// `replace` goes in turns: create, wait until a new server serves, remove an old one.
pub(super) enum RenewalTurn {
    Wait,
    AskForSuccessors { asked: u32, grant: Grant },
    RemoveOld(Vec<Removal>),
    End { failure: Option<Reason> },
}

pub(super) fn renew(
    situation: &Situation<'_>,
    growth: &Growth,
    removed: &[Removal],
) -> RenewalTurn {
    let group = situation.group;
    let Some(renewal) = &group.fleet.renewal else {
        return RenewalTurn::Wait;
    };
    if renewal.failure.is_some() {
        return RenewalTurn::End {
            failure: renewal.failure.clone(),
        };
    }
    if let Some(turn) = heed_the_new_servers(situation, renewal) {
        return turn;
    }
    // Healing replaces an old server that has failed, so a successor would be one too many.
    let is_healing = !group.fleet.brake.holds_removals(&group.servers);
    let pending = renewal.pending.iter().filter_map(|old| group.member(old));
    let (left_to_healing, mut batch): (Vec<&Member>, Vec<&Member>) =
        pending.partition(|old| is_healing && old.has_failed());
    batch.truncate(renewal.surge as usize);
    if batch.is_empty() && left_to_healing.is_empty() {
        if group
            .members()
            .iter()
            .any(|member| is_being_replaced(situation, member))
        {
            return RenewalTurn::Wait;
        }
        return RenewalTurn::End { failure: None };
    }
    if let Some(old) = batch
        .iter()
        .chain(&left_to_healing)
        .find(|old| !ownership::may_remove(group.setup(), old))
    {
        return RenewalTurn::End {
            failure: Some(Reason::NotRemovable(old.name.clone())),
        };
    }
    if !situation.only_the_brake_can_stop_removals() || !removed.is_empty() {
        return RenewalTurn::Wait;
    }
    let serving = group
        .servers
        .serving(situation.minute)
        .filter(|it| group.fleet.is_successor(&it.name))
        .count();
    if serving > 0 {
        let relieved = batch.iter().take(serving);
        return RenewalTurn::RemoveOld(
            relieved
                .map(|old| situation.removal(old, RemoveCause::Renewed))
                .collect(),
        );
    }
    // Growth goes first. Successors are asked for in a minute that adds nothing else.
    let asked = count(batch.iter().skip(renewal.successors.len()));
    if asked == 0 || growth.granted > 0 {
        return RenewalTurn::Wait;
    }
    let grant = caps::grant(
        &situation.limits(),
        &Ask::for_successors(asked, renewal.surge),
        removed,
    );
    RenewalTurn::AskForSuccessors { asked, grant }
}

/// A renewal waits while a server that it made is unhealthy, and stops once that one would have failed.
fn heed_the_new_servers(situation: &Situation<'_>, renewal: &Renewal) -> Option<RenewalTurn> {
    let group = situation.group;
    let is_braked = group.fleet.brake.is_engaged();
    let mut turn = None;
    for member in renewal.made(&group.servers) {
        let name = member.name.clone();
        let failure = match (
            group.servers.is_past_its_deadline(member),
            member.is_on_its_way(),
        ) {
            (true, false) => Reason::Unhealthy(name),
            // Without the brake it is removed, which stops the renewal.
            (true, true) if is_braked => Reason::NotReady(name),
            _ => {
                turn = turn.or(member.is_unhealthy().then_some(RenewalTurn::Wait));
                continue;
            }
        };
        return Some(RenewalTurn::End {
            failure: Some(failure),
        });
    }
    turn
}

fn is_being_replaced(situation: &Situation<'_>, member: &Member) -> bool {
    member.is_leaving_for(RemoveCause::Renewed)
        && !removal::is_stuck(&situation.group.servers, member, situation.minute)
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
