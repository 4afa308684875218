//! The next turn of a rollout: create, wait until a new server serves, remove an old one.

use tidemark_events::{Reason, Removal, RemoveCause};

use super::scale_out::Growth;
use super::situation::Situation;
use crate::count;
use crate::fleet::removal;
use crate::fleet::rollout::Rollout;
use crate::server::{Member, ownership};
use crate::size::caps::{self, Ask, Grant};

pub(super) enum Turn {
    Wait,
    AskForSuccessors { asked: u32, grant: Grant },
    RemoveOld(Vec<Removal>),
    End { failure: Option<Reason> },
    DropExchange,
}

pub(super) fn renew(situation: &Situation<'_>, growth: &Growth, removed: &[Removal]) -> Turn {
    let group = situation.group;
    let Some(rollout) = &group.fleet.rollout else {
        return Turn::Wait;
    };
    if rollout.exchanges_for().is_some() {
        return exchange(situation, rollout, growth, removed);
    }
    if rollout.failure.is_some() {
        return Turn::End {
            failure: rollout.failure.clone(),
        };
    }
    if let Some(turn) = heed_the_new_servers(situation, rollout) {
        return turn;
    }
    // Healing replaces an old server that has failed, so a successor would be one too many.
    let is_healing = !group.fleet.brake.holds_removals(&group.servers);
    let pending = rollout.pending.iter().filter_map(|old| group.member(old));
    let (left_to_healing, mut batch): (Vec<&Member>, Vec<&Member>) =
        pending.partition(|old| is_healing && old.has_failed());
    batch.truncate(rollout.surge as usize);
    if batch.is_empty() && left_to_healing.is_empty() {
        if group
            .members()
            .iter()
            .any(|member| is_being_replaced(situation, member))
        {
            return Turn::Wait;
        }
        return Turn::End { failure: None };
    }
    if let Some(old) = batch
        .iter()
        .chain(&left_to_healing)
        .find(|old| !ownership::may_remove(group.setup(), old))
    {
        return Turn::End {
            failure: Some(Reason::NotRemovable(old.name.clone())),
        };
    }
    if !situation.only_the_brake_can_stop_removals() || !removed.is_empty() {
        return Turn::Wait;
    }
    let serving = serving_successors(situation);
    if serving > 0 {
        return relieve(situation, &batch, serving, RemoveCause::Renewed);
    }
    // Growth goes first. Successors are asked for in a minute that adds nothing else.
    let asked = count(batch.iter().skip(rollout.successors.len()));
    if asked == 0 || growth.granted > 0 {
        return Turn::Wait;
    }
    let grant = caps::grant(
        &situation.limits(),
        &Ask::for_successors(asked, rollout.surge),
        removed,
    );
    Turn::AskForSuccessors { asked, grant }
}

/// An exchange has asked for its successors already. It gives way to everything else.
fn exchange(
    situation: &Situation<'_>,
    rollout: &Rollout,
    growth: &Growth,
    removed: &[Removal],
) -> Turn {
    let (group, serving) = (situation.group, serving_successors(situation));
    if serving == 0 || !situation.allows_removals() || !removed.is_empty() {
        return Turn::Wait;
    }
    let pending = rollout.pending.iter().filter_map(|old| group.member(old));
    let dear: Vec<&Member> = pending
        .filter(|old| ownership::may_remove(group.setup(), old))
        .collect();
    // The load may have come to need a successor beside the server that it was bought for.
    let spare = situation
        .size
        .saturating_sub(growth.needed.min(situation.max));
    if dear.is_empty() || spare == 0 {
        return Turn::DropExchange;
    }
    relieve(situation, &dear, serving.min(spare), RemoveCause::Exchanged)
}

fn serving_successors(situation: &Situation<'_>) -> u32 {
    let group = situation.group;
    count(
        group
            .servers
            .serving(situation.minute)
            .filter(|it| group.fleet.is_successor(&it.name)),
    )
}

fn relieve(situation: &Situation<'_>, old: &[&Member], most: u32, cause: RemoveCause) -> Turn {
    let relieved = old.iter().take(most as usize);
    Turn::RemoveOld(relieved.map(|old| situation.removal(old, cause)).collect())
}

/// A renewal waits while a server that it made is unhealthy, and stops once that one would have failed.
fn heed_the_new_servers(situation: &Situation<'_>, rollout: &Rollout) -> Option<Turn> {
    let group = situation.group;
    let is_braked = group.fleet.brake.is_engaged();
    let mut turn = None;
    for member in rollout.made(&group.servers) {
        let name = member.name.clone();
        let failure = match (
            group.servers.is_past_its_deadline(member),
            member.is_on_its_way(),
        ) {
            (true, false) => Reason::Unhealthy(name),
            // Without the brake it is removed, which stops the renewal.
            (true, true) if is_braked => Reason::NotReady(name),
            _ => {
                turn = turn.or(member.is_unhealthy().then_some(Turn::Wait));
                continue;
            }
        };
        return Some(Turn::End {
            failure: Some(failure),
        });
    }
    turn
}

fn is_being_replaced(situation: &Situation<'_>, member: &Member) -> bool {
    member.is_leaving_for(RemoveCause::Renewed)
        && !removal::is_stuck(&situation.group.servers, member, situation.minute)
}
