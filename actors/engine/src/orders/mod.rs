//! Whether an operator's order can be given now, and what it would do.

mod drill;
mod plan;

use crate::decide::caps_on_order;
use crate::rules::drill::under_way;
pub use plan::{OrderPlan, Terms};
use std::ops::RangeInclusive;
use tidemark_events::CapTest;
use tidemark_events::Quantity;

use tidemark_events::{
    Event, Minute, Mode, Order, RemoveCause, ServerName, Span, Time, WarningKind,
};

use crate::rules::ownership::{self, Obstacle};
use crate::rules::{removal, schedule, twin};
use crate::{Group, Member, ProjectContext, count};

pub const USUAL_HOLD: Span = Span::minutes(15);
/// A hold or a freeze always ends by itself.
pub const LENGTHS: RangeInclusive<Span> = Span::minutes(1)..=Span::hours(31 * 24);

/// An order as an operator words it.
#[derive(Clone, Debug)]
pub enum Command {
    Scale {
        size: u32,
        hold: Span,
    },
    EndHold,
    Maintenance {
        server: String,
        on: bool,
    },
    Freeze {
        length: Span,
    },
    EndFreeze,
    /// One server, or else all outdated ones.
    Replace {
        server: Option<String>,
        surge: Quantity,
    },
    EndReplace,
    Adopt,
    Retire {
        keep: bool,
    },
    Drill {
        attach: bool,
    },
    EndDrill,
}

/// An order with what it is judged against.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub command: &'a Command,
    pub confirmed: Option<&'a Terms>,
    pub context: &'a ProjectContext,
    pub now: Time,
}

#[derive(Debug, PartialEq, Eq)]
pub enum OrderRefusal {
    Length(Span),
    OutsideRange(u32),
    NoSuchServer(String),
    OwnServer(ServerName),
    WrongMode,
    NotReadYet,
    Retiring,
    Renewing,
    Strangers,
    AnotherController,
    /// It would no longer do what was confirmed.
    TermsChanged,
    Frozen,
    Scheduled {
        servers: u32,
        until: Minute,
    },
    TooManyStay(u32),
    NoTemplate,
    InMaintenance(ServerName),
    Obstacle(ServerName, Obstacle),
    LeavingAlready(String),
    NotCreatedYet(String),
    Drilling,
    NoLoadBalancer,
    Capped(Box<CapTest>),
}

/// `None` where there is nothing to do.
pub fn plan(group: &Group, request: Request<'_>) -> Result<Option<OrderPlan>, OrderRefusal> {
    check_state(group, request.command, request.now)?;
    let plan = draft(group, request)?;
    if let (Some(confirmed), Some(plan)) = (request.confirmed, &plan)
        && !confirmed.cover(&plan.terms())
    {
        return Err(OrderRefusal::TermsChanged);
    }
    Ok(plan)
}

fn draft(group: &Group, request: Request<'_>) -> Result<Option<OrderPlan>, OrderRefusal> {
    let Request { command, now, .. } = request;
    let plain = |order| Some(OrderPlan::of(order, &[]));
    Ok(match *command {
        Command::Scale { size, hold } => Some(scale(group, size, end(hold, now)?, request)?),
        Command::EndHold if group.hold_in(now.minute()).is_none() => None,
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
                cuts_short: group.orders.frozen_until.filter(|end| *end > until),
                ..OrderPlan::of(Order::Freeze { until }, &[])
            })
        }
        Command::EndFreeze if !group.is_frozen(now) => None,
        Command::EndFreeze => plain(Order::EndFreeze),
        Command::Replace { ref server, surge } => {
            replace(group, server.as_deref(), surge, request)?
        }
        Command::EndReplace if group.orders.renewal.is_none() => None,
        Command::EndReplace => plain(Order::EndReplace),
        Command::Adopt => adopt(group, now),
        Command::Retire { keep } => Some(retire(group, keep, now)?),
        Command::Drill { attach } => drill::plan(group, attach, request)?,
        Command::EndDrill if under_way(group).is_none() => None,
        Command::EndDrill => plain(Order::EndDrill),
    })
}

fn check_state(group: &Group, command: &Command, now: Time) -> Result<(), OrderRefusal> {
    let mode = group.settings().mode;
    let replaces = matches!(command, Command::Replace { .. });
    let resizes = replaces || matches!(command, Command::Scale { .. });
    let retires = matches!(command, Command::Retire { .. });
    // Nothing else ends the suspicion, and a retirement can last.
    let clears_suspicion =
        matches!(command, Command::Adopt) && twin::is_suspected(group, now.minute());
    let writes = resizes || retires || matches!(command, Command::Adopt);
    if (writes && mode == Mode::Observe) || (resizes && mode == Mode::Paused) {
        Err(OrderRefusal::WrongMode)
    } else if writes && group.cloud.read_in.is_none() {
        Err(OrderRefusal::NotReadYet)
    } else if writes && !retires && !clears_suspicion && group.orders.retirement.is_some() {
        Err(OrderRefusal::Retiring)
    } else if resizes && group.orders.renewal.is_some() {
        Err(OrderRefusal::Renewing)
    } else if (resizes || retires) && !group.cloud.strangers.is_empty() {
        Err(OrderRefusal::Strangers)
    } else if (retires || replaces) && twin::is_suspected(group, now.minute()) {
        Err(OrderRefusal::AnotherController)
    } else if (retires || replaces) && group.is_frozen(now) {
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
    let scheduled = schedule::scheduled(group, now.minute());
    let ceiling = scheduled.off_hours.map_or(u32::MAX, |it| it.0);
    if !(group.settings().min.min(ceiling)..=group.settings().max).contains(&size) {
        return Err(OrderRefusal::OutsideRange(size));
    }
    if let Some(run) = schedule::in_force(group, now.minute())
        && run.servers.min(ceiling) > size
    {
        return Err(OrderRefusal::Scheduled {
            servers: run.servers,
            until: run.until,
        });
    }
    let named = request.confirmed.map_or(&[][..], |terms| &terms.deletes);
    let going = removal::surplus(group, size, named, now);
    if !going.is_empty() && twin::is_suspected(group, now.minute()) {
        return Err(OrderRefusal::AnotherController);
    }
    if !going.is_empty() && group.is_frozen(now) {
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

fn replace(
    group: &Group,
    server: Option<&str>,
    surge: Quantity,
    request: Request<'_>,
) -> Result<Option<OrderPlan>, OrderRefusal> {
    if group.cloud.blueprint.is_none() {
        return Err(OrderRefusal::NoTemplate);
    }
    let old = match server {
        Some(name) => vec![staying(group, name)?],
        None => group
            .managed()
            .filter(|member| !member.is_leaving() && group.is_outdated(member))
            .collect(),
    };
    if old.is_empty() {
        return Ok(None);
    }
    for member in &old {
        check_removable(group, member)?;
    }
    let servers = old.iter().map(|member| member.server()).collect();
    let surge = surge.of(group.size()).min(count(old.iter()));
    Ok(Some(OrderPlan {
        caps: caps_on_order(group, request.context, request.now.minute(), surge, true),
        ..OrderPlan::of(Order::Replace { servers, surge }, &old)
    }))
}

fn adopt(group: &Group, now: Time) -> Option<OrderPlan> {
    if group.cloud.strangers.is_empty() && !twin::is_suspected(group, now.minute()) {
        return None;
    }
    let mut plan = OrderPlan::of(Order::Adopt, &[]);
    let is_retiring = group.orders.retirement.is_some();
    for stranger in group.cloud.strangers.iter().filter(|_| !is_retiring) {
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
        keep && member.info.is_some() && !member.is_leaving() && !member.is_drill()
    };
    let going: Vec<&Member> = group.managed().filter(|member| !is_kept(member)).collect();
    let mut plan = OrderPlan::of(Order::Retire { keep }, &going);
    plan.cuts_short = group.hold_in(now.minute()).map(|hold| hold.until);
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

fn check_removable(group: &Group, member: &Member) -> Result<(), OrderRefusal> {
    let name = member.name.clone();
    if member.managed.is_none() {
        return Err(OrderRefusal::OwnServer(name));
    }
    if member.maintenance {
        return Err(OrderRefusal::InMaintenance(name));
    }
    match ownership::obstacle(group, member) {
        Some(obstacle) => Err(OrderRefusal::Obstacle(name, obstacle)),
        None => Ok(()),
    }
}

fn staying<'a>(group: &'a Group, typed: &str) -> Result<&'a Member, OrderRefusal> {
    let is_it = |member: &&Member| {
        *member.name == *typed || member.id().is_some_and(|id| typed.parse() == Ok(id.0))
    };
    match group.members.iter().find(is_it) {
        Some(member) if member.is_drill() => Err(OrderRefusal::Drilling),
        Some(member) if member.is_leaving() => Err(OrderRefusal::LeavingAlready(typed.into())),
        Some(member) if member.info.is_none() => Err(OrderRefusal::NotCreatedYet(typed.into())),
        Some(member) => Ok(member),
        None => Err(OrderRefusal::NoSuchServer(typed.into())),
    }
}
