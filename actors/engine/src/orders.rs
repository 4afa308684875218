//! Whether an operator's order can be given now, and what it would do.

use std::ops::RangeInclusive;

use tidemark_events::{Event, Minute, Mode, Order, RemoveCause, Requester, ServerName, Span, Time};

use crate::rules::ownership::{self, Obstacle};
use crate::rules::{removal, schedule, slots};
use crate::{Group, Member, count};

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
    },
    Adopt,
    Retire {
        keep: bool,
    },
}

#[derive(Debug)]
pub struct OrderPlan {
    pub order: Order,
    /// Events that are recorded with the order.
    pub consequences: Vec<Event>,
    pub deletes: Vec<ServerName>,
    pub is_cut_by_cost_guard: bool,
}

impl OrderPlan {
    fn of(order: Order, deleted: &[&Member]) -> Self {
        let deletes = deleted.iter().map(|member| member.name.clone()).collect();
        Self {
            order,
            consequences: Vec::new(),
            deletes,
            is_cut_by_cost_guard: false,
        }
    }

    pub fn events(self, by: Requester) -> Vec<Event> {
        let mut events = vec![Event::OrderGiven {
            order: self.order,
            by,
        }];
        events.extend(self.consequences);
        events
    }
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
    Frozen,
    Scheduled { servers: u32, until: Minute },
    TooManyStay(u32),
    NoTemplate,
    InMaintenance(ServerName),
    Obstacle(ServerName, Obstacle),
    LeavingAlready(String),
    NotCreatedYet(String),
}

/// `None` where there is nothing to do.
pub fn plan(
    group: &Group,
    command: &Command,
    now: Time,
) -> Result<Option<OrderPlan>, OrderRefusal> {
    check_state(group, command, now)?;
    let plain = |order| Some(OrderPlan::of(order, &[]));
    Ok(match *command {
        Command::Scale { size, hold } => Some(scale(group, size, end(hold, now)?, now)?),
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
        Command::Freeze { length } => plain(Order::Freeze {
            until: end(length, now)?,
        }),
        Command::EndFreeze if !group.is_frozen(now) => None,
        Command::EndFreeze => plain(Order::EndFreeze),
        Command::Replace { ref server } => replace(group, server.as_deref())?,
        Command::Adopt => adopt(group),
        Command::Retire { keep } => Some(retire(group, keep)?),
    })
}

fn check_state(group: &Group, command: &Command, now: Time) -> Result<(), OrderRefusal> {
    let mode = group.settings().mode;
    let replaces = matches!(command, Command::Replace { .. });
    let resizes = replaces || matches!(command, Command::Scale { .. });
    let retires = matches!(command, Command::Retire { .. });
    let writes = resizes || retires || matches!(command, Command::Adopt);
    if (writes && mode == Mode::Observe) || (resizes && mode == Mode::Paused) {
        Err(OrderRefusal::WrongMode)
    } else if writes && group.cloud.read_in.is_none() {
        Err(OrderRefusal::NotReadYet)
    } else if writes && !retires && group.orders.retirement.is_some() {
        Err(OrderRefusal::Retiring)
    } else if resizes && group.orders.renewal.is_some() {
        Err(OrderRefusal::Renewing)
    } else if (resizes || retires) && !group.cloud.strangers.is_empty() {
        Err(OrderRefusal::Strangers)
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

fn scale(group: &Group, size: u32, until: Time, now: Time) -> Result<OrderPlan, OrderRefusal> {
    if !(group.settings().min..=group.settings().max).contains(&size) {
        return Err(OrderRefusal::OutsideRange(size));
    }
    if let Some(run) = schedule::in_force(group, now.minute())
        && run.servers > size
    {
        return Err(OrderRefusal::Scheduled {
            servers: run.servers,
            until: run.until,
        });
    }
    let going = removal::surplus(group, size, now);
    if !going.is_empty() && group.is_frozen(now) {
        return Err(OrderRefusal::Frozen);
    }
    let staying = group.size() - count(going.iter());
    if staying > size {
        return Err(OrderRefusal::TooManyStay(staying));
    }
    Ok(OrderPlan {
        is_cut_by_cost_guard: slots::cost_guard_cuts(group, size, now.minute()),
        ..OrderPlan::of(Order::Scale { size, until }, &going)
    })
}

fn replace(group: &Group, server: Option<&str>) -> Result<Option<OrderPlan>, OrderRefusal> {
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
    Ok(Some(OrderPlan::of(Order::Replace { servers }, &old)))
}

fn adopt(group: &Group) -> Option<OrderPlan> {
    if group.cloud.strangers.is_empty() {
        return None;
    }
    let mut plan = OrderPlan::of(Order::Adopt, &[]);
    for stranger in &group.cloud.strangers {
        plan.consequences.push(Event::ServerAdopted {
            info: Box::new(stranger.info.clone()),
        });
    }
    Some(plan)
}

fn retire(group: &Group, keep: bool) -> Result<OrderPlan, OrderRefusal> {
    let is_kept = |member: &Member| keep && member.info.is_some() && !member.is_leaving();
    let going: Vec<&Member> = group.managed().filter(|member| !is_kept(member)).collect();
    let mut plan = OrderPlan::of(Order::Retire { keep }, &going);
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
        Some(member) if member.is_leaving() => Err(OrderRefusal::LeavingAlready(typed.into())),
        Some(member) if member.info.is_none() => Err(OrderRefusal::NotCreatedYet(typed.into())),
        Some(member) => Ok(member),
        None => Err(OrderRefusal::NoSuchServer(typed.into())),
    }
}
