//! The tests of a decision that are not rules, whether they passed or not.

use tidemark_engine::Group;
use tidemark_events::{Decision, Metric, Minute, Span, Stop};

use super::caps::cap_after;
use super::{counted, figure, headroom_test, list};
use crate::need::Need;

/// How unlike servers, and leaving ones, shaped the newest figures.
pub fn shares(group: &Group, decision: &Decision) -> Vec<String> {
    let history = &group.load.history;
    let Some(minute) = history
        .newest_figure(&Metric::Cpu)
        .filter(|_| group.setup().reads(&Metric::Cpu))
    else {
        return leaving_share(group, decision.minute).into_iter().collect();
    };
    let sizes = history.cpu_by_size(minute);
    let each = sizes.iter().map(|it| {
        let mean = figure(&Metric::Cpu, it.mean.amount());
        format!(
            "{mean} on {} of {}",
            counted(it.servers, "server"),
            counted(it.cores, "vCPU")
        )
    });
    let used = history.figure(&Metric::Cpu, minute);
    let by_size = sizes.first().zip(used).map(|(smallest, used)| {
        let is_well_under = used.value.0 * 10 < smallest.mean.0 * 9;
        let verdict = match is_well_under {
            true => "one of your own servers seems to have other work, which the rules leave out",
            false => "the rules go by the smallest servers, or by the mean if that is higher",
        };
        format!(
            "at {}, cpu was {}; {verdict}",
            minute.clock(),
            list(each, "and")
        )
    });
    by_size
        .into_iter()
        .chain(leaving_share(group, minute))
        .collect()
}

fn leaving_share(group: &Group, minute: Minute) -> Option<String> {
    let leaving = &group.load.history.counted(minute)?.leaving;
    (!leaving.is_empty()).then(|| {
        format!(
            "the figures include the load of {}, spread over those that stay",
            counted(leaving.len(), "leaving server")
        )
    })
}

pub(crate) fn growth_guards(decision: &Decision, need: Need) -> Vec<String> {
    let Decision {
        size,
        floor,
        asked,
        granted,
        ..
    } = decision;
    let needs = need
        .servers
        .map(|it| format!("needs {it}, "))
        .unwrap_or_default();
    let ask = format!("size {size}, floor {floor}: {needs}asks for {asked}, is granted {granted}");
    let left_out = (decision.left_out > 0).then(|| {
        let servers = counted(decision.left_out, "unhealthy server");
        format!("under the brake, the need is compared with the size minus {servers}")
    });
    let total = decision.queue.as_ref().and_then(super::queue::total);
    total
        .into_iter()
        .chain([ask])
        .chain(left_out)
        .chain(
            decision
                .caps
                .iter()
                .map(|test| cap_after(test, decision.granted)),
        )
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
    if let Some(queue) = &decision.queue {
        return super::queue::highest(queue).into_iter().collect();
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
