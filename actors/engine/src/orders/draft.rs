//! The plan of each order, or why it cannot be given now.

use tidemark_events::{
    Commit, Event, Mode, Order, Reason, RemoveCause, ServerName, Span, Time, WarningKind,
};

use super::named::{check_removable, staying};
use super::plan::OrderPlan;
use super::request::{Command, LENGTHS, OrderRefusal, Request};
use super::{drill, rollout};
use crate::count::count;
use crate::decide::caps_on_order;
use crate::fleet::removal;
use crate::group::Group;
use crate::server::drill::under_way;
use crate::server::{Member, Purpose};
use crate::size::{self, schedule};

/// `None` where there is nothing to do.
pub fn plan(group: &Group, request: Request<'_>) -> Result<Option<OrderPlan>, OrderRefusal> {
    check_state(group, request.command, request.now)?;
    let mut plan = draft(group, request)?;
    if let (Some(plan), Some(failure)) = (&mut plan, failure_of_the_renewal(group)) {
        plan.closes = Some(Event::RenewalEnded {
            failure: Some(failure.clone()),
        });
    }
    if let Some(plan) = plan.as_mut().filter(|plan| plan.is_a_release()) {
        plan.deletes = above_ceiling_after(group, plan, request.now);
    }
    if let (Some(confirmed), Some(plan)) = (request.confirmed, &plan)
        && !confirmed.cover(&plan.terms())
    {
        return Err(OrderRefusal::TermsChanged);
    }
    Ok(plan)
}

fn above_ceiling_after(group: &Group, plan: &OrderPlan, now: Time) -> Vec<ServerName> {
    let mut after = group.clone();
    after.apply(&Commit {
        first: group.seq + 1,
        at: now,
        project: None,
        group: Some(group.name().clone()),
        events: plan.clone().events(group.config().by.clone()),
    });
    let going = after.above_ceiling(after.settings(), now);
    going.iter().map(|member| member.name.clone()).collect()
}

fn failure_of_the_renewal(group: &Group) -> Option<&Reason> {
    // A watched rollout that failed is not over: it has yet to turn back.
    let rollout = group.fleet.rollout.as_ref()?;
    rollout
        .failure
        .as_ref()
        .filter(|it| rollout.watch.is_none() || it.is_an_order())
}

fn is_renewing(group: &Group) -> bool {
    group.fleet.ordered_rollout().is_some() && failure_of_the_renewal(group).is_none()
}

fn draft(group: &Group, request: Request<'_>) -> Result<Option<OrderPlan>, OrderRefusal> {
    let Request { command, now, .. } = request;
    let plain = |order| Some(OrderPlan::of(order, &[]));
    Ok(match *command {
        Command::Scale { size, hold } => Some(scale(group, size, end(hold, now)?, request)?),
        Command::EndHold if group.sizing.hold_in(now.minute()).is_none() => None,
        Command::EndHold => plain(Order::EndHold),
        Command::Maintenance { ref server, on } => {
            let member = staying(group, server)?;
            if !on && !member.maintenance {
                return Ok(None);
            }
            plain(Order::Maintenance {
                server: member.server(),
                on,
            })
        }
        Command::Freeze { length } => {
            let until = end(length, now)?;
            Some(OrderPlan {
                cuts_short: group.fleet.frozen_until.filter(|end| *end > until),
                ..OrderPlan::of(Order::Freeze { until }, &[])
            })
        }
        Command::EndFreeze if !group.fleet.is_frozen(now) => None,
        Command::EndFreeze => plain(Order::EndFreeze),
        Command::Replace {
            ref server,
            surge,
            watch,
        } => rollout::replace(group, server.as_deref(), surge, watch, request)?,
        Command::Deploy {
            ref release,
            ref image,
            surge,
            watch,
        } => Some(rollout::deploy(
            group,
            release,
            image.is_some(),
            surge,
            watch,
            request,
        )?),
        Command::EndReplace if !is_renewing(group) => None,
        Command::EndReplace => Some(OrderPlan {
            consequences: vec![Event::RenewalEnded {
                failure: Some(Reason::Stopped),
            }],
            ..OrderPlan::of(Order::EndReplace, &[])
        }),
        Command::Adopt => adopt(group, now),
        Command::Retire { keep } => Some(retire(group, keep, now)?),
        Command::Drill { attach } => drill::plan(group, attach, request)?,
        Command::EndDrill if under_way(&group.servers).is_none() => None,
        Command::EndDrill => plain(Order::EndDrill),
    })
}

fn check_state(group: &Group, command: &Command, now: Time) -> Result<(), OrderRefusal> {
    let mode = group.settings().mode;
    let replaces = matches!(command, Command::Replace { .. });
    let deploys = matches!(command, Command::Deploy { .. });
    let scales = matches!(command, Command::Scale { .. });
    let resizes = replaces || deploys || scales;
    let keeps_its_servers = group
        .fleet
        .rollout
        .as_ref()
        .is_some_and(|it| it.is_by_hook());
    let retires = matches!(command, Command::Retire { .. });
    // Allow this `adopt` in a retirement, which can last: nothing else ends the suspicion.
    let clears_suspicion =
        matches!(command, Command::Adopt) && group.fleet.twin.is_suspected(now.minute());
    let writes = resizes || retires || matches!(command, Command::Adopt);
    if (writes && mode == Mode::Observe) || (resizes && mode == Mode::Paused) {
        Err(OrderRefusal::WrongMode)
    } else if writes && group.servers.read_in.is_none() {
        Err(OrderRefusal::NotReadYet)
    } else if writes && !retires && !clears_suspicion && group.retirement.is_some() {
        Err(OrderRefusal::Retiring)
    } else if (replaces || (scales && !keeps_its_servers)) && is_renewing(group) {
        Err(OrderRefusal::Renewing)
    } else if (resizes || retires) && !group.fleet.strangers.is_empty() {
        Err(OrderRefusal::Strangers)
    } else if (retires || replaces || deploys) && group.fleet.twin.is_suspected(now.minute()) {
        Err(OrderRefusal::AnotherController)
    } else if (retires || replaces) && group.fleet.is_frozen(now) {
        Err(OrderRefusal::Frozen)
    } else {
        Ok(())
    }
}

fn end(length: Span, now: Time) -> Result<Time, OrderRefusal> {
    if !LENGTHS.contains(&length) {
        return Err(OrderRefusal::Length(length));
    }
    Ok(now + length)
}

fn scale(
    group: &Group,
    size: u32,
    until: Time,
    request: Request<'_>,
) -> Result<OrderPlan, OrderRefusal> {
    let now = request.now;
    let scheduled = size::scheduled(group.settings(), now.minute());
    let ceiling = scheduled.off_hours.map_or(u32::MAX, |it| it.0);
    if !(group.settings().min.min(ceiling)..=group.settings().max).contains(&size) {
        return Err(OrderRefusal::OutsideRange(size));
    }
    if let Some(run) = schedule::in_force(group.settings(), now.minute())
        && run.servers.min(ceiling) > size
    {
        return Err(OrderRefusal::Scheduled {
            servers: run.servers,
            until: run.until,
        });
    }
    let named = request.confirmed.map_or(&[][..], |terms| &terms.deletes);
    let going = removal::surplus(&group.servers, &group.fleet, size, named, now);
    if !going.is_empty() && group.fleet.twin.is_suspected(now.minute()) {
        return Err(OrderRefusal::AnotherController);
    }
    if !going.is_empty() && group.fleet.is_frozen(now) {
        return Err(OrderRefusal::Frozen);
    }
    let staying = group.size() - count(going.iter());
    if staying > size {
        return Err(OrderRefusal::TooManyStay(staying));
    }
    let removes = Some(going.iter().map(|member| member.server()).collect());
    let added = size.saturating_sub(group.size());
    Ok(OrderPlan {
        caps: caps_on_order(group, request.context, now.minute(), added, false),
        cuts_short: group
            .sizing
            .hold_in(now.minute())
            .map(|hold| hold.until)
            .filter(|end| *end > until),
        ..OrderPlan::of(
            Order::Scale {
                size,
                until,
                removes,
            },
            &going,
        )
    })
}

fn adopt(group: &Group, now: Time) -> Option<OrderPlan> {
    if group.fleet.strangers.is_empty() && !group.fleet.twin.is_suspected(now.minute()) {
        return None;
    }
    let mut plan = OrderPlan::of(Order::Adopt, &[]);
    let is_retiring = group.retirement.is_some();
    for stranger in group.fleet.strangers.iter().filter(|_| !is_retiring) {
        plan.consequences.push(Event::ServerAdopted {
            info: Box::new(stranger.info.clone()),
        });
    }
    plan.consequences
        .extend(group.warnings.change(WarningKind::AnotherController, None));
    Some(plan)
}

fn retire(group: &Group, keep: bool, now: Time) -> Result<OrderPlan, OrderRefusal> {
    let is_kept = |member: &Member| {
        keep && member.info().is_some()
            && !member.is_leaving()
            && member.purpose() == Purpose::Serving
    };
    let going: Vec<&Member> = group.managed().filter(|member| !is_kept(member)).collect();
    let mut plan = OrderPlan::of(Order::Retire { keep }, &going);
    plan.cuts_short = group.sizing.hold_in(now.minute()).map(|hold| hold.until);
    for member in going {
        check_removable(group, member)?;
        if !member.is_leaving() {
            plan.consequences.push(Event::RemovalStarted {
                server: member.server(),
                cause: RemoveCause::Retired,
            });
        }
    }
    Ok(plan)
}
