//! Why a decision added or removed no server.

use std::collections::BTreeSet;

use tidemark_events::{Decision, Metric, RemoveCause, Stop, Verdict};

use super::caps::cap_after;
use super::decision::{headroom_test, with_the_unhealthy};
use super::{figure, list};

pub fn stops(decision: &Decision, out: bool) -> Vec<String> {
    let stops = if out {
        &decision.out_stopped_by
    } else {
        &decision.in_stopped_by
    };
    let mut texts: Vec<String> = stops.iter().map(|it| stop(*it, out, decision)).collect();
    texts.dedup();
    texts
}

/// The metrics whose missing minutes stopped one direction.
pub(crate) fn unmeasured(decision: &Decision, out: bool) -> BTreeSet<&Metric> {
    let rules = if out {
        &decision.scale_out
    } else {
        &decision.scale_in
    };
    let headroom = decision
        .headroom
        .iter()
        .filter(|_| !out)
        .map(|it| (&it.metric, it.verdict));
    let tests = rules
        .iter()
        .map(|it| (&it.metric, it.verdict))
        .chain(headroom);
    tests
        .filter(|(_, verdict)| *verdict == Verdict::Unmeasured)
        .map(|(metric, _)| metric)
        .collect()
}

pub(super) fn stop(stop: Stop, out: bool, decision: &Decision) -> String {
    let tests = if out {
        &decision.scale_out
    } else {
        &decision.scale_in
    };
    match stop {
        _ if !out && decision.size == 0 && decision.floor == 0 => "there is no server".into(),
        Stop::NoRule => "there is no scale-in rule".into(),
        Stop::Unmeasured => format!("too many minutes of {} are missing", list(unmeasured(decision, out), "and")),
        Stop::RuleDoesNotHold => {
            let (side, extreme) = if out { ("above", "lowest") } else { ("below", "highest") };
            let each = tests.iter().filter(|test| test.verdict == Verdict::DoesNotHold).map(|test| {
                let closest = test.closest.map(|it| figure(&test.metric, it)).unwrap_or_default();
                format!("{} did not stay {side} {} ({extreme} {closest})", test.metric, figure(&test.metric, test.threshold))
            });
            list(each, "and")
        }
        Stop::EnoughAlready if decision.left_out > 0 => format!("it has {} that serve or are about to, which is enough for the load", decision.size.saturating_sub(decision.left_out)),
        Stop::EnoughAlready => format!("it needs {} and has {} already", decision.needed, decision.size),
        Stop::Capped => {
            let caps = decision.caps.iter().filter(|test| test.withheld > 0).map(|test| cap_after(test, decision.granted));
            let unhealthy = with_the_unhealthy(decision);
            format!("it needs {}{unhealthy}, but {}", decision.needed, list(caps, "and"))
        }
        Stop::Paused => "the group is paused".into(),
        Stop::Strangers => "servers that this log did not create carry the group's label".into(),
        Stop::Retiring => "the group is being retired".into(),
        Stop::Growing => "the group needs to grow".into(),
        Stop::Cooldown if !decision.removed.is_empty() => "a server leaves in this minute already".into(),
        Stop::Cooldown => format!("the cooldown since the change at {} has not passed", decision.last_change.clock()),
        Stop::NoNewFigure => format!("no figure is newer than the change at {}", decision.last_change.clock()),
        Stop::Settling => "a server is on its way or warming".into(),
        Stop::Floor => format!("{} counted, and the group keeps at least {}", decision.counted, decision.floor),
        Stop::NoHeadroom => list(decision.headroom.iter().filter(|it| it.verdict == Verdict::DoesNotHold).map(headroom_test), "and"),
        Stop::NoCandidate => "Tidemark removes only servers that it created, and none of those can go now".into(),
        Stop::Brake => "most servers are unhealthy at once, so the brake is on".into(),
        Stop::ReliefFailed => "a server that was added under the brake has failed too, so no more are added until the image changes".into(),
        Stop::MonthlyPrice => "the servers whose paid hour is ending are the oldest, and stay for the monthly price".into(),
        Stop::Needed => match decision.queue.as_ref().and_then(super::queue::highest) {
            Some(peak) => peak,
            None => "the forecast needs every counted server".into(),
        },
        Stop::PaidHour => "surplus servers serve on until their paid hour is nearly over".into(),
        Stop::AnotherController => "another controller seems to undo the group's work".into(),
        Stop::RouteFailing => "the route hook fails".into(),
        Stop::Frozen => "the group is frozen".into(),
        Stop::Asleep => "the group is empty, and nothing has woken it".into(),
        Stop::Busy => "every removable server is busy, or may be busy".into(),
        Stop::Renewing if decision.removed.iter().any(|it| it.cause == RemoveCause::Exchanged) => "an exchange is under way".into(),
        Stop::Renewing => "a rollout is under way".into(),
        Stop::Shrinking => "an order is shrinking the group".into(),
    }
}
