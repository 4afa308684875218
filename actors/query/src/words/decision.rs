//! What a decision did, and the tests that it rests on.

use tidemark_events::{
    Cap, Decision, HeadroomTest, Mode, RemoveCause, RuleTest, Skip, Stop, Verdict,
};

use super::removal::{cause, waited_for};
use super::stops::{stop, stops};
use super::{counted, figure, list};
use crate::need::Need;

/// How many servers a decision adds. Observing never uses a slot of the rate cap, so there it is
/// all that the group would add at that pace.
pub fn added(decision: &Decision) -> u32 {
    let paced = decision.caps.iter().find(|it| {
        it.cap == Cap::RateCap && decision.mode == Mode::Observe && decision.granted > 0
    });
    decision.granted + paced.map_or(0, |it| it.withheld)
}

/// The decision as [`added`] tells it: in observe mode, the rate cap withholds nothing.
pub(crate) fn without_observed_pace(decision: &Decision) -> Decision {
    let mut told = decision.clone();
    told.granted = added(decision);
    if told.granted > decision.granted {
        told.caps.retain(|it| it.cap != Cap::RateCap);
        let is_capped = told.caps.iter().any(|it| it.withheld > 0);
        told.out_stopped_by
            .retain(|it| *it != Stop::Capped || is_capped);
    }
    told
}

/// What a decision does, in a few words.
pub fn action(decision: &Decision) -> String {
    let (adds, removes) = if decision.mode == Mode::Observe {
        ("would add", "would remove")
    } else {
        ("add", "remove")
    };
    let added =
        (decision.granted > 0).then(|| format!("{adds} {}", counted(added(decision), "server")));
    let removed = list(
        decision.removed.iter().map(|removal| &removal.server),
        "and",
    );
    let parts: Vec<String> = added
        .into_iter()
        .chain((!removed.is_empty()).then(|| format!("{removes} {removed}")))
        .collect();
    if parts.is_empty() {
        "no change".into()
    } else {
        parts.join(" and ")
    }
}

/// Why the group has its size, without the figures of the rules that did not hold.
pub fn decision_in_brief(it: &Decision) -> String {
    if it.acts() {
        return decision(it);
    }
    if it.asked > 0 {
        return format!("it needs {}, and can add none now", it.needed);
    }
    if it.out_stopped_by.contains(&Stop::Unmeasured) {
        return "the load is not yet measured for every rule".into();
    }
    if it.in_stopped_by.contains(&Stop::Floor) {
        return format!("the load needs no more, and the floor is {}", it.floor);
    }
    let is_by_the_load = it.in_stopped_by.contains(&Stop::RuleDoesNotHold);
    match stops(it, false).first().filter(|_| !is_by_the_load) {
        Some(stop) => format!("the load needs no more, and none is removed, since {stop}"),
        None => "the load has not stayed high enough to add a server, or low enough to remove one"
            .into(),
    }
}

/// A decision on one line: what it does, and the numbers that settled it.
pub fn decision(decision: &Decision) -> String {
    let Decision { size, counted, .. } = decision;
    let holding = |tests: &[RuleTest], out| {
        let tests = tests
            .iter()
            .filter(|test| test.verdict == Verdict::Holds)
            .map(|test| held(test, out));
        list(tests, "and")
    };
    let forecast = decision.forecast.as_ref();
    let why = if decision.granted > 0 {
        let for_load = decision.needed.saturating_sub(decision.left_out);
        let by_wake = decision
            .wake
            .as_ref()
            .filter(|it| it.needs == decision.needed)
            .map(super::workers::woken);
        let by_forecast = forecast
            .filter(|it| it.needs == for_load && by_wake.is_none())
            .map(super::forecast::in_brief);
        let by_queue = decision
            .queue
            .as_ref()
            .filter(|it| it.needs == Some(for_load))
            .and_then(super::queue::total);
        let by_rules = decision
            .scale_out
            .iter()
            .any(|test| test.needs == Some(for_load));
        let has_finished = decision
            .removed
            .iter()
            .any(|it| it.cause == RemoveCause::Finished);
        let cause = match () {
            () if by_wake.is_some() => by_wake.unwrap_or_default(),
            () if by_rules => holding(&decision.scale_out, true),
            () if decision.floor >= decision.needed => format!("the floor is {}", decision.floor),

            () if has_finished => "a replacement is due".to_owned(),
            () => "a server is being replaced".to_owned(),
        };
        let finished = if has_finished {
            "a server has finished and switched itself off; "
        } else {
            ""
        };
        format!(
            "{finished}{}, so it needs {}{}",
            by_forecast.or(by_queue).unwrap_or(cause),
            decision.needed,
            with_the_unhealthy(decision)
        )
    } else if let Some(removal) = decision.removed.last() {
        if removal.cause == RemoveCause::ScaleIn {
            let by_forecast = forecast.map(|it| {
                let besides = match decision.needed {
                    needed if needed == it.needs => String::new(),
                    0 => ", but no work waits".into(),
                    needed if needed == decision.floor => format!(", and the floor is {needed}"),
                    _ => ", and work still waits".into(),
                };
                format!(
                    "{}{besides}, so it needs {}",
                    super::forecast::in_brief(it),
                    decision.needed
                )
            });
            let by_queue = decision.queue.as_ref().and_then(super::queue::highest);
            by_forecast
                .or(by_queue)
                .unwrap_or_else(|| holding(&decision.scale_in, false))
        } else {
            format!("{}{}", cause(removal.cause), waited_for(removal))
        }
    } else {
        let first = |all: &[Stop], out| {
            all.first()
                .map(|it| stop(*it, out, decision))
                .unwrap_or_default()
        };
        format!(
            "not adding: {}; not removing: {}",
            first(&decision.out_stopped_by, true),
            first(&decision.in_stopped_by, false)
        )
    };
    format!(
        "{} (size {size}, {counted} counted): {why}",
        action(decision)
    )
}

fn held(test: &RuleTest, out: bool) -> String {
    let side = if out { "above" } else { "below" };
    let mean = test
        .mean
        .map(|mean| format!(" (mean {})", figure(&test.metric, mean)))
        .unwrap_or_default();
    format!(
        "{} stayed {side} {} for {}{mean}",
        test.metric,
        figure(&test.metric, test.threshold),
        counted(test.minutes, "minute")
    )
}

pub(crate) fn rule_test(test: &RuleTest, out: bool, need: Need) -> String {
    let (side, closest) = if out {
        ("above", "lowest")
    } else {
        ("below", "highest")
    };
    let shown = |amount| figure(&test.metric, amount);
    let figures = test
        .closest
        .zip(test.mean)
        .map(|(it, mean)| format!("{closest} {}, mean {}", shown(it), shown(mean)));
    let missing =
        (test.missing > 0).then(|| format!("{} missing", counted(test.missing, "minute")));
    let needs = test
        .needs
        .map(|servers| format!("{} {}", need.verb_for(servers), counted(servers, "server")));
    let details: Vec<String> = figures.into_iter().chain(missing).chain(needs).collect();
    let verdict = match test.verdict {
        Verdict::Holds => "holds",
        Verdict::DoesNotHold => "does not hold",
        Verdict::Unmeasured => "not measured",
    };
    let window = counted(test.minutes, "minute");
    format!(
        "{} {side} {} for {window}: {verdict} ({})",
        test.metric,
        shown(test.threshold),
        details.join(", ")
    )
}

pub fn headroom_test(test: &HeadroomTest) -> String {
    let limit = figure(&test.metric, test.limit);
    if test.is_last {
        let outcome = match (
            test.verdict,
            test.after_removal.map(|it| figure(&test.metric, it)),
        ) {
            (Verdict::Holds, _) => format!("stayed at or under {limit}"),
            (Verdict::DoesNotHold, Some(highest)) => {
                format!("reached {highest}, above wake_above ({limit})")
            }
            _ => "is not known for every minute".into(),
        };
        return format!("for the last server to go: {} {outcome}", test.metric);
    }
    let outcome = match (
        test.verdict,
        test.after_removal.map(|after| figure(&test.metric, after)),
    ) {
        (Verdict::Unmeasured, _) => "not measured".to_owned(),
        (_, None) => "no server would be left".to_owned(),
        (Verdict::Holds, Some(after)) => {
            format!("would have peaked at {after}, under the limit of {limit}")
        }
        (Verdict::DoesNotHold, Some(after)) => {
            format!("would have peaked at {after}, not under the limit of {limit}")
        }
    };
    let fewer = match test.fewer {
        1 => "one server".into(),
        several => counted(several, "server"),
    };
    format!("{} with {fewer} fewer: {outcome}", test.metric)
}

pub(super) fn with_the_unhealthy(decision: &Decision) -> String {
    match decision.left_out {
        0 => String::new(),
        unhealthy => format!(" with the {unhealthy} unhealthy that the brake keeps"),
    }
}

pub fn skip(cause: Skip) -> &'static str {
    match cause {
        Skip::NoRecentInventory => {
            "the server list and health have not been read in the last 3 minutes"
        }
        Skip::Late => "the daemon was stalled until the minute had passed",
        Skip::RateLimited => {
            "Hetzner's rate limit was hit, and the project is paused until it refills"
        }
    }
}
