//! The `auto` policy's proposal: the size that its forecast needs, and the servers that can go now.

use std::ops::RangeInclusive;

use tidemark_events::{Decision, Forecast, Metric, Rule, RuleTest, Stop, Verdict};

use super::Moment;
use super::shrink::{candidates, removal_order};
use crate::Member;
use crate::paid_hour::paid_until;
use crate::window::{Direction, OLDEST_END_MINUTES, Window, expected_until};

/// What may be left of a paid hour after the drain: time enough to shut down and delete, and two
/// decisions wide, so that one missing reading does not cost an hour.
const SECONDS_TO_SPARE: RangeInclusive<i64> = 91..=210;

pub(super) fn forecast(moment: Moment<'_>) -> Option<Forecast> {
    let Moment {
        group,
        context,
        minute,
        ..
    } = moment;
    group.settings().auto?;
    let until = expected_until(group, &context.project, &Metric::Cpu, minute);
    group
        .forecast(until, minute, context.project.interval_minutes)
        .filter(|_| minute <= until + OLDEST_END_MINUTES)
}

/// `auto` has rules only to say which metrics it reads. Those with too few figures are recorded.
pub(super) fn unmeasured(
    moment: Moment<'_>,
    direction: Direction,
    has_forecast: bool,
) -> Vec<RuleTest> {
    let Moment {
        group,
        context,
        minute,
        ..
    } = moment;
    let test = |rule: &Rule| {
        let window = Window::of(group, &context.project, rule, direction, minute);
        let test = || RuleTest {
            verdict: Verdict::Unmeasured,
            needs: None,
            ..window.test(group, rule, direction)
        };
        (!window.measured || !has_forecast).then(test)
    };
    group.scale_out_rules().filter_map(test).collect()
}

/// A surplus server is paid for, so it serves on until its hour is nearly over.
pub(super) fn release<'a>(
    moment: Moment<'a>,
    decision: &Decision,
) -> Result<Vec<&'a Member>, Stop> {
    let (group, now) = (moment.group, moment.now());
    let needs = decision.forecast.as_ref().ok_or(Stop::Unmeasured)?.needs;
    if decision.counted <= needs {
        return Err(Stop::Needed);
    }
    let drained = now + group.settings().drain_window;
    let is_due = |member: &&Member| {
        member.info.as_ref().is_some_and(|it| {
            SECONDS_TO_SPARE.contains(&(paid_until(it.created, drained).0 - drained.0))
        })
    };
    let mut due: Vec<&Member> = candidates(moment).filter(is_due).collect();
    if due.is_empty() {
        return Err(Stop::PaidHour);
    }
    due.sort_by_key(|member| removal_order(group, member, now));
    due.truncate(decision.counted.saturating_sub(needs.max(decision.floor)) as usize);
    Ok(due)
}
