//! Whether an order can be given now, and the events that give it.

use tidemark_events::{Event, Mode, Order, RemoveCause, Requester, ServerName, Span, Time};

use crate::decide::surplus;
use crate::group::count;
use crate::words::{counted, list, suggestion};
use crate::{Group, Member};

pub const USUAL_HOLD: Span = Span::minutes(15);
const LONGEST: Span = Span::hours(31 * 24);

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
pub struct Given {
    /// Empty if there is nothing to do.
    pub events: Vec<Event>,
    pub effect: String,
    pub deletes: Vec<ServerName>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refused {
    /// The order itself is wrong.
    Invalid(String),
    /// The group's mode or state forbids it.
    NotNow(String),
}

pub fn give(group: &Group, command: &Command, by: Requester, now: Time) -> Result<Given, Refused> {
    check_state(group, command, now)?;
    let given = |order, effect, deleted: &[&Member]| Given {
        events: vec![Event::OrderGiven { order, by }],
        effect,
        deletes: deleted.iter().map(|member| member.name.clone()).collect(),
    };
    let nothing = |effect: &str| Given {
        events: Vec::new(),
        effect: effect.into(),
        deletes: Vec::new(),
    };
    Ok(match command {
        &Command::Scale { size, hold } => {
            let (until, going) = (end("hold", hold, now)?, scale(group, size, now)?);
            let is_cut = group.cost_guard_cuts(size, now.minute());
            let caveat = if is_cut {
                ", but cost_guard holds some of them back for now"
            } else {
                ""
            };
            let effect = format!(
                "the size goes from {} to {size}, and stays at least that until {}{caveat}",
                group.size(),
                until.minute()
            );
            given(Order::Scale { size, until }, effect, &going)
        }
        Command::EndHold if group.hold_in(now.minute()).is_none() => {
            nothing("there is no hold to end")
        }
        Command::EndHold => given(Order::EndHold, "the hold ends now".into(), &[]),
        Command::Maintenance { server, on: false } if !staying(group, server)?.maintenance => {
            nothing(&format!("{server} is not in maintenance"))
        }
        &Command::Maintenance { ref server, on } => {
            let server = staying(group, server)?.server();
            let effect = format!(
                "{server} {}",
                if on {
                    "is neither removed nor healed"
                } else {
                    "is out of maintenance"
                }
            );
            given(Order::Maintenance { server, on }, effect, &[])
        }
        &Command::Freeze { length } => {
            let until = end("for", length, now)?;
            given(
                Order::Freeze { until },
                format!("nothing is removed or healed until {}", until.minute()),
                &[],
            )
        }
        Command::EndFreeze if !group.is_frozen(now) => nothing("there is no freeze to end"),
        Command::EndFreeze => given(Order::EndFreeze, "the freeze ends now".into(), &[]),
        Command::Replace { server } => match &*to_replace(group, server.as_deref())? {
            [] => nothing("no managed server is outdated"),
            old => {
                let effect = format!(
                    "{} will be renewed, one at a time",
                    counted(old.len(), "server")
                );
                given(
                    Order::Replace {
                        servers: old.iter().map(|member| member.server()).collect(),
                    },
                    effect,
                    old,
                )
            }
        },
        Command::Adopt if group.cloud.strangers.is_empty() => {
            nothing("there is no server to adopt")
        }
        Command::Adopt => {
            let strangers = || group.cloud.strangers.iter().map(|stranger| &stranger.info);
            let names = list(strangers().map(|info| &info.name), "and");
            let mut given = given(
                Order::Adopt,
                format!("this log manages {names}, and removes what is not needed"),
                &[],
            );
            given
                .events
                .extend(strangers().map(|info| Event::ServerAdopted {
                    info: Box::new(info.clone()),
                }));
            given
        }
        &Command::Retire { keep } => {
            let is_kept = |member: &&Member| keep && member.info.is_some() && !member.is_leaving();
            let going: Vec<_> = group.managed().filter(|member| !is_kept(member)).collect();
            going
                .iter()
                .try_for_each(|member| check_removable(group, member))?;
            let left = counted(group.members.len() - going.len(), "server");
            let mut given = given(
                Order::Retire { keep },
                format!("the group ends in observe mode, with {left} of your own"),
                &going,
            );
            let removal = |member: &&Member| Event::RemovalStarted {
                server: member.server(),
                cause: RemoveCause::Retired,
            };
            given.events.extend(
                going
                    .iter()
                    .filter(|member| !member.is_leaving())
                    .map(removal),
            );
            given
        }
    })
}

fn check_state(group: &Group, command: &Command, now: Time) -> Result<(), Refused> {
    let (name, mode) = (group.name(), group.settings().mode);
    let (resizes, retires) = (
        matches!(command, Command::Scale { .. } | Command::Replace { .. }),
        matches!(command, Command::Retire { .. }),
    );
    let writes = resizes || retires || matches!(command, Command::Adopt);
    let why = if (writes && mode == Mode::Observe) || (resizes && mode == Mode::Paused) {
        format!("the group's mode is {mode}; run `tidemark set {name} mode=live` first")
    } else if writes && group.cloud.read_in.is_none() {
        "the group's servers have not been read yet; try again in a minute".into()
    } else if writes && !retires && group.orders.retirement.is_some() {
        "the group is being retired".into()
    } else if resizes && group.orders.renewal.is_some() {
        "servers are being replaced; wait until that has ended".into()
    } else if (resizes || retires) && !group.cloud.strangers.is_empty() {
        format!(
            "servers that this log did not create carry the group's label; remove them, or run `tidemark adopt {name}`"
        )
    } else if (retires || matches!(command, Command::Replace { .. })) && group.is_frozen(now) {
        return Err(frozen(group));
    } else {
        return Ok(());
    };
    Err(Refused::NotNow(why))
}

fn frozen(group: &Group) -> Refused {
    Refused::NotNow(format!(
        "the group is frozen, so nothing is removed; run `tidemark freeze {} --end` first",
        group.name()
    ))
}

/// A hold or a freeze always ends by itself.
pub fn check_length(length: Span) -> Result<Span, String> {
    (Span::minutes(1)..=LONGEST)
        .contains(&length)
        .then_some(length)
        .ok_or(format!("{length} is not from 1m to 31 days"))
}

fn end(field: &str, length: Span, now: Time) -> Result<Time, Refused> {
    check_length(length)
        .map(|length| now + length)
        .map_err(|why| Refused::Invalid(format!("{field}: {why}")))
}

/// The servers that would go.
fn scale(group: &Group, size: u32, now: Time) -> Result<Vec<&Member>, Refused> {
    let settings = group.settings();
    if !(settings.min..=settings.max).contains(&size) {
        let (min, max) = (settings.min, settings.max);
        return Err(Refused::Invalid(format!(
            "{size} is outside min ({min}) and max ({max}); change those with `tidemark set`"
        )));
    }
    if let Some(run) = group
        .scheduled(now.minute())
        .filter(|run| run.servers > size)
    {
        return Err(Refused::NotNow(format!(
            "a schedule keeps {} servers until {}",
            run.servers, run.until
        )));
    }
    let going = surplus(group, size, now);
    match group.size() - count(going.iter()) {
        _ if !going.is_empty() && group.is_frozen(now) => Err(frozen(group)),
        left if left > size => Err(Refused::NotNow(format!(
            "{left} servers are your own, protected or in maintenance, and stay"
        ))),
        _ => Ok(going),
    }
}

fn to_replace<'a>(group: &'a Group, server: Option<&str>) -> Result<Vec<&'a Member>, Refused> {
    if group.cloud.blueprint.is_none() {
        return Err(Refused::NotNow(
            "the template cannot be used at present; `tidemark status` says why".into(),
        ));
    }
    let old = match server {
        Some(name) => vec![staying(group, name)?],
        None => group
            .managed()
            .filter(|member| !member.is_leaving() && group.is_outdated(member))
            .collect(),
    };
    old.iter()
        .try_for_each(|member| check_removable(group, member))?;
    Ok(old)
}

fn check_removable(group: &Group, member: &Member) -> Result<(), Refused> {
    let name = &member.name;
    match group.obstacle(member) {
        _ if member.managed.is_none() => Err(Refused::Invalid(format!(
            "{name} is your own server, which Tidemark never removes"
        ))),
        _ if member.maintenance => Err(Refused::NotNow(format!(
            "{name} is in maintenance; end that first"
        ))),
        Some(obstacle) => Err(Refused::NotNow(format!("{name} {}", obstacle.explained()))),
        None => Ok(()),
    }
}

fn staying<'a>(group: &'a Group, typed: &str) -> Result<&'a Member, Refused> {
    let is_it = |member: &&Member| {
        *member.name == *typed || member.id().is_some_and(|id| typed.parse() == Ok(id.0))
    };
    match group.members.iter().find(is_it) {
        Some(member) if member.is_leaving() => {
            Err(Refused::NotNow(format!("{typed} is leaving already")))
        }
        Some(member) if member.info.is_none() => {
            Err(Refused::NotNow(format!("{typed} has not been created yet")))
        }
        Some(member) => Ok(member),
        None => {
            let hint = suggestion(typed, group.members.iter().map(|member| &*member.name));
            Err(Refused::Invalid(format!(
                "the group has no server {typed:?}{hint}"
            )))
        }
    }
}
