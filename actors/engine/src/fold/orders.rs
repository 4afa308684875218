//! Follows how far each order has come. It runs after the rest of the group has taken the event in.

use std::cmp::Reverse;
use tidemark_events::ServerName;
use tidemark_events::{
    AddCause, Decision, Event, Mode, Order, Reason, RemoveCause, Requester, ServerRef, Time,
};

use crate::state::orders::{Hold, Renewal, Retirement};
use crate::{Exit, Group, Life};

pub(super) fn apply(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::OrderGiven { order, by } => take_order(group, order, by, at),
        Event::Decided(decision) => follow_hold(group, decision),
        Event::RenewalEnded { failure } => {
            group.orders.renewal = None;
            group.orders.renewed = Some((at, failure.clone()));
        }
        Event::SettingsChanged(change) if change.settings.mode == Mode::Observe => {
            group.orders.hold = None;
            group.orders.retirement = None;
            stop_renewal(group, Reason::SetToObserve);
        }
        _ => follow_renewal(group, event),
    }
}

fn take_order(group: &mut Group, order: &Order, by: &Requester, at: Time) {
    if !matches!(order, Order::Drill { .. } | Order::EndDrill) {
        group.memory.last_change = at.minute();
    }
    let orders = &mut group.orders;
    match *order {
        Order::Scale {
            size,
            until,
            ref removes,
        } => {
            // The order says how many servers there are to be, lost ones included.
            group.memory.replacements_owed = 0;
            orders.hold = Some(Hold {
                size,
                until,
                shrinking: true,
                reached: false,
                removes: removes.clone(),
            })
        }
        Order::EndHold => orders.hold = None,
        Order::Maintenance { ref server, on } => {
            for member in group.members.iter_mut().filter(|member| member.is(server)) {
                member.maintenance = on;
            }
        }
        Order::Freeze { until } => orders.frozen_until = Some(until),
        Order::EndFreeze => orders.frozen_until = orders.frozen_until.map(|until| until.min(at)),
        Order::Replace { ref servers, surge } => {
            orders.renewal = Some(Renewal {
                pending: servers.clone(),
                surge,
                successors: Vec::new(),
                failure: None,
            });
        }
        Order::EndReplace => stop_renewal(group, Reason::Stopped),
        Order::Drill { .. } | Order::EndDrill => {}
        Order::Adopt => group.memory.reversals.clear(),
        Order::Retire { keep } => {
            orders.hold = None;
            orders.retirement = Some(Retirement {
                keep,
                by: by.clone(),
            });
            stop_renewal(group, Reason::Retiring);
            for member in &mut group.members {
                if let Life::Leaving { cause, exit } = &mut member.life {
                    // One that has failed is not waited for.
                    if !cause.is_failure() || group.config.settings.busy.is_none() {
                        *cause = RemoveCause::Retired;
                    }
                    if matches!(exit, Exit::Working { .. }) {
                        *exit = Exit::Chosen;
                    }
                }
            }
        }
    }
}

fn follow_hold(group: &mut Group, decision: &Decision) {
    if let Some(hold) = &mut group.orders.hold
        && !hold.reached
    {
        hold.shrinking &= decision.size > hold.size + decision.removed.len() as u32;
        if let Some(named) = &hold.removes {
            // No other server goes in place of a named one.
            let is_left = |server: &ServerRef| {
                group
                    .members
                    .iter()
                    .any(|member| member.is(server) && member.is_capacity())
                    && decision
                        .removed
                        .iter()
                        .all(|it| it.server.name != server.name)
            };
            hold.shrinking &= named.iter().any(is_left);
        }
        hold.reached = !hold.shrinking && decision.counted >= hold.size;
    }
}

fn follow_renewal(group: &mut Group, event: &Event) {
    let (Some(renewal), Some(server)) = (&mut group.orders.renewal, event.server()) else {
        return;
    };
    let members = &group.members;
    renewal.pending.retain(|old| {
        members
            .iter()
            .any(|member| member.is(old) && !member.is_leaving())
    });
    let is_successor = renewal.successors.contains(&server.name);
    match event {
        Event::ServerRequested {
            cause: AddCause::Renewal,
            ..
        } => renewal.successors.push(server.name.clone()),
        Event::RemovalStarted {
            cause: RemoveCause::Renewed,
            ..
        } => {
            // The successor that has been healthy for longest has relieved it.
            let healthy_since =
                |name: &ServerName| match members.iter().find(|it| it.name == *name)?.life {
                    Life::Healthy { since } => Some(Reverse(since)),
                    _ => None,
                };
            let relief = renewal
                .successors
                .iter()
                .max_by_key(|name| healthy_since(name))
                .cloned();
            renewal
                .successors
                .retain(|name| Some(name) != relief.as_ref());
        }
        Event::RemovalStarted {
            cause: RemoveCause::Finished,
            ..
        } => renewal.successors.retain(|name| *name != server.name),
        Event::CreateRefused { .. }
        | Event::RemovalStarted { .. }
        | Event::ServerDeleted { .. }
            if is_successor =>
        {
            stop_renewal(group, Reason::Event(Box::new(event.clone())))
        }
        _ => {}
    }
}

fn stop_renewal(group: &mut Group, failure: Reason) {
    if let Some(renewal) = &mut group.orders.renewal {
        renewal.failure.get_or_insert(failure);
    }
}
