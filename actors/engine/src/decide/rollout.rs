//! The next turn of a rollout.

use std::sync::Arc;

use tidemark_events::{Event, Reason, Removal, RemoveCause, Requester};

use super::scale_out::Growth;
use super::situation::Situation;
use crate::count;
use crate::fleet::removal;
use crate::fleet::rollout::{Rollout, Stage};
use crate::server::routing::Route;
use crate::server::{Member, Phase, ownership};
use crate::size::caps::{self, Ask, Grant};

pub(super) enum Turn {
    Wait,
    AskForSuccessors {
        asked: u32,
        grant: Grant,
    },
    RemoveOld(Vec<Removal>),
    /// Events to record before the decision's removals and additions, which they affect.
    Record(Vec<Event>),
    /// The event that ends the rollout.
    Close(Box<Event>),
}

pub(super) fn renew(situation: &Situation<'_>, growth: &Growth, removed: &[Removal]) -> Turn {
    let group = situation.group;
    let Some(rollout) = &group.fleet.rollout else {
        return Turn::Wait;
    };
    if rollout.exchanges_for().is_some() {
        return exchange(situation, rollout, growth, removed);
    }
    if let Some(cause) = rollout
        .failure
        .clone()
        .or_else(|| failed_server(situation, rollout))
    {
        return give_up(situation, rollout, cause);
    }
    if rollout.made(&group.servers).any(Member::is_unhealthy) {
        return Turn::Wait;
    }
    if rollout.lacks_a_first_server(&group.servers) {
        return ask_for_successors(situation, rollout, 1, growth, removed);
    }
    let has_begun = rollout.made(&group.servers).next().is_some() || rollout.pending.is_empty();
    if rollout.stage == Stage::First && has_begun {
        return pass_once_watched(situation, rollout);
    }
    match rollout.is_by_hook() {
        true => run_the_hook(situation, rollout),
        false => replace(situation, rollout, growth, removed),
    }
}

/// Names a server of the rollout that has failed, or would have without the brake.
fn failed_server(situation: &Situation<'_>, rollout: &Rollout) -> Option<Reason> {
    let group = situation.group;
    let mut overdue = rollout
        .made(&group.servers)
        .filter(|it| group.servers.is_past_its_deadline(it));
    overdue.find_map(|member| match member.is_on_its_way() {
        false => Some(Reason::Unhealthy(member.name.clone())),
        // Without the brake, healing removes the late server, which stops the rollout.
        true => group
            .fleet
            .brake
            .is_engaged()
            .then(|| Reason::NotReady(member.name.clone())),
    })
}

fn end(failure: Option<Reason>) -> Turn {
    Turn::Close(Box::new(Event::RenewalEnded { failure }))
}

fn give_up(situation: &Situation<'_>, rollout: &Rollout, cause: Reason) -> Turn {
    if rollout.watch.is_none() || cause.is_an_order() {
        return end(Some(cause));
    }
    if let Stage::Back(first) = &rollout.stage {
        return end(Some(Reason::WayBackFailed {
            first: Box::new(first.clone()),
            then: Box::new(cause),
        }));
    }
    if !rollout.has_a_way_back() {
        return end(Some(Reason::NoWayBack(Box::new(cause))));
    }
    let group = situation.group;
    let release = rollout
        .release()
        .map_or(&group.setup().release, |it| &it.earlier)
        .clone();
    let settings = rollout.release().and_then(|it| {
        let by = Requester {
            who: "a rollout that turned back".into(),
            ..it.by.clone()
        };
        group.config().with_earlier_image(it.image.as_ref()?, by)
    });
    let mut events = vec![Event::RolloutTurnedBack { cause, release }];
    events.extend(settings.map(|it| Event::SettingsChanged(Arc::new(it))));
    Turn::Record(events)
}

fn pass_once_watched(situation: &Situation<'_>, rollout: &Rollout) -> Turn {
    let servers = &situation.group.servers;
    let serves = |member: &Member| servers.phase(member, situation.minute) == Phase::Serving;
    if !rollout.made(servers).all(serves) || !is_watched_out(situation, rollout) {
        return Turn::Wait;
    }
    let release = rollout
        .release()
        .map(|it| it.name.clone())
        .or(servers.setup.release.clone());
    Turn::Record(vec![Event::RolloutPassed { release }])
}

fn is_watched_out(situation: &Situation<'_>, rollout: &Rollout) -> bool {
    // A watch does not end in a freeze, which stops the deadlines that would reveal a failure.
    has_been_read_since_the_hook(situation, rollout)
        && !situation.group.fleet.is_frozen(situation.now)
        && rollout
            .watch_ends(&situation.group.servers)
            .is_some_and(|end| end <= situation.minute.start())
}

fn has_been_read_since_the_hook(situation: &Situation<'_>, rollout: &Rollout) -> bool {
    rollout
        .deployed_at
        .is_none_or(|at| situation.group.servers.read_in > Some(at.minute()))
}

/// Ends the rollout after its watch, once no server is left to update.
fn end_once_watched(situation: &Situation<'_>, rollout: &Rollout) -> Turn {
    let servers = &situation.group.servers;
    let is_unsettled = |member: &Member| {
        let awaits_the_hook = member.deployment.is_some()
            && !member.has_failed()
            && Route::reaches(&servers.setup, member);
        let will_be_pending = member.request().is_some()
            && member.is_capacity()
            && rollout.has_passed_by(servers, member);
        awaits_the_hook || will_be_pending
    };
    if rollout.watch.is_some()
        && (servers.members.iter().any(is_unsettled) || !is_watched_out(situation, rollout))
    {
        return Turn::Wait;
    }
    match &rollout.stage {
        Stage::Back(cause) => end(Some(Reason::TurnedBack(Box::new(cause.clone())))),
        Stage::First | Stage::Rest => end(None),
    }
}

fn run_the_hook(situation: &Situation<'_>, rollout: &Rollout) -> Turn {
    let servers = &situation.group.servers;
    if rollout.pending.is_empty() {
        return end_once_watched(situation, rollout);
    }
    let is_running = servers
        .members
        .iter()
        .any(|it| it.deployment.is_some() && !it.is_yet_to_join());
    if is_running
        || situation.standstill().is_some()
        || !has_been_read_since_the_hook(situation, rollout)
    {
        return Turn::Wait;
    }
    let mut pending: Vec<&Member> = rollout
        .pending
        .iter()
        .filter_map(|it| servers.member(it))
        .collect();
    let release = match rollout.stage {
        Stage::First => {
            // Try a healthy managed server first, since its health shows the most.
            pending.sort_by_key(|it| (it.is_leaving(), !it.is_healthy(), it.is_own()));
            rollout.release().map(|it| &it.name)
        }
        Stage::Rest | Stage::Back(_) => servers.setup.release.as_ref(),
    };
    let turn = pending.iter().take(rollout.pace() as usize);
    let request = |member: &&Member| {
        Some(Event::DeployRequested {
            server: member.server(),
            release: release?.clone(),
        })
    };
    Turn::Record(turn.filter_map(request).collect())
}

fn replace(
    situation: &Situation<'_>,
    rollout: &Rollout,
    growth: &Growth,
    removed: &[Removal],
) -> Turn {
    let group = situation.group;
    // Healing replaces an old server that has failed, so a successor would be one too many.
    let is_healing = !group.fleet.brake.holds_removals(&group.servers);
    let pending = rollout.pending.iter().filter_map(|old| group.member(old));
    let (left_to_healing, mut batch): (Vec<&Member>, Vec<&Member>) =
        pending.partition(|old| is_healing && old.has_failed());
    batch.truncate(rollout.pace() as usize);
    if batch.is_empty() && left_to_healing.is_empty() {
        if group
            .members()
            .iter()
            .any(|member| is_being_replaced(situation, member))
        {
            return Turn::Wait;
        }
        return end_once_watched(situation, rollout);
    }
    if let Some(old) = batch
        .iter()
        .chain(&left_to_healing)
        .find(|old| !ownership::may_remove(group.setup(), old))
    {
        return end(Some(Reason::NotRemovable(old.name.clone())));
    }
    if !situation.only_the_brake_can_stop_removals() || !removed.is_empty() {
        return Turn::Wait;
    }
    let serving = serving_successors(situation);
    if serving > 0 {
        return relieve(situation, &batch, serving, RemoveCause::Renewed);
    }
    let asked = count(batch.iter().skip(rollout.successors.len()));
    ask_for_successors(situation, rollout, asked, growth, removed)
}

/// Growth goes first. Successors are asked for in a minute that adds and removes nothing else.
fn ask_for_successors(
    situation: &Situation<'_>,
    rollout: &Rollout,
    asked: u32,
    growth: &Growth,
    removed: &[Removal],
) -> Turn {
    let is_quiet = growth.granted == 0 && removed.is_empty();
    if asked == 0 || !is_quiet || !situation.only_the_brake_can_stop_removals() {
        return Turn::Wait;
    }
    let grant = caps::grant(
        &situation.limits(),
        &Ask::for_successors(asked, rollout.pace()),
        removed,
    );
    Turn::AskForSuccessors { asked, grant }
}

/// An exchange's next turn. Its successors are already requested, and it yields to everything else.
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
    // Remove only what the load can spare: it may now need both the successor and the old server.
    let spare = situation
        .size
        .saturating_sub(growth.needed.min(situation.max));
    if dear.is_empty() || spare == 0 {
        return Turn::Close(Box::new(Event::ExchangeDropped));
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

fn is_being_replaced(situation: &Situation<'_>, member: &Member) -> bool {
    member.is_leaving_for(RemoveCause::Renewed)
        && !removal::is_stuck(&situation.group.servers, member, situation.minute)
}
