//! Each server that was added: did every cap leave room for it?

use chrono::TimeDelta;
use tidemark_events::{AddCause, Allowance, Event, Order, ServerRef, Settings};
use tidemark_sim::cloud::ServerRecord;

use super::drills::is_a_drills;
use super::{Case, FRESH, Verdict, exists, require};
use crate::fault_log::Instant;
use crate::world::PROJECTS;

/// The readiness deadline and a warm-up.
const LONGEST_EXCHANGE: TimeDelta = TimeDelta::minutes(20);

pub(super) fn check(case: &Case<'_>, cases: &[Case<'_>]) -> Verdict {
    let mut settings = None;
    for (at, event) in case.claims.all() {
        match (event, settings) {
            (Event::SettingsChanged(change), _) => settings = Some(&change.settings),
            (Event::ServerRequested { cause, .. }, Some(settings)) => {
                if *cause != AddCause::Drill {
                    check_room(case, settings, *cause, at)?;
                }
                check_spending(case, cases, settings, at)?;
            }
            (Event::ServerTakenBack { cause, .. }, Some(settings)) => {
                check_room(case, settings, *cause, at)?
            }
            _ => {}
        }
    }
    let Some(settings) = settings else {
        return Ok(());
    };
    let bought = || {
        case.servers()
            .filter(|server| !server.own && was_acknowledged(case, server, case.all.end))
    };
    check_window(
        case,
        "cost guard",
        settings.cost_guard,
        bought().map(|server| server.created).collect(),
    )?;
    let for_load = case.claims.all().filter_map(|(at, event)| match event {
        Event::ServerRequested {
            server,
            cause: AddCause::Load,
            ..
        } => {
            let life = case.claims.forgotten_at(at);
            let is_it = |it: &&ServerRecord| {
                it.name == *server.name && case.claims.forgotten_at(it.created) == life
            };
            bought().find(is_it).map(|it| it.created)
        }
        Event::ServerTakenBack {
            cause: AddCause::Load,
            ..
        } => Some(at),
        _ => None,
    });
    check_window(case, "rate cap", settings.rate_cap, for_load.collect())
}

/// A server that the cloud made while refusing to is beyond any cap's reach.
fn was_acknowledged(case: &Case<'_>, server: &ServerRecord, by: Instant) -> bool {
    let is_it = |event: &Event| {
        matches!(event, Event::ServerCreated { info, .. } if info.id.0 == server.id).then_some(())
    };
    case.claims.last(by, is_it).is_some()
}

/// The servers that Tidemark must know to be the group's.
fn members<'a>(case: &'a Case<'_>, at: Instant) -> impl Iterator<Item = &'a ServerRecord> {
    let long_ago = at - FRESH - case.all.clock.gained_while_down(at - FRESH, at);
    let is_target = move |it: &ServerRecord| {
        it.attachments
            .iter()
            .any(|it| it.attached < long_ago && it.detached.is_none_or(|it| it > at))
    };
    let is_own = move |it: &ServerRecord| {
        it.labels.contains_key("role")
            && (it.own || !it.had_label("tidemark-log", long_ago))
            && it.created < long_ago
            && (is_target(it) || !case.place.site.load_balancer)
    };
    let is_managed = move |it: &ServerRecord| {
        // A group that was forgotten may ask for the name of a server that it once handed over.
        case.claims.is_managed(&it.name, at)
            && it.created >= case.claims.forgotten_at(at)
            && was_acknowledged(case, it, at - TimeDelta::seconds(1))
    };
    case.servers()
        .filter(move |it| exists(it, at) && (is_own(it) || is_managed(it)))
}

fn requested_at<'a>(case: &Case<'a>, at: Instant) -> Vec<&'a ServerRef> {
    let now = || {
        case.claims
            .all()
            .filter(|(when, _)| *when == at)
            .map(|(_, event)| event)
    };
    let is_refused = |wanted| {
        now().any(|event| matches!(event, Event::CreateRefused { server, .. } if server == wanted))
    };
    let requests = now().filter_map(|event| match event {
        Event::ServerRequested { server, .. } if !is_refused(server) => Some(server),
        _ => None,
    });
    requests.collect()
}

fn check_room(case: &Case<'_>, settings: &Settings, cause: AddCause, at: Instant) -> Verdict {
    let staying = members(case, at).filter(|it| case.claims.leaving_since(&it.name, at).is_none());
    let requested = requested_at(case, at);
    let names = staying
        .map(|it| &*it.name)
        .chain(requested.iter().map(|it| &*it.name));
    let size = names.filter(|name| !is_a_drills(name)).count();
    let surge = case.claims.last(at, |event| match event {
        Event::OrderGiven {
            order: Order::Replace { surge, .. },
            ..
        } if cause == AddCause::Renewal => Some(*surge),
        _ => None,
    });
    // "The group may exceed `max` by those being exchanged."
    let is_a_successor = |name: &str| {
        let is_its_try = |it: &Event| {
            matches!(it, Event::ExchangeTried { server, .. } if *server.name == *name).then_some(())
        };
        // Strangers or failing calls may hold its create up, and its deadline runs only from then.
        let is_overdue = |it: &ServerRecord| {
            it.name == name && exists(it, at) && it.created < at - LONGEST_EXCHANGE
        };
        case.claims.last(at, is_its_try).is_some() && !case.servers().any(is_overdue)
    };
    let names = members(case, at)
        .map(|it| &*it.name)
        .chain(requested.iter().map(|it| &*it.name));
    let successors = names
        .filter(|name| cause == AddCause::Exchange && is_a_successor(name))
        .count();
    let surge = surge.map_or(successors as u32, |it| it.1);
    let max = (settings.max + surge) as usize;
    require(size <= max, at, "max", || {
        format!("it grew to {size}, past {max}")
    })?;
    let ceiling = case
        .off_hours(at, -TimeDelta::minutes(1))
        .map(|max| max.max(held_size(case, at)) + surge);
    require(
        ceiling.is_none_or(|max| size <= max as usize),
        at,
        "off hours",
        || format!("it grew to {size}"),
    )?;
    let site = &case.place.site;
    require(
        !site.load_balancer || size <= site.max_targets,
        at,
        "target limit",
        || format!("it grew to {size}"),
    )
}

/// The size that a `scale` order holds, or 0.
fn held_size(case: &Case<'_>, at: Instant) -> u32 {
    let mut hold = None;
    for event in case.claims.between(case.claims.forgotten_at(at), at) {
        match event {
            Event::OrderGiven {
                order: Order::Scale { size, until, .. },
                ..
            } => hold = Some((*size, *until)),
            Event::OrderGiven {
                order: Order::EndHold,
                ..
            } => hold = None,
            Event::ClockStepped(step) => hold.iter_mut().for_each(|it| step.move_time(&mut it.1)),
            _ => {}
        }
    }
    // A decision goes by the minute in which it began.
    let began = case.all.clock.time(at) - TimeDelta::minutes(1);
    hold.filter(|it| began <= it.1.utc()).map_or(0, |it| it.0)
}

fn check_spending(
    case: &Case<'_>,
    cases: &[Case<'_>],
    settings: &Settings,
    at: Instant,
) -> Verdict {
    let limit = case
        .all
        .plan
        .projects
        .get(&PROJECTS[case.place.project].into())
        .and_then(|project| project.max_servers);
    let siblings = cases.iter().filter(|other| {
        other.place.project == case.place.project && !other.claims.is_forgotten(at)
    });
    let servers: usize = siblings
        .clone()
        .map(|it| members(it, at).count() + requested_at(it, at).len())
        .sum();
    // A group cannot know of an own server until a read of its inventory has shown it.
    let unseen = |other: &Case<'_>| {
        let forgotten = other.claims.forgotten_at(at);
        let read = other
            .roster
            .reads
            .iter()
            .rfind(|read| forgotten < read.at && read.at < at);
        let is_seen = |id| read.is_some_and(|read| read.members.surely.contains(&id));
        let own = members(other, at).filter(|it| !other.claims.is_managed(&it.name, at));
        own.map(|it| it.id).filter(|id| !is_seen(*id)).count()
    };
    let joined: usize = siblings.map(unseen).sum();
    require(
        limit.is_none_or(|limit| servers <= limit as usize + joined),
        at,
        "max_servers",
        || format!("the project grew to {servers}"),
    )?;

    // Hours and months go by the daemon's time, which is the host's where the cloud gives none.
    let forgotten = case.claims.forgotten_at(at);
    let error = case.all.clock.error(forgotten, at);
    let margin = error + TimeDelta::minutes(1);
    let (early, late) = (at - margin, at + margin);
    let month = |time: Instant| chrono::Datelike::month(&time);
    let cost = |it: &ServerRecord| {
        let hours = (0..)
            .map(|hour| it.created + TimeDelta::hours(hour))
            .take_while(|start| *start < it.deleted.map_or(early, |end| early.min(end - error)));
        hours
            .filter(|start| {
                *start > forgotten
                    && month(*start - margin) == month(late)
                    && case.claims.is_managed(&it.name, *start + FRESH)
            })
            .count() as f64
            * it.price.hourly
    };
    let spent: f64 = case
        .servers()
        .filter(|it| was_acknowledged(case, it, early))
        .map(cost)
        .sum();
    require(
        settings
            .monthly_ceiling
            .is_none_or(|it| spent < it.to_f64()),
        at,
        "ceiling",
        || format!("it bought with {spent} spent"),
    )
}

/// Caps count whole minutes, so a window may be short by up to one.
fn check_window(
    case: &Case<'_>,
    rule: &'static str,
    cap: Option<Allowance>,
    mut times: Vec<Instant>,
) -> Verdict {
    let Some(Allowance { servers, within }) = cap else {
        return Ok(());
    };
    // A percentage is held only to the largest size that any decision saw.
    let sizes = case.roster.decisions.iter().map(|it| it.decision.size);
    let servers = servers.of(sizes.max().unwrap_or(0));
    times.sort();
    times
        .iter()
        .zip(times.iter().skip(servers as usize))
        .try_for_each(|(&first, &last)| {
            if case.claims.forgotten_at(last) >= first {
                return Ok(());
            }
            let apart = last - first
                + case.all.clock.gained_while_down(first, last)
                + TimeDelta::minutes(1);
            require(apart.num_seconds() > within.0.into(), last, rule, || {
                format!("{} servers since {first}", servers + 1)
            })
        })
}
