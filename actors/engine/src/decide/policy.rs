//! What the policy proposes for the current load. The floor, the caps and the guards come later.

use tidemark_events::{HeadroomTest, Metric, Rule, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use super::{auto, queue};
use crate::load::figure::Fine;
use crate::load::window::Direction;
use crate::size::zero;

/// After a removal, the load must stay under this share of the threshold that would undo it.
const HEADROOM_PERCENT: u32 = 90;

pub(super) fn propose(situation: &Situation<'_>) -> Proposal {
    let group = situation.group;
    if let Some(policy) = &group.settings().queue {
        return queue::propose(situation, policy);
    }
    let mut proposal = match group.settings().auto {
        Some(_) => auto::propose(situation),
        None => by_rules(situation),
    };
    if zero::is_empty(&group.servers) {
        let totals = zero::needs_now(situation.metrics, situation.minute);
        proposal.wake = totals.max_by_key(|it| it.needs);
        proposal.overridden = Some(proposal.wake.as_ref().map_or(0, |it| it.needs));
    } else if group.setup().can_be_empty()
        && let Some(forecast) = &proposal.forecast
    {
        // The totals decide on the last server: a forecast may stay just above 0 with no work, or
        // reach 0 while work still waits.
        let tests = zero::quiet(
            situation.metrics,
            zero::QUIET_MINUTES_UNDER_AUTO,
            situation.counted,
            situation.minute,
        );
        let is_quiet = !tests.is_empty() && tests.iter().all(|it| it.verdict == Verdict::Holds);
        // If only a schedule wakes the group, the last server goes once the load fits on one.
        let has_only_a_schedule = tests.is_empty() && forecast.needs <= 1;
        proposal.overridden = Some(if is_quiet || has_only_a_schedule {
            0
        } else {
            forecast.needs.max(1)
        });
        proposal.headroom = tests.into_iter().filter(|_| is_quiet).collect();
    }
    proposal
}

fn by_rules(situation: &Situation<'_>) -> Proposal {
    let group = situation.group;
    let mut proposal = Proposal::default();
    for rule in group.setup().scale_out_rules() {
        let window = situation.window(rule, Direction::Out);
        proposal
            .scale_out
            .push(window.test(situation.metrics, rule, Direction::Out));
    }
    for rule in group.setup().scale_in_rules() {
        let window = situation.window(rule, Direction::In);
        proposal
            .scale_in
            .push(window.test(situation.metrics, rule, Direction::In));
        if let Some(figures) = window.figures {
            let oldest = proposal.newest_figure.get_or_insert(figures.newest);
            *oldest = figures.newest.min(*oldest);
        }
    }
    proposal.headroom = headroom(situation, 1);
    proposal
}

/// Tests each scale-out rule with `fewer` servers removed, over the longest scale-in window.
pub(super) fn headroom(situation: &Situation<'_>, fewer: u32) -> Vec<HeadroomTest> {
    let group = situation.group;
    let Some(minutes) = group
        .setup()
        .scale_in_rules()
        .map(|rule| rule.minutes)
        .max()
    else {
        return Vec::new();
    };
    if situation.counted == fewer && group.setup().can_be_empty() {
        return zero::quiet(situation.metrics, minutes, fewer, situation.minute);
    }
    let test = |rule| headroom_under(situation, rule, minutes, fewer);
    group.setup().scale_out_rules().map(test).collect()
}

/// Would the last `minutes` have stayed clear of this scale-out rule?
fn headroom_under(
    situation: &Situation<'_>,
    rule: &Rule,
    minutes: u32,
    fewer: u32,
) -> HeadroomTest {
    let window = situation.window(
        &Rule {
            minutes,
            ..rule.clone()
        },
        Direction::In,
    );
    let after_removal = match window.figures {
        // A removed server's memory does not move to the others.
        Some(figures) if rule.metric == Metric::Memory => Some(figures.highest),
        Some(figures) if situation.counted > fewer => {
            Some(figures.highest_load.divided(situation.counted - fewer))
        }
        _ => None,
    };
    let limit = Fine(Fine::from(rule.threshold).0 * u128::from(HEADROOM_PERCENT) / 100);
    HeadroomTest {
        fewer,
        is_last: false,
        metric: rule.metric.clone(),
        after_removal: after_removal.map(Fine::amount),
        limit: limit.amount(),
        verdict: window.verdict(|_| after_removal.is_some_and(|after| after < limit)),
    }
}
