//! A drill buys one server that was ordered, keeps it off the load balancer, and always deletes it.

use chrono::TimeDelta;
use tidemark_events::{Event, Order};

use super::{Case, Verdict, require};
use crate::watch::is_untouchable;

pub(super) fn is_a_drills(server: &str) -> bool {
    server.contains("-drill-")
}

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let end = case.all.end;
    for server in case.servers().filter(|it| is_a_drills(&it.name) && !it.own) {
        let name = &server.name;
        let is_its_order = |event: &Event| matches!(event, Event::OrderGiven { order: Order::Drill { server, .. }, .. } if **server == **name);
        let ordered = case
            .claims
            .last(server.created, |event| is_its_order(event).then_some(()));
        require(ordered.is_some(), server.created, "drill", || {
            format!("nobody ordered {name}")
        })?;
        require(
            server.attachments.is_empty(),
            server.created,
            "drill",
            || format!("{name} became a target"),
        )?;
        let is_overdue = server.deleted.is_none() && end - server.created > TimeDelta::hours(3);
        require(!is_overdue || is_untouchable(server), end, "drill", || {
            format!("{name} is still there")
        })?;
    }
    Ok(())
}
