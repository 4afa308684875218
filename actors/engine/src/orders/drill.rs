//! Whether a drill may begin. Drills are allowed in every mode.

use tidemark_events::{AddCause, Event, Order, ServerRef};

use super::plan::OrderPlan;
use super::request::{OrderRefusal, Request};
use crate::decide::cap_on_drill;
use crate::group::Group;
use crate::server::drill;
use crate::server::routing::Route;

pub(super) fn plan(
    group: &Group,
    attach: bool,
    request: Request<'_>,
) -> Result<Option<OrderPlan>, OrderRefusal> {
    let minute = request.now.minute();
    if attach && !Route::exists(group.setup()) {
        return Err(OrderRefusal::NoLoadBalancer);
    }
    if drill::under_way(&group.servers).is_some() {
        return Err(OrderRefusal::Drilling);
    }
    if !group.has_recent_inventory(minute) {
        return Err(OrderRefusal::NotReadYet);
    }
    if group.retirement.is_some() {
        return Err(OrderRefusal::Retiring);
    }
    if !group.fleet.strangers.is_empty() {
        return Err(OrderRefusal::Strangers);
    }
    if group.fleet.twin.is_suspected(minute) {
        return Err(OrderRefusal::AnotherController);
    }
    if group.setup().blueprint.is_none() {
        return Err(OrderRefusal::NoTemplate);
    }
    if let Some(test) = cap_on_drill(group, request.context, minute, attach) {
        return Err(OrderRefusal::Capped(Box::new(test)));
    }
    Ok(group.fleet.names.for_a_drill(&group.servers).map(|name| {
        let mut plan = OrderPlan::of(
            Order::Drill {
                server: name.clone(),
                attach,
            },
            &[],
        );
        plan.consequences.push(Event::ServerRequested {
            server: ServerRef { name, id: None },
            cause: AddCause::Drill,
            location: None,
        });
        plan
    }))
}
