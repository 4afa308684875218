//! Whether a serving server may go, and which.

use tidemark_events::{HeadroomTest, Removal, RemoveCause, Stop, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use super::{policy, release};
use crate::count::count;
use crate::fleet::removal;
use crate::server::{Exit, Member, Phase};

pub(super) struct Input<'a> {
    pub proposal: &'a Proposal,
    /// The servers that this decision adds, and those that earlier phases remove.
    pub granted: u32,
    pub removed: &'a [Removal],
}

pub(super) struct Shrinking {
    pub removals: Vec<Removal>,
    pub stopped_by: Vec<Stop>,
    /// The headroom tests for removing several servers together. `None` for a single server.
    pub headroom: Option<Vec<HeadroomTest>>,
}

pub(super) fn plan(situation: &Situation<'_>, input: Input<'_>) -> Shrinking {
    let (group, settings) = (situation.group, situation.group.settings());
    // Above a lowered `max`, servers are removed whatever the load.
    let is_above_max = situation.size > situation.max + group.fleet.successors();

    let mut stopped_by = Vec::from_iter(situation.standstill());
    stopped_by.extend(held_by(situation, &input));
    // A rollout does not stop scale-in above `max`, since the rollout needs room under `max`.
    let is_relieving = input
        .removed
        .iter()
        .any(|it| matches!(it.cause, RemoveCause::Renewed | RemoveCause::Exchanged));
    if is_relieving || (group.fleet.ordered_rollout().is_some() && !is_above_max) {
        stopped_by.push(Stop::Renewing);
    }
    if !is_above_max {
        stopped_by.extend(load_stops(situation, &input));
    }
    if situation.counted <= situation.floor.min(situation.max) {
        stopped_by.push(Stop::Floor);
    }
    if situation.removable().next().is_none() {
        stopped_by.push(Stop::NoCandidate);
    } else if !is_above_max && situation.candidates().next().is_none() {
        stopped_by.push(Stop::Busy);
    }
    let (mut going, mut headroom): (Vec<&Member>, _) = (Vec::new(), None);
    if !settings.goes_by_rules() && !is_above_max {
        match release::due(situation, input.proposal) {
            Ok(due) => going = due,
            Err(stop) if stopped_by.contains(&stop) => {}
            Err(stop) => stopped_by.push(stop),
        }
    } else if is_above_max {
        going.extend(
            removal::above_max(&group.servers, &group.fleet, situation.max, situation.now).first(),
        );
    } else if stopped_by.is_empty() {
        let step;
        (step, headroom) = largest_step(situation);
        going = removal::first_to_go(
            &group.servers,
            &group.fleet,
            situation.candidates(),
            step,
            situation.now,
            |_| (),
        );
    }
    if !stopped_by.is_empty() {
        going.clear();
    }
    let cause = match is_above_max {
        true => cause_above_max(situation),
        false => RemoveCause::ScaleIn,
    };
    Shrinking {
        removals: situation.removals(&going, cause),
        stopped_by,
        headroom,
    }
}

/// Removes the servers that work past their paid hour while the group has no room to take them
/// back. With a deep queue they would never be idle.
pub(super) fn overstaying(situation: &Situation<'_>) -> Vec<Removal> {
    if situation.size < situation.max || !situation.allows_removals() {
        return Vec::new();
    }
    let is_overdue = |member: &&Member| {
        matches!(member.exit(), Some(Exit::Working { overdue: true, .. }))
            && member.work().is_some_and(|it| it.reading.jobs.is_some())
    };
    let going: Vec<&Member> = situation.group.managed().filter(is_overdue).collect();
    situation.removals(&going, cause_above_max(situation))
}

fn cause_above_max(situation: &Situation<'_>) -> RemoveCause {
    match situation.is_off_hours() {
        true => RemoveCause::OffHours,
        false => RemoveCause::AboveMax,
    }
}

/// How many servers pass the tests together, up to `scale_in_step`. One has passed them already.
fn largest_step(situation: &Situation<'_>) -> (u32, Option<Vec<HeadroomTest>>) {
    let step = situation.group.settings().scale_in_step;
    let most = step
        .map_or(1, |step| step.of(situation.size))
        .min(situation.counted.saturating_sub(situation.floor))
        .min(count(situation.candidates()));
    for fewer in (2..=most).rev() {
        let tests = policy::headroom(situation, fewer);
        if tests.iter().all(|test| test.verdict == Verdict::Holds) {
            return (fewer, Some(tests));
        }
    }
    (1, None)
}

/// What stops every scale-in, whatever the load.
fn held_by(situation: &Situation<'_>, input: &Input<'_>) -> impl Iterator<Item = Stop> + use<> {
    let group = situation.group;
    let is_ordered = input
        .removed
        .iter()
        .any(|removal| removal.cause == RemoveCause::Ordered);
    those_that_apply([
        (Stop::Brake, group.fleet.brake.is_engaged()),
        (Stop::Frozen, group.fleet.is_frozen(situation.now)),
        (
            Stop::AnotherController,
            group.fleet.twin.is_suspected(situation.minute),
        ),
        (Stop::RouteFailing, group.servers.proxy.failure.is_some()),
        (Stop::Shrinking, is_ordered),
    ])
}

fn load_stops(situation: &Situation<'_>, input: &Input<'_>) -> impl Iterator<Item = Stop> + use<> {
    let (group, proposal) = (situation.group, input.proposal);
    let by_rules = group.settings().goes_by_rules();
    let rules = |verdict| proposal.scale_in.iter().any(|test| test.verdict == verdict);
    let headroom = |verdict| proposal.headroom.iter().any(|test| test.verdict == verdict);
    // A replacement that a cap withholds must not keep an idle group large.
    let is_growing = input.granted > 0
        || proposal
            .scale_out
            .iter()
            .any(|test| test.verdict == Verdict::Holds);
    let is_cooling_down = !input.removed.is_empty()
        || situation.minute < situation.last_change + group.settings().cooldown;
    let has_no_new_figure = proposal
        .newest_figure
        .is_some_and(|newest| newest <= situation.last_change);
    let is_settling = |member: &Member| {
        member.is_capacity()
            && matches!(
                group.servers.phase(member, situation.minute),
                Phase::OnItsWay | Phase::Warming
            )
    };
    those_that_apply([
        (Stop::NoRule, by_rules && proposal.scale_in.is_empty()),
        (
            Stop::Unmeasured,
            rules(Verdict::Unmeasured) || headroom(Verdict::Unmeasured),
        ),
        (Stop::RuleDoesNotHold, rules(Verdict::DoesNotHold)),
        (Stop::Growing, is_growing),
        (Stop::Cooldown, is_cooling_down),
        (Stop::NoNewFigure, has_no_new_figure),
        (
            Stop::Settling,
            by_rules && group.members().iter().any(is_settling),
        ),
        (Stop::NoHeadroom, headroom(Verdict::DoesNotHold)),
    ])
}

fn those_that_apply<const N: usize>(stops: [(Stop, bool); N]) -> impl Iterator<Item = Stop> {
    stops
        .into_iter()
        .filter_map(|(stop, applies)| applies.then_some(stop))
}
