//! The tests of a decision that are not rules, whether they passed or not.

use tidemark_events::{Decision, Span, Stop};

use super::{cap_test, headroom_test};

pub fn growth_guards(decision: &Decision) -> Vec<String> {
    let Decision {
        size,
        floor,
        needed,
        asked,
        granted,
        ..
    } = decision;
    let ask = format!(
        "size {size}, floor {floor}: needs {needed}, asks for {asked}, is granted {granted}"
    );
    [ask]
        .into_iter()
        .chain(decision.caps.iter().map(cap_test))
        .collect()
}

pub fn shrink_guards(decision: &Decision, cooldown: Span) -> Vec<String> {
    let verdict = |stop, passed, failed| {
        if decision.in_stopped_by.contains(&stop) {
            failed
        } else {
            passed
        }
    };
    let Decision {
        counted,
        floor,
        last_change,
        minute,
        ..
    } = decision;
    if decision.size == 0 && *floor == 0 {
        return vec!["the group has no server to remove".into()];
    }
    let since = if minute.0 - last_change.0 < 1440 {
        last_change.clock().to_string()
    } else {
        last_change.to_string()
    };
    let waited = if *minute >= *last_change + cooldown {
        "has passed"
    } else {
        "has not passed"
    };
    let fewer = match decision.headroom.first().map(|test| test.fewer) {
        Some(several @ 2..) => several.to_string(),
        _ => "one".into(),
    };
    let guards = [
        format!("the cooldown of {cooldown} since the change at {since} {waited}"),
        format!(
            "{fewer} fewer than the {counted} counted {} the floor of {floor}",
            verdict(Stop::Floor, "meets", "is under")
        ),
    ];
    decision
        .headroom
        .iter()
        .map(headroom_test)
        .chain(guards)
        .collect()
}
