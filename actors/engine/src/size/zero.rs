//! A group that may have no server: what wakes it, and when its last server may go.

use tidemark_events::{HeadroomTest, Minute, Rule, Verdict, Wake};

use crate::load::Metrics;
use crate::load::figure::Fine;
use crate::load::window::{Direction, Window};
use crate::server::{Member, Phase, Servers, Setup};

/// `auto` has no scale-in rule to take a window from.
pub const QUIET_MINUTES_UNDER_AUTO: u32 = 10;

pub fn is_empty(servers: &Servers) -> bool {
    servers.setup.can_be_empty() && servers.size() == 0
}

/// Whether the group may be empty, and has no server that a figure is expected from.
pub fn is_dormant(servers: &Servers, minute: Minute) -> bool {
    let is_due = |member: &Member| {
        matches!(
            servers.phase(member, minute),
            Phase::Serving | Phase::Unhealthy
        )
    };
    servers.setup.can_be_empty() && !servers.members.iter().any(is_due)
}

/// The scale-out rules that are measured with no server too.
pub fn totals(setup: &Setup) -> impl Iterator<Item = &Rule> {
    setup
        .scale_out_rules()
        .filter(|rule| setup.settings().is_total(&rule.metric))
}

/// How many servers each known total needs, by its newest figure alone. Up to `wake_above`, none.
pub fn needs_now(metrics: Metrics<'_>, now: Minute) -> impl Iterator<Item = Wake> {
    totals(metrics.setup).filter_map(move |rule| {
        let due = metrics.expected_until(&rule.metric, now);
        if metrics.is_too_old(&rule.metric, due, now) {
            return None;
        }
        let total = metrics.load.history.figure(&rule.metric, due)?.load;
        let needs = match total > metrics.setup.settings().wake_above.into() {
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

/// Tests whether each total stayed at or under `wake_above`. A missing minute may have had work, so
/// it leaves the test unmeasured.
pub fn quiet(metrics: Metrics<'_>, minutes: u32, fewer: u32, now: Minute) -> Vec<HeadroomTest> {
    let limit = metrics.setup.settings().wake_above;
    let test = |rule: &Rule| {
        let rule = Rule {
            minutes,
            smoothed: false,
            ..rule.clone()
        };
        let window = Window::of(metrics, &rule, Direction::In, now);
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
    totals(metrics.setup).map(test).collect()
}
