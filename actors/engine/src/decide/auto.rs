//! The `auto` policy: the size that its forecast needs.

use tidemark_events::{Forecast, RuleTest, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use crate::load::window::Direction;

pub(super) fn propose(situation: &Situation<'_>) -> Proposal {
    let forecast = forecast(situation);
    let mut proposal = Proposal::default();
    if forecast.is_none() {
        proposal.scale_out = unmeasured(situation, Direction::Out, false);
    }
    proposal.scale_in = unmeasured(situation, Direction::In, forecast.is_some());
    Proposal {
        forecast,
        ..proposal
    }
}

fn forecast(situation: &Situation<'_>) -> Option<Forecast> {
    let (group, metrics, minute) = (situation.group, situation.metrics, situation.minute);
    let due = |metric| metrics.expected_until(metric, minute);
    let metric = group.settings().auto_metric()?;
    let until = due(metric);
    if metrics.is_too_old(metric, until, minute) {
        return None;
    }
    let (mut newest, mut blind_minutes) = (minute, u32::MAX);
    for rule in group.setup().scale_out_rules() {
        let source = rule.metric.source();
        if group.load.source(source).is_some_and(|it| it.is_revised) {
            newest = newest.min(due(&rule.metric));
        }
        blind_minutes = blind_minutes.min(metrics.usual_age_minutes(source));
    }
    let (forecaster, history) = (&group.load.forecaster, &group.load.history);
    forecaster.forecast(
        group.setup(),
        history,
        until.min(newest),
        newest,
        blind_minutes,
    )
}

/// The rules whose metrics have too few figures. Under `auto`, rules only name the metrics to read.
fn unmeasured(
    situation: &Situation<'_>,
    direction: Direction,
    has_forecast: bool,
) -> Vec<RuleTest> {
    let mut tests = Vec::new();
    for rule in situation.group.setup().scale_out_rules() {
        let window = situation.window(rule, direction);
        if !window.measured || !has_forecast {
            let test = window.test(situation.metrics, rule, direction);
            tests.push(RuleTest {
                verdict: Verdict::Unmeasured,
                needs: None,
                ..test
            });
        }
    }
    tests
}
