//! Each rule's mean, worked out again from the cloud's readings and the servers that counted.

use chrono::TimeDelta;
use tidemark_events::{Event, Metric, Minute, Rule, RuleTest};

use super::readings::{LONGEST_DELAY_MINUTES, source};
use super::roster::Decided;
use super::{Case, Verdict, load, require};

const ROUNDING: f64 = 0.02;

pub(super) fn check(case: &Case<'_>) -> Verdict {
    for decided in &case.roster.decisions {
        let (decision, settings) = (decided.decision, decided.settings);
        for (tests, rules) in [
            (&decision.scale_out, &settings.scale_out),
            (&decision.scale_in, &settings.scale_in),
        ] {
            for test in tests.iter().filter(|test| test.missing == 0) {
                if let Some(rule) = rules.iter().find(|rule| rule.metric == test.metric) {
                    check_mean(case, decided, rule, test)?;
                }
            }
        }
    }
    Ok(())
}

fn check_mean(case: &Case<'_>, decided: &Decided<'_>, rule: &Rule, test: &RuleTest) -> Verdict {
    let figure = |minute| figure(case, decided, &rule.metric, Minute(minute));
    let as_the_rule_sees_it = |minute| {
        if rule.smoothed {
            return Some(figure(minute)?.midpoint(figure(minute - 1)?));
        }
        figure(minute)
    };
    let window = test.until.0 + 1 - i64::from(rule.minutes)..=test.until.0;
    let Some(sum) = window.map(as_the_rule_sees_it).sum::<Option<f64>>() else {
        return Ok(());
    };
    let (truth, claimed) = (sum / f64::from(rule.minutes), test.mean);
    let is_true = claimed.is_some_and(|it| (it.to_f64() - truth).abs() < ROUNDING);
    require(
        is_true || was_recounted(case, decided, rule),
        decided.at,
        "figure",
        || format!("the mean of {} is {truth}, not {claimed:?}", rule.metric),
    )
}

/// The brake counts a minute's servers a second time.
fn was_recounted(case: &Case<'_>, decided: &Decided<'_>, rule: &Rule) -> bool {
    let since =
        decided.at - TimeDelta::minutes(i64::from(rule.minutes) + 9 + LONGEST_DELAY_MINUTES);
    let is_brake = |event: &Event| {
        matches!(event, Event::BrakeEngaged { .. } | Event::BrakeLifted).then_some(())
    };
    let brake = case.claims.last(decided.at, is_brake);
    brake.is_some_and(|(at, ())| at >= since)
}

/// `None` unless it is certain who counted in the minute, and each of them was read.
fn figure(case: &Case<'_>, decided: &Decided<'_>, metric: &Metric, minute: Minute) -> Option<f64> {
    let reads = case.roster.reads_before(decided);
    let read = reads.iter().rfind(|read| read.minute <= minute)?;
    let counted = &read.counted.surely;
    if read.minute != minute || counted.is_empty() || *counted != read.counted.possibly {
        return None;
    }
    let bearing = &read.bearing.surely;
    let moves = *metric == Metric::Cpu || is_per_server_query(decided, metric);
    if moves && *bearing != read.bearing.possibly {
        return None;
    }
    // A reading that arrives after its server has left the group is not taken in.
    let has_left = |event: &Event| matches!(event, Event::ServerLeft { server } | Event::ServerDeleted { server, .. } if server.id.is_some_and(|id| counted.contains(&id.0) || bearing.contains(&id.0)));
    if case.claims.between(read.at, decided.at).any(has_left) {
        return None;
    }
    let reading = |server: u64| {
        let source = source(metric, case.place, server)?;
        case.readings.get(&source, minute, decided)
    };
    let cpu = |id: u64| {
        let cores = case.server(id)?.cores;
        Some((reading(id)? / f64::from(cores)).min(100.0))
    };
    let load: Option<f64> = match metric {
        Metric::Cpu => load::of_cpu(case, read.at, [counted, bearing], cpu),
        Metric::Memory => counted.iter().map(|id| reading(*id)).sum(),
        _ if moves => Some(reading(0)? * (counted.len() + bearing.len()) as f64),
        _ => reading(0),
    };
    Some(load? / counted.len() as f64)
}

fn is_per_server_query(decided: &Decided<'_>, metric: &Metric) -> bool {
    matches!(metric, Metric::Query(_)) && !decided.settings.is_total(metric)
}
