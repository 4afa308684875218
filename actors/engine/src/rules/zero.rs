//! A group that may have no server: what wakes it, and when its last one may go.

use tidemark_events::{HeadroomTest, Minute, Rule, Verdict, Wake};

use super::window::{Direction, Window, expected_until, is_too_old};
use crate::state::history::Fine;
use crate::{Group, Member, Phase, Project};

/// `auto` has no scale-in rule to take a window from.
pub const QUIET_MINUTES_UNDER_AUTO: u32 = 10;

pub fn can_be_empty(group: &Group) -> bool {
    group.settings().least_size() == 0
}

pub fn is_empty(group: &Group) -> bool {
    can_be_empty(group) && group.size() == 0
}

/// Whether it has no server that anyone could expect a figure from.
pub fn is_dormant(group: &Group, minute: Minute) -> bool {
    let is_due = |member: &Member| {
        matches!(
            group.phase(member, minute),
            Phase::Serving | Phase::Unhealthy
        )
    };
    can_be_empty(group) && !group.members.iter().any(is_due)
}

/// The scale-out rules that are measured with no server too.
pub fn totals(group: &Group) -> impl Iterator<Item = &Rule> {
    group
        .scale_out_rules()
        .filter(|rule| group.is_total(&rule.metric))
}

/// What each total that is known needs by its newest figure alone: nothing up to `wake_above`.
pub fn needs_now<'a>(
    group: &'a Group,
    project: &'a Project,
    now: Minute,
) -> impl Iterator<Item = Wake> + 'a {
    totals(group).filter_map(move |rule| {
        let due = expected_until(group, project, &rule.metric, now);
        if is_too_old(group, &rule.metric, due, now) {
            return None;
        }
        let total = group.history.figure(&rule.metric, due)?.load;
        let needs = match total > group.settings().wake_above.into() {
            true => total.0.div_ceil(Fine::from(rule.threshold).0.max(1)),
            false => 0,
        };
        Some(Wake {
            metric: rule.metric.clone(),
            total: total.amount(),
            needs: u32::try_from(needs).unwrap_or(u32::MAX),
        })
    })
}

/// Has each total stayed at or under `wake_above`? Any minute that is missing may have had work.
pub fn quiet(
    group: &Group,
    project: &Project,
    minutes: u32,
    fewer: u32,
    now: Minute,
) -> Vec<HeadroomTest> {
    let limit = group.settings().wake_above;
    let test = |rule: &Rule| {
        let rule = Rule {
            minutes,
            smoothed: false,
            ..rule.clone()
        };
        let window = Window::of(group, project, &rule, Direction::In, now);
        let verdict = match window.verdict(|figures| figures.highest_load <= limit.into()) {
            Verdict::Holds if window.missing > 0 => Verdict::Unmeasured,
            verdict => verdict,
        };
        HeadroomTest {
            metric: rule.metric,
            after_removal: window.figures.map(|it| it.highest_load.amount()),
            limit,
            verdict,
            fewer,
            is_last: true,
        }
    };
    totals(group).map(test).collect()
}
