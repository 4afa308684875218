//! What an inventory read and a health verdict mean for the group as a whole. The verdicts are made
//! in `decide/health.rs`.

use tidemark_events::{Event, Minute, ServerRef, Time};

use super::counting::{count_servers, open_history};
use super::state::Group;
use crate::fleet::{early_exits, overload};
use crate::server::{Arrived, Pause, Trial};
use crate::size::zero;

pub(super) fn take_inventory(group: &mut Group, minute: Minute) {
    // Minutes in which nothing was read keep the servers that counted before them.
    if group.servers.read_in.is_some() {
        open_history(group, minute - 1);
    }
    let (earliest, at) = (group.decisions.decided_at.minute(), group.at);
    let is_frozen = group.fleet.is_frozen(at);
    for arrived in group.servers.take_read(minute, earliest, is_frozen, at) {
        note_arrival(group, arrived, minute);
    }
    end_passed_trials(group);
    group.fleet.brake.follow_health(&group.servers);
    follow_deadlines(group, minute);
    spare_the_overloaded(group, minute);
    match minute < group.load.history.end() {
        true => count_servers(group, minute),
        false => open_history(group, minute),
    }
    if zero::is_dormant(&group.servers, minute) {
        let settings = group.servers.settings();
        group.load.expect_no_figures_of_servers(settings, minute);
    }
}

pub(super) fn apply_verdict(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::BrakeEngaged { .. } => {
            group.fleet.brake.engage(at.minute());
            follow_the_brake(group, at)
        }
        Event::BrakeLifted => {
            group.fleet.brake.lift(at.minute());
            follow_the_brake(group, at)
        }
        Event::ServerExitedEarly { server } => note_early_exit(group, server, at),
        Event::ServerFailed { server } => fail(group, server, at),
        _ => {}
    }
}

fn note_arrival(group: &mut Group, arrived: Arrived, minute: Minute) {
    if arrived.had_failed {
        return group.fleet.note_replacement();
    }
    let member = &group.servers.members[arrived.index];
    if !group.servers.is_ephemeral(member) {
        group.fleet.placements.note_boot(member);
    }
    if let Some(minutes) = member.boot_minutes(minute) {
        group.load.forecaster.note_boot(minutes);
    }
}

/// An ephemeral server's boot counts as successful only once the server is seen to work.
fn end_passed_trials(group: &mut Group) {
    for index in 0..group.members().len() {
        let member = &group.servers.members[index];
        if early_exits::passes_its_trial(&group.servers, member, group.at) {
            group.fleet.placements.note_boot(member);
            group.servers.members[index].end_trial(Trial::Passed);
        }
    }
}

fn note_early_exit(group: &mut Group, server: &ServerRef, at: Time) {
    if let Some(member) = group.servers.member_mut(server) {
        group.fleet.placements.note_early_exit(member, at);
        member.end_trial(Trial::ExitedEarly);
    }
}

/// Stops deadlines under the brake, in a freeze, and while the `route` hook fails. Afterwards the
/// deadlines and the cooldown restart.
fn follow_deadlines(group: &mut Group, minute: Minute) {
    let is_frozen = group.fleet.is_frozen(group.at);
    let are_stopped =
        group.fleet.brake.is_engaged() || is_frozen || group.servers.proxy.failure.is_some();
    let were_stopped = std::mem::replace(&mut group.fleet.brake.has_stopped_deadlines, are_stopped);
    if were_stopped && !are_stopped {
        group.decisions.last_change = minute;
    }
    if were_stopped || are_stopped {
        let pause = if is_frozen {
            Pause::Freeze
        } else {
            Pause::Outage
        };
        for member in &mut group.servers.members {
            member.restart_deadline(pause);
        }
    }
}

fn spare_the_overloaded(group: &mut Group, minute: Minute) {
    for index in 0..group.members().len() {
        if overload::awaits_relief(&group.servers, &group.load, &group.members()[index], minute) {
            group.servers.members[index].restart_deadline(Pause::Outage);
        }
    }
}

fn follow_the_brake(group: &mut Group, at: Time) {
    follow_deadlines(group, at.minute());
    // Count again: under the brake, running servers stand in if no server serves.
    if let Some(minute) = group.servers.read_in {
        count_servers(group, minute);
        group.load.history.settle();
    }
}

fn fail(group: &mut Group, server: &ServerRef, at: Time) {
    let Some(member) = group.servers.member(server).filter(|it| it.is_capacity()) else {
        return;
    };
    group.fleet.note_failure(&group.servers, member);
    if let Some(member) = group.servers.member_mut(server) {
        member.fail(at);
    }
}
