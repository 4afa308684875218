//! While nothing is wrong with either location, a new server goes to the one that has fewer.

use chrono::TimeDelta;
use tidemark_events::{AddCause, Event, Order};

use super::{Case, Verdict, require};
use crate::world::SPREAD;

/// As long as the group remembers a choice's trouble.
const REMEMBERED: TimeDelta = TimeDelta::minutes(150);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    if !case.place.is_spread {
        return Ok(());
    }
    for decided in &case.roster.decisions {
        let (at, Some(read)) = (decided.at, case.roster.last_read(decided.at)) else {
            continue;
        };
        let mut requests = decided.events.iter().filter_map(|event| match event {
            Event::ServerRequested {
                server,
                cause: AddCause::Load | AddCause::Floor,
                ..
            } => Some(server),
            _ => None,
        });
        let Some(first) = requests.next() else {
            continue;
        };
        // Its count is beyond doubt only where every server that it had was serving.
        let is_plain = read.counted.surely.len() == decided.decision.size as usize
            && read.members.possibly == read.counted.surely
            && decided.decision.granted == 1
            && decided.decision.removed.is_empty();
        let is_troubled = case
            .claims
            .between(at - REMEMBERED, at + TimeDelta::minutes(20))
            .any(|event| match event {
                Event::PlacementRefused { .. }
                | Event::CreateRefused { .. }
                | Event::ClockStepped(_) => true,
                Event::RemovalStarted { cause, .. } => !cause.is_surplus(),
                Event::OrderGiven { order, .. } => matches!(order, Order::Replace { .. }),
                _ => false,
            });
        let created = case.servers().find(|it| {
            it.name == *first.name && (at..at + TimeDelta::minutes(20)).contains(&it.created)
        });
        let Some(created) = created.filter(|_| is_plain && !is_troubled) else {
            continue;
        };
        let servers_in = |location: &str| {
            let here = case.servers().filter(|it| it.location == location);
            here.filter(|it| read.counted.surely.contains(&it.id))
                .count()
        };
        let counts = SPREAD.map(servers_in);
        let is_emptiest = SPREAD.contains(&&*created.location)
            && counts
                .iter()
                .all(|other| servers_in(&created.location) <= *other);
        require(is_emptiest, at, "spread", || {
            format!(
                "{first} went to {}, with {counts:?} in {SPREAD:?}",
                created.location
            )
        })?;
    }
    Ok(())
}
