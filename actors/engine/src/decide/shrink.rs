//! Whether a server may go, and which.

use tidemark_events::{
    Decision, HeadroomTest, Metric, Minute, RemoveCause, Rule, Stop, Time, Verdict,
};

use super::Moment;
use crate::history::Fine;
use crate::paid_hour::{SHUTDOWN_LEAD, paid_until};
use crate::window::{Direction, Window};
use crate::{Group, Member, Phase};

/// After a removal, the load must stay under this share of the threshold that would undo it.
const HEADROOM_PERCENT: u32 = 90;

pub(super) fn shrink(moment: Moment<'_>, decision: &mut Decision) {
    let (group, settings) = (moment.group, moment.group.settings());
    let newest_figures = test_rules(moment, decision);
    decision.headroom = headroom(moment, decision.counted);
    if settings.auto.is_some() {
        decision.scale_in =
            super::auto::unmeasured(moment, Direction::In, decision.forecast.is_some());
    }
    // Above a lowered `max`, only the guards apply.
    let sheds = decision.size > settings.max;
    let released =
        (settings.auto.is_some() && !sheds).then(|| super::auto::release(moment, decision));

    let mut stops: Vec<Stop> = moment.standstill().into_iter().collect();
    let mut stop_if =
        |condition: bool, stop| stops.extend((condition && !stops.contains(&stop)).then_some(stop));
    stop_if(group.memory.braked, Stop::Brake);
    stop_if(group.is_frozen(moment.now()), Stop::Frozen);
    stop_if(group.orders.renewal.is_some(), Stop::Renewing);
    stop_if(
        decision
            .removed
            .iter()
            .any(|it| it.cause == RemoveCause::Ordered),
        Stop::Shrinking,
    );
    if !sheds {
        let rules = |verdict| decision.scale_in.iter().any(|test| test.verdict == verdict);
        let headroom = |verdict| decision.headroom.iter().any(|test| test.verdict == verdict);
        let is_settling = |member| {
            matches!(
                group.phase(member, moment.minute),
                Phase::OnItsWay | Phase::Warming
            )
        };
        let (by_rules, is_healing) = (released.is_none(), !decision.removed.is_empty());
        stop_if(by_rules && decision.scale_in.is_empty(), Stop::NoRule);
        stop_if(
            rules(Verdict::Unmeasured) || headroom(Verdict::Unmeasured),
            Stop::Unmeasured,
        );
        stop_if(rules(Verdict::DoesNotHold), Stop::RuleDoesNotHold);
        // A replacement that a cap withholds must not keep an idle group large.
        stop_if(
            decision.granted > 0
                || decision
                    .scale_out
                    .iter()
                    .any(|test| test.verdict == Verdict::Holds),
            Stop::Growing,
        );
        stop_if(
            is_healing || moment.minute < decision.last_change + settings.cooldown,
            Stop::Cooldown,
        );
        stop_if(
            newest_figures.is_some_and(|newest| newest <= decision.last_change),
            Stop::NoNewFigure,
        );
        stop_if(
            by_rules && group.members.iter().any(is_settling),
            Stop::Settling,
        );
        stop_if(headroom(Verdict::DoesNotHold), Stop::NoHeadroom);
    }
    stop_if(
        decision.counted <= decision.floor.min(settings.max),
        Stop::Floor,
    );
    stop_if(candidates(moment).next().is_none(), Stop::NoCandidate);
    if let Some(Err(stop)) = released {
        stop_if(true, stop);
    }

    if stops.is_empty() {
        let first =
            || candidates(moment).min_by_key(|member| removal_order(group, member, moment.now()));
        let going = released
            .and_then(Result::ok)
            .unwrap_or_else(|| first().into_iter().collect());
        let cause = if sheds {
            RemoveCause::AboveMax
        } else {
            RemoveCause::ScaleIn
        };
        decision.removed.extend(
            going
                .into_iter()
                .map(|member| moment.removal(member, cause)),
        );
    }
    decision.in_stopped_by = stops;
}

/// Tests the scale-in rules. Returns the oldest of their windows' newest figures.
fn test_rules(moment: Moment<'_>, decision: &mut Decision) -> Option<Minute> {
    let group = moment.group;
    let newest_figures = group.scale_in_rules().filter_map(|rule| {
        let window = Window::of(
            group,
            &moment.context.project,
            rule,
            Direction::In,
            moment.minute,
        );
        decision
            .scale_in
            .push(window.test(group, rule, Direction::In));
        window.figures.map(|figures| figures.newest)
    });
    newest_figures.min()
}

/// For each scale-out rule: would the last minutes have stayed clear of it with one server fewer?
fn headroom(moment: Moment<'_>, counted: u32) -> Vec<HeadroomTest> {
    let group = moment.group;
    let Some(minutes) = group.scale_in_rules().map(|rule| rule.minutes).max() else {
        return Vec::new();
    };
    let test = |rule: &Rule| {
        let stretched = Rule {
            minutes,
            ..rule.clone()
        };
        let window = Window::of(
            group,
            &moment.context.project,
            &stretched,
            Direction::In,
            moment.minute,
        );
        // A removed server's memory does not move to the others.
        let after_removal = window.figures.and_then(|figures| match rule.metric {
            Metric::Memory => Some(figures.highest),
            _ => (counted > 1).then(|| figures.highest_load.divided(counted - 1)),
        });
        let limit = Fine(Fine::from(rule.threshold).0 * u128::from(HEADROOM_PERCENT) / 100);
        HeadroomTest {
            metric: rule.metric.clone(),
            after_removal: after_removal.map(Fine::amount),
            limit: limit.amount(),
            verdict: window.verdict(|_| after_removal.is_some_and(|after| after < limit)),
        }
    };
    group.scale_out_rules().map(test).collect()
}

pub(super) fn candidates(moment: Moment<'_>) -> impl Iterator<Item = &Member> {
    moment
        .group
        .serving(moment.minute)
        .filter(move |member| moment.group.may_remove(member))
}

/// Outdated servers first, then the one that can be drained and deleted soonest without waste.
pub(super) fn removal_order(group: &Group, member: &Member, now: Time) -> impl Ord + use<> {
    let earliest_end = now + group.settings().drain_window + SHUTDOWN_LEAD;
    let hour_ends = member
        .info
        .as_ref()
        .map(|info| paid_until(info.created, earliest_end));
    (!group.is_outdated(member), hour_ends, member.id())
}
