//! How many servers the group asks for, and where the granted ones come from.

use std::cmp::Reverse;

use tidemark_events::{AddCause, Decision, Event, ServerName, ServerRef, Stop, Verdict};

use super::Moment;
use super::caps::{self, Ask};
use crate::group::count;
use crate::paid_hour::paid_until;
use crate::{Group, Life, Member};

pub(super) fn grow(
    moment: Moment<'_>,
    replacements: u32,
    is_shrinking: bool,
    decision: &mut Decision,
) -> Vec<Event> {
    let (group, size) = (moment.group, decision.size);
    let by_rules = decision
        .scale_out
        .iter()
        .filter_map(|test| test.needs)
        .max();
    let by_rules = decision
        .forecast
        .as_ref()
        .map(|forecast| forecast.needs)
        .or(by_rules);
    let for_floor = decision
        .floor
        .saturating_sub(size - stopped_under_brake(group));
    let unconditional = for_floor.max(replacements);
    decision.asked = by_rules
        .unwrap_or(0)
        .saturating_sub(size)
        .max(unconditional);
    decision.needed = if decision.asked > 0 {
        size + decision.asked
    } else {
        by_rules.unwrap_or(0).max(decision.floor)
    };

    let idle = (decision.asked == 0).then(|| why_nothing_is_asked(decision));
    decision.out_stopped_by = moment
        .standstill()
        .into_iter()
        .chain(is_shrinking.then_some(Stop::Shrinking))
        .chain(idle)
        .collect();
    if !decision.out_stopped_by.is_empty() {
        return Vec::new();
    }

    let returning = takeable(moment);
    let ask = Ask {
        servers: decision.asked,
        unconditional,
        takeable: count(returning.iter()),
        over_max: 0,
    };
    (decision.granted, decision.caps) = caps::grant(moment, &ask, decision);
    if decision.granted < decision.asked {
        decision.out_stopped_by.push(Stop::Capped);
    }

    let cause = |index| match index {
        _ if index < replacements => AddCause::Healing,
        _ if index < unconditional => AddCause::Floor,
        _ => AddCause::Load,
    };
    let (mut returning, mut names) = (returning.into_iter(), fresh_names(group));
    let addition = |index| match returning.next() {
        Some(member) => Some(Event::ServerTakenBack {
            server: member.server(),
            cause: cause(index),
        }),
        None => Some(Event::ServerRequested {
            server: ServerRef {
                name: names.next()?,
                id: None,
            },
            cause: cause(index),
        }),
    };
    (0..decision.granted).filter_map(addition).collect()
}

/// Under the brake nothing fails, so a server that is off would otherwise meet the floor for ever.
fn stopped_under_brake(group: &Group) -> u32 {
    let is_stopped = |it: &&Member| {
        matches!(it.life, Life::Unhealthy { .. }) && it.power() == Some(tidemark_events::Power::Off)
    };
    if group.memory.braked {
        count(group.members.iter().filter(is_stopped))
    } else {
        0
    }
}

fn why_nothing_is_asked(decision: &Decision) -> Stop {
    let any = |verdict| {
        decision
            .scale_out
            .iter()
            .any(|test| test.verdict == verdict)
    };
    if decision.forecast.is_some() || any(Verdict::Holds) {
        Stop::EnoughAlready
    } else if any(Verdict::DoesNotHold) {
        Stop::RuleDoesNotHold
    } else {
        Stop::Unmeasured
    }
}

/// Those with the most paid time left come first.
fn takeable(moment: Moment<'_>) -> Vec<&Member> {
    let group = moment.group;
    let may_return =
        |member: &&Member| group.may_take_back(member) && !group.is_frozen(moment.now());
    let mut members: Vec<&Member> = group.managed().filter(may_return).collect();
    members.sort_by_key(|member| {
        Reverse(
            member
                .info
                .as_ref()
                .map(|info| paid_until(info.created, moment.now())),
        )
    });
    members
}

/// Hetzner has no idempotency key, so a name that is never used twice serves as one.
pub(super) fn fresh_names(group: &Group) -> impl Iterator<Item = ServerName> {
    let name = move |number| {
        let (stem, log) = (
            group.name().to_lowercase().replace(['_', '.'], "-"),
            &group.owner.log,
        );
        ServerName::from(format!("{stem}-{}-{number}", log.get(..4).unwrap_or(log)).as_str())
    };
    (group.memory.last_number + 1..)
        .map(name)
        .filter(|name| group.members.iter().all(|member| member.name != *name))
}
