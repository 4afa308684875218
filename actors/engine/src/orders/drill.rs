//! Whether a drill may begin. It may in every mode.

use tidemark_events::{AddCause, Event, Order, ServerRef};

use super::{OrderPlan, OrderRefusal, Request};
use crate::Group;
use crate::decide::cap_on_drill;
use crate::rules::{drill, names, twin};

pub(super) fn plan(
    group: &Group,
    attach: bool,
    request: Request<'_>,
) -> Result<Option<OrderPlan>, OrderRefusal> {
    let minute = request.now.minute();
    if attach && group.settings().load_balancer.is_none() {
        return Err(OrderRefusal::NoLoadBalancer);
    }
    if drill::under_way(group).is_some() {
        return Err(OrderRefusal::Drilling);
    }
    if !group.has_recent_inventory(minute) {
        return Err(OrderRefusal::NotReadYet);
    }
    if group.orders.retirement.is_some() {
        return Err(OrderRefusal::Retiring);
    }
    if !group.cloud.strangers.is_empty() {
        return Err(OrderRefusal::Strangers);
    }
    if twin::is_suspected(group, minute) {
        return Err(OrderRefusal::AnotherController);
    }
    if group.cloud.blueprint.is_none() {
        return Err(OrderRefusal::NoTemplate);
    }
    if let Some(test) = cap_on_drill(group, request.context, minute, attach) {
        return Err(OrderRefusal::Capped(Box::new(test)));
    }
    Ok(names::for_a_drill(group).map(|name| {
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
