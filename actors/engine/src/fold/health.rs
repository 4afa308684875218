//! Counts how long each server has been unhealthy or on its way. What follows from that is judged
//! in `decide/health.rs`, and comes back here as events.

use tidemark_events::{AddCause, Event, Health, Minute, ServerRef, Time};

use super::placements::note_boot;
use super::readings::{count_servers, open_history};
use crate::rules::{labels, overload, zero};
use crate::{Group, Life, Member};

pub(super) fn take_inventory(group: &mut Group, minute: Minute) {
    group.cloud.inventory_error = None;
    let is_new_minute = group.cloud.read_in.is_some_and(|earlier| earlier < minute);
    // Minutes in which nothing was read keep the servers that counted before them.
    if group.cloud.read_in.is_some() {
        open_history(group, minute - 1);
    }
    for member in &mut group.members {
        let is_running = member.is_running();
        if let Some(managed) = &mut member.managed {
            managed.has_run |= is_running;
        }
    }
    for index in 0..group.members.len() {
        let next = next_life(group, &group.members[index], minute, is_new_minute);
        if matches!(next, Life::Healthy { .. }) {
            note_recovery(group, index, minute);
        }
        group.members[index].life = next;
    }
    count_minutes_off(group, is_new_minute);
    follow_deadlines(group, minute);
    spare_the_overloaded(group, minute);
    group.cloud.read_in = Some(minute);
    match minute < group.history.end() {
        true => count_servers(group, minute),
        false => open_history(group, minute),
    }
    if zero::is_dormant(group, minute) {
        expect_no_figures_of_servers(group, minute);
    }
}

fn expect_no_figures_of_servers(group: &mut Group, minute: Minute) {
    for (metric, since) in &mut group.memory.watched_since {
        if !group.config.settings.is_total(metric) {
            *since = minute;
        }
    }
}

/// Takes in a verdict on the group's health, and passes over any other event.
pub fn apply_verdict(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::BrakeEngaged { .. } => set_brake(group, Some(at.minute()), at),
        Event::BrakeLifted => set_brake(group, None, at),
        Event::ServerFailed { server } => fail(group, server, at),
        _ => {}
    }
}

fn next_life(group: &Group, member: &Member, minute: Minute, is_new_minute: bool) -> Life {
    let cannot_rejoin = labels::cannot_rejoin(group, member);
    let awaits_selector =
        member.is_on_its_way() && member.awaits_selector().is_some() && !cannot_rejoin;
    let is_timed = member.info.is_some() && !awaits_selector;
    let elapsed = u32::from(is_new_minute && is_timed);
    let health = match member.health {
        _ if member.is_withheld() => Health::Unknown,
        // Off the load balancer, its probe is all that tells of its health.
        Health::Unknown if member.waiting_for().is_some() => Health::Unhealthy,
        Health::Unknown if cannot_rejoin => Health::Unhealthy,
        health => health,
    };
    match (member.life, health) {
        (Life::Leaving { .. }, _) => member.life,
        _ if member.is_drill() => Life::JUST_REQUESTED,
        _ if group.has_finished(member) => Life::Finished,
        (Life::Healthy { .. }, Health::Healthy) => member.life,
        // A read that was under way at a step of the clock is filed under a minute before it.
        (_, Health::Healthy) => Life::Healthy {
            since: minute.max(group.memory.decided_at.minute()),
        },
        (Life::Healthy { .. } | Life::Finished, _) => Life::Unhealthy { minutes: 0 },
        (Life::Unhealthy { minutes }, Health::Unhealthy) => Life::Unhealthy {
            minutes: minutes + elapsed,
        },
        (Life::OnItsWay { minutes }, _) => Life::OnItsWay {
            minutes: minutes + elapsed,
        },
        (Life::Unhealthy { .. } | Life::Failed, _) => member.life,
    }
}

/// The member is healthy now, and still has the life that it had before.
fn note_recovery(group: &mut Group, index: usize, minute: Minute) {
    let member = &group.members[index];
    if member.managed.is_none() {
        return;
    }
    match member.life {
        Life::OnItsWay { .. } => {
            note_boot(&mut group.placements, member);
            if let Some(minutes) = member.boot_minutes(minute) {
                group.forecaster.note_boot(minutes);
            }
        }
        Life::Failed => {
            group.memory.replacements_owed = group.memory.replacements_owed.saturating_sub(1)
        }
        _ => {}
    }
}

/// Deadlines stand still under the brake or a freeze. They and the cooldown then start afresh.
fn follow_deadlines(group: &mut Group, minute: Minute) {
    let are_stopped = group.is_braked() || group.is_frozen(group.at);
    let were_stopped = std::mem::replace(&mut group.memory.deadlines_stopped, are_stopped);
    if were_stopped && !are_stopped {
        group.memory.last_change = minute;
    }
    if !were_stopped && !are_stopped {
        return;
    }
    group.members.iter_mut().for_each(restart_deadline);
}

fn spare_the_overloaded(group: &mut Group, minute: Minute) {
    for index in 0..group.members.len() {
        if overload::awaits_relief(group, &group.members[index], minute) {
            restart_deadline(&mut group.members[index]);
        }
    }
}

fn restart_deadline(member: &mut Member) {
    match member.life {
        Life::OnItsWay { .. } => member.life = Life::JUST_REQUESTED,
        Life::Unhealthy { .. } => member.life = Life::Unhealthy { minutes: 0 },
        _ => {}
    }
}

/// The brake does not stop this count. A freeze does, since a deploy may switch servers off.
fn count_minutes_off(group: &mut Group, is_new_minute: bool) {
    let is_frozen = group.is_frozen(group.at);
    for member in &mut group.members {
        member.minutes_off = match member.is_off() && !is_frozen {
            true => member.minutes_off + u32::from(is_new_minute),
            false => 0,
        };
    }
}

fn set_brake(group: &mut Group, since: Option<Minute>, at: Time) {
    group.episodes.brake_since = since;
    follow_deadlines(group, at.minute());
    // Under the brake, running servers stand in where none serves.
    if let Some(minute) = group.cloud.read_in {
        count_servers(group, minute);
        group.history.settle();
    }
}

fn fail(group: &mut Group, server: &ServerRef, at: Time) {
    // Under the brake the floor has already asked for a stand-in for a server that is off.
    let has_stand_in = group.is_braked() && group.members.iter().any(is_arriving_for_the_floor);
    let is_owed = !has_stand_in && !group.is_successor(&server.name);
    let Some(member) = group.members.iter_mut().find(|member| member.is(server)) else {
        return;
    };
    if !member.is_capacity() {
        return;
    }
    member.life = Life::Failed;
    member.changed_at = at;
    if member.managed.is_some() && !member.maintenance && is_owed {
        group.memory.replacements_owed += 1;
    }
}

fn is_arriving_for_the_floor(member: &Member) -> bool {
    member.is_on_its_way()
        && member
            .managed
            .as_ref()
            .is_some_and(|it| it.cause == AddCause::Floor)
}
