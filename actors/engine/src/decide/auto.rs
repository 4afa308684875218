//! The `auto` policy: the size that its forecast needs, and the servers that can go now.

use std::ops::RangeInclusive;

use tidemark_events::{Forecast, RuleTest, Stop, Verdict};

use super::proposal::Proposal;
use super::situation::Situation;
use crate::fleet::monthly_price::{self, Oldest};
use crate::fleet::removal;
use crate::load::window::Direction;
use crate::server::paid_hour::paid_until;
use crate::server::{Member, busy};

/// What may be left of a paid hour after the drain: time enough to shut down and delete, and two
/// decisions wide, so that one missing reading does not cost an hour.
const SECONDS_TO_SPARE: RangeInclusive<i64> = 91..=210;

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

/// `auto` has rules only to say which metrics it reads. Those with too few figures are recorded.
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

/// A surplus server is paid for, so it serves on until its hour is nearly over.
pub(super) fn release<'a>(
    situation: &Situation<'a>,
    proposal: &Proposal,
) -> Result<Vec<&'a Member>, Stop> {
    let needs = proposal.needs().ok_or(Stop::Unmeasured)?;
    if situation.counted <= needs {
        return Err(Stop::Needed);
    }
    let drained = situation.now + busy::usual_drain(situation.group.setup());
    let is_due = |member: &&Member| match member.info() {
        Some(info) => SECONDS_TO_SPARE.contains(&(paid_until(info.created, drained).0 - drained.0)),
        None => false,
    };
    let mut due = situation.candidates().filter(is_due).peekable();
    if due.peek().is_none() {
        return Err(Stop::PaidHour);
    }
    let (group, oldest) = (
        situation.group,
        Oldest::of(&situation.group.servers, &situation.group.fleet.usage),
    );
    let is_worth_keeping = |member: &&Member| {
        let pays_off = oldest.seniority(member) > 0
            || monthly_price::is_free(group.setup(), member, situation.now);
        pays_off && needs > 0 && !group.is_outdated(member)
    };
    let mut due = due.filter(|member| !is_worth_keeping(member)).peekable();
    if due.peek().is_none() {
        return Err(Stop::MonthlyPrice);
    }
    let step = situation.group.settings().scale_in_step;
    let surplus = situation.counted.saturating_sub(needs.max(situation.floor));
    let most = step.map_or(surplus, |step| surplus.min(step.of(situation.size)));
    Ok(removal::first_to_go(
        &situation.group.servers,
        &situation.group.fleet,
        due,
        most,
        situation.now,
        |_| (),
    ))
}
