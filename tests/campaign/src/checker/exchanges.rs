//! No exchange lowers what serves or raises the price, and a sold-out type is not asked for without pause.

use chrono::TimeDelta;
use tidemark_events::{Event, Refusal, RemoveCause};
use tidemark_sim::cloud::ServerRecord;

use super::{Case, Verdict, require};

const BETWEEN_TRIES: TimeDelta = TimeDelta::minutes(5);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    check_successors(case)?;
    check_pauses(case)
}

/// Each server that is exchanged has a successor of its own, which serves and costs less.
fn check_successors(case: &Case<'_>) -> Verdict {
    let mut unspent: Vec<&str> = Vec::new();
    for decided in &case.roster.decisions {
        let removed = decided.decision.removed.iter();
        for removal in removed.filter(|it| it.cause == RemoveCause::Exchanged) {
            let old = removal.server.id.and_then(|id| case.server(id.0));
            let relieves = |new: &ServerRecord| {
                decided.counted.possibly.contains(&new.id)
                    && old.is_some_and(|old| new.price.hourly * 1.1 <= old.price.hourly)
            };
            let successor = unspent
                .iter()
                .position(|name| case.servers().any(|it| it.name == *name && relieves(it)));
            require(successor.is_some(), decided.at, "exchange", || {
                format!("{} leaves, and no cheaper successor serves", removal.server)
            })?;
            successor.map(|index| unspent.remove(index));
        }
        for event in decided.events {
            if let Event::ExchangeTried { server, .. } = event {
                unspent.push(&server.name);
            }
        }
    }
    Ok(())
}

fn check_pauses(case: &Case<'_>) -> Verdict {
    let mut refused = None;
    for (at, event) in case.claims.all() {
        match event {
            Event::CreateRefused {
                refusal: Refusal::Exchange,
                ..
            } => refused = Some(at),
            // The pause goes by the daemon's time, and ends when stock is seen.
            Event::ClockStepped(_) | Event::GroupForgotten | Event::ServerCreated { .. } => {
                refused = None
            }
            Event::ExchangeTried { server, .. } => require(
                refused.is_none_or(|it| {
                    at - it + case.all.clock.gained_while_down(it, at) >= BETWEEN_TRIES
                }),
                at,
                "exchange",
                || format!("{server} was tried within 5 minutes of a refusal"),
            )?,
            _ => {}
        }
    }
    Ok(())
}
