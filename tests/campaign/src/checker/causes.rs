//! Whether a trouble that the group names is true, by the cloud's record.

use chrono::{Datelike, TimeDelta};
use serde_json::Value;
use tidemark_events::{Cap, Event, Hook, Order, RemoveCause, Settings, Source, Span};
use tidemark_query::trouble::Kind;
use tidemark_sim::cloud::{self, Call, IPV4_PRICE, ServerRecord};

use super::needs::cpu;
use super::readings::LONGEST_DELAY_MINUTES;
use super::roster::Read;
use super::size::MARGIN;
use super::{Case, calls_between, exists, hooks, is_seed, runners};
use crate::fault_log::Instant;
use crate::world::{PROJECTS, SPREAD};

/// How long a bad answer may be blamed: the longest wait before another try, and two minutes.
const BLAMED_FOR: TimeDelta = TimeDelta::minutes(17);
const FAILED_BOOT_BLAMED_FOR: TimeDelta = TimeDelta::minutes(32);
/// A read is tried again every minute.
const BAD_READ_BLAMED_FOR: TimeDelta = TimeDelta::minutes(8);
/// Reads are put off before the pool is down to the reserve.
const SHORT_ABOVE_THE_RESERVE: u32 = 200;
const USUAL_DELAY_MINUTES: i64 = 5;
const PINNED_PERCENT: f64 = 90.0;

/// For the troubles that stop both growth and healing.
pub(super) fn stops_the_group(case: &Case<'_>, trouble: Kind, at: Instant) -> bool {
    match trouble {
        Kind::Token | Kind::Inventory | Kind::NotDeciding => {
            let is_bad = |call: &Call| call.body.is_none() && !is_for_metrics(call) && !call.usable;
            had_call(case, at, BAD_READ_BLAMED_FOR, is_bad) || lacked_budget(case, at)
        }
        Kind::BudgetSpent => lacked_budget(case, at),
        Kind::Strangers => case.servers().any(|it| {
            // The list may still have one that was deleted.
            it.created <= at
                && it.deleted.is_none_or(|end| at - end < BLAMED_FOR)
                && (it.had_label("tidemark-log", at)
                    || it.had_label("tidemark-log", at - BLAMED_FOR))
                && !case.claims.is_managed(&it.name, at)
        }),
        _ => false,
    }
}

fn had_call(
    case: &Case<'_>,
    at: Instant,
    within: TimeDelta,
    is_it: impl Fn(&Call) -> bool,
) -> bool {
    calls_between(case.cloud, at - within, at).iter().any(is_it)
}

fn is_for_metrics(call: &Call) -> bool {
    call.path.ends_with("/metrics")
}

pub(super) fn lacked_budget(case: &Case<'_>, at: Instant) -> bool {
    let project = case
        .all
        .plan
        .projects
        .get(&PROJECTS[case.place.project].into());
    let short = project.map_or(0, |it| it.reserve) + SHORT_ABOVE_THE_RESERVE;
    had_call(case, at, BAD_READ_BLAMED_FOR, |call| {
        call.status == Some(429) || call.remaining.is_some_and(|left| left <= short)
    })
}

/// A call that is not one of the minute's reads has failed.
pub(super) fn has_step_failed(case: &Case<'_>, at: Instant) -> bool {
    let is_bad = |call: &Call| !call.usable && !is_for_metrics(call) && call.method != "DELETE";
    had_call(case, at, BLAMED_FOR, is_bad) || lacked_budget(case, at)
}

/// A source that is steadily late, by no more than can be waited for, is not stale.
pub(super) fn is_stale(case: &Case<'_>, source: Source, at: Instant) -> bool {
    let since = at - BAD_READ_BLAMED_FOR;
    let delay = TimeDelta::minutes(minutes_past_the_usual_delay(case, at).into());
    let reads = case.roster.reads.iter().rev();
    let mut reads = reads
        .skip_while(|it| it.at > at)
        .take_while(|it| it.at > since - delay);
    let needs_servers = !case.place.is_worker
        || source != Source::Prometheus
        || case.claims.settings(at).is_some_and(|it| it.min > 0);
    if (needs_servers && reads.any(|it| it.counted.surely.is_empty())) || lacked_budget(case, at) {
        return true;
    }
    if source == Source::Prometheus {
        let given = &case.cloud.record().answers.readings;
        let given = given.get(&cloud::Source::Prometheus(case.name().into()));
        let lately = given
            .into_iter()
            .flatten()
            .filter(|it| (since..=at).contains(&it.time));
        return (lately.count() as i64) < BAD_READ_BLAMED_FOR.num_minutes();
    }
    let route = match source {
        Source::Servers => "/v1/servers/",
        Source::LoadBalancer => "/v1/load_balancers/",
        // node_exporter answers whenever its server runs.
        _ => return false,
    };
    let calls = calls_between(case.cloud, since, at).iter();
    let mut calls = calls.filter(|it| is_for_metrics(it) && it.path.starts_with(route));
    // A daemon whose time is a little ahead asks for a minute before it has begun.
    let is_early = case.all.clock.time(at) - at > TimeDelta::seconds(15);
    let first_delay = calls.clone().next().map(|it| it.late_minutes);
    calls.any(|it| {
        !it.usable
            || it.late_minutes + i64::from(is_early) > LONGEST_DELAY_MINUTES
            || Some(it.late_minutes) > first_delay
    })
}

/// A member is not listed as running, and asking for it has failed.
pub(super) fn hides_a_server(case: &Case<'_>, read: &Read) -> bool {
    let mut unseen = read.members.possibly.difference(&read.running.possibly);
    unseen.any(|id| {
        let path = format!("/v1/servers/{id}");
        let has_failed = |call: &Call| call.path == path && !call.usable;
        had_call(case, read.at, BAD_READ_BLAMED_FOR, has_failed)
    })
}

/// How much later than 5 minutes the metrics have lately been. Each reaction may wait as long.
pub(super) fn minutes_past_the_usual_delay(case: &Case<'_>, at: Instant) -> u32 {
    let calls = calls_between(case.cloud, at - BLAMED_FOR * 2, at).iter();
    let longest = calls.map(|it| it.late_minutes).max().unwrap_or(0);
    (longest.clamp(USUAL_DELAY_MINUTES, LONGEST_DELAY_MINUTES) - USUAL_DELAY_MINUTES) as u32
}

/// Its CPU is pinned, or was as late as that may be read, and no server serves.
pub(super) fn is_overloaded(case: &Case<'_>, read: &Read, id: u64) -> bool {
    let delay = i64::from(minutes_past_the_usual_delay(case, read.at));
    let lately = (0..BLAMED_FOR.num_minutes() + delay).map(|age| read.at - TimeDelta::minutes(age));
    let mut figures = lately.filter_map(|at| cpu(case, id, at));
    read.counted.surely.is_empty() && figures.any(|it| it * MARGIN >= PINNED_PERCENT)
}

/// Whether others have undone the group's work three times, since `adopt` last ended the suspicion.
pub(super) fn was_undone(case: &Case<'_>, at: Instant) -> bool {
    let is_adopt = |event: &Event| {
        matches!(
            event,
            Event::OrderGiven {
                order: Order::Adopt,
                ..
            }
        )
        .then_some(())
    };
    // What was undone before the order may be noticed after it.
    let since = case.claims.last(at, is_adopt).map(|it| it.0 - BLAMED_FOR);
    let times = case.servers().flat_map(|it| &it.meddled_with);
    times.filter(|it| since <= Some(**it) && **it <= at).count() >= 3
}

/// Whether a server's labels and the load balancer's targets have disagreed since the last reads.
pub(super) fn has_selector_lagged(case: &Case<'_>, at: Instant) -> bool {
    let lately = [at, at - BAD_READ_BLAMED_FOR / 2, at - BAD_READ_BLAMED_FOR];
    case.servers().any(|server| {
        lately.iter().any(|at| {
            let is_there = exists(server, *at) || is_listed(case, server, *at);
            is_there && server.had_label("role", *at) != server.was_target(*at)
        })
    })
}

/// A server that someone else deleted may stay in Hetzner's list for a while.
fn is_listed(case: &Case<'_>, server: &ServerRecord, at: Instant) -> bool {
    let lists = &case.cloud.record().answers.server_lists;
    let earlier = lists[..lists.partition_point(|it| it.time <= at)].iter();
    let mut lately = earlier
        .rev()
        .take_while(|it| at - it.time < BAD_READ_BLAMED_FOR);
    server.shutdown.is_none() && lately.any(|list| list.value.contains_key(&server.id))
}

/// Whether the cap may withhold a server.
pub(super) fn is_reached(case: &Case<'_>, settings: &Settings, cap: Cap, at: Instant) -> bool {
    let living = || case.servers().filter(|it| exists(it, at));
    match cap {
        Cap::Max => {
            let members = case
                .roster
                .last_read(at)
                .map_or(0, |it| it.members.possibly.len());
            members >= settings.max as usize
        }
        Cap::TargetLimit => living().count() >= case.place.site.max_targets,
        Cap::MaxServers => {
            let project = case
                .all
                .plan
                .projects
                .get(&PROJECTS[case.place.project].into());
            let all = case.cloud.record().servers.values();
            let servers = all
                .filter(|it| exists(it, at) || is_listed(case, it, at))
                .count()
                + open_requests(case, at);
            project
                .and_then(|it| it.max_servers)
                .is_some_and(|limit| servers >= limit as usize)
        }
        Cap::RateCap | Cap::CostGuard => {
            let allowance = if cap == Cap::RateCap {
                settings.rate_cap
            } else {
                settings.cost_guard
            };
            allowance.is_some_and(|cap| {
                bought_within(case, cap.within, at) >= cap.servers.of(settings.min) as usize
            })
        }
        Cap::MonthlyCeiling => settings
            .monthly_ceiling
            .is_some_and(|it| most_spent(case, at) * MARGIN >= it.to_f64()),
        // No world has a pool of addresses.
        Cap::PrimaryIps => false,
        Cap::OffHours => case.off_hours(at, TimeDelta::minutes(3)).is_some(),
        Cap::Hook => hooks::has_failed_lately(case, Hook::BeforeCreate, at),
        Cap::Template => {
            let selector = settings
                .template
                .as_ref()
                .and_then(|it| it.image_selector.as_deref());

            selector != Some("app=shop")
                || !(case.place.is_worker || living().any(is_seed))
                || has_step_failed(case, at)
                || choices(case, settings, at).all(|it| is_unusable(case, it, at))
        }
        Cap::FailedBoots if runners::have_exited_early(case, at) => true,
        Cap::NoStock | Cap::Quota | Cap::Rejected | Cap::FailedBoots => choices(case, settings, at)
            .all(|it| {
                is_unusable(case, it, at)
                    || was_refused(case, it, at)
                    || failed_to_boot(case, it, at)
            }),
    }
}

/// Hours and months go by the daemon's time, so they are uncertain by as much as that ever was.
fn most_spent(case: &Case<'_>, at: Instant) -> f64 {
    let error = case.all.clock.error(Instant::MIN_UTC, at);
    let is_month_uncertain = (at - error).month() != (at + error).month() || error.num_days() > 20;
    let hours_this_month = |it: &ServerRecord| {
        // A server that someone else deleted is reckoned until that was noticed.
        let noticed = case.claims.last(at, |event| match event {
            Event::ServerDeleted { server, .. } => (server.id?.0 == it.id).then_some(()),
            _ => None,
        });
        let end = noticed.map_or(at, |(noticed, ())| noticed);
        let starts = (0..).map(|hour| it.created + TimeDelta::hours(hour));
        starts
            .take_while(|start| *start <= end + error)
            .filter(|start| {
                is_month_uncertain
                    || [*start, *start + error]
                        .iter()
                        .any(|it| it.month() == at.month())
            })
            .count()
    };
    case.servers()
        .filter(|it| !it.own || case.claims.was_adopted(&it.name))
        .map(|it| hours_this_month(it) as f64 * (it.price.hourly + IPV4_PRICE.hourly))
        .sum()
}

/// A server type and a location.
type Choice<'a> = (&'a str, &'a str);

fn choices<'a>(
    case: &Case<'a>,
    settings: &'a Settings,
    at: Instant,
) -> impl Iterator<Item = Choice<'a>> {
    let seed = case.claims.last(at, |event| match event {
        Event::SeedSeen { seed } => Some((&*seed.server_type, &*seed.location)),
        _ => None,
    });
    let site = &case.place.site;
    let first = seed
        .filter(|_| !case.place.is_worker)
        .map_or((&*site.server_type, &*site.location), |(_, seed)| seed);
    let locations = if case.place.is_spread {
        SPREAD.to_vec()
    } else {
        vec![first.1]
    };
    let mut choices: Vec<_> = locations.iter().map(|it| (first.0, *it)).collect();
    for fallback in settings.template.iter().flat_map(|it| &it.fallback) {
        let server_type = fallback.server_type.as_deref().unwrap_or(first.0);
        match &fallback.location {
            Some(location) => choices.push((server_type, location)),
            None => choices.extend(locations.iter().map(|it| (server_type, *it))),
        }
    }
    choices.into_iter()
}

/// No image for its architecture, another zone than the load balancer's, or too small a disk.
fn is_unusable(case: &Case<'_>, (server_type, location): Choice<'_>, at: Instant) -> bool {
    let is_image_large =
        case.all
            .fault_log
            .had_large_snapshot(case.place.project, at - BLAMED_FOR, at);
    server_type == "cax11"
        || (location == "ash" && case.place.site.load_balancer)
        || (is_image_large && server_type != "cx33")
}

/// Lack of stock is one choice's own. Any other refusal may be taken to hold for all.
fn was_refused(case: &Case<'_>, (server_type, location): Choice<'_>, at: Instant) -> bool {
    had_call(case, at, BLAMED_FOR, |call| {
        let is_create = call.method == "POST" && call.path.ends_with("/servers");
        let Some(body) = call.body.as_deref().filter(|_| is_create && !call.usable) else {
            return false;
        };
        let order: Value = serde_json::from_str(body).unwrap_or_default();
        let is_for_it = order["server_type"] == server_type && order["location"] == location;
        order["name"]
            .as_str()
            .is_some_and(|it| it.starts_with(case.name()))
            && (is_for_it || call.status != Some(412))
    })
}

fn failed_to_boot(case: &Case<'_>, choice: Choice<'_>, at: Instant) -> bool {
    let mut lately = case.claims.between(at - FAILED_BOOT_BLAMED_FOR, at);
    lately.any(|event| {
        let Event::RemovalStarted {
            server,
            cause: RemoveCause::NotReady | RemoveCause::StartFailed,
        } = event
        else {
            return false;
        };
        let record = server
            .id
            .and_then(|id| case.cloud.record().servers.get(&id.0));
        // What an adopted server was made from is not known, so it counts against every choice.
        record.is_some_and(|it| {
            (&*it.server_type, &*it.location) == choice || case.claims.was_adopted(&it.name)
        })
    })
}

/// A server whose hook or create has yet to succeed holds its place in the project, and the cloud
/// knows nothing of it.
fn open_requests(case: &Case<'_>, at: Instant) -> usize {
    let project = PROJECTS[case.place.project];
    let earlier = case
        .all
        .request_commits
        .iter()
        .take_while(|(time, _)| *time <= at);
    let commits = earlier
        .map(|(_, it)| it)
        .filter(|it| it.project.as_deref() == Some(project));
    let mut open = Vec::new();
    for event in commits.flat_map(|it| &it.events) {
        match event {
            Event::ServerRequested { server, .. } => open.push(&server.name),
            Event::ServerCreated { server, .. } | Event::CreateRefused { server, .. } => {
                open.retain(|name| **name != server.name)
            }
            _ => {}
        }
    }
    open.len()
}

fn bought_within(case: &Case<'_>, window: Span, at: Instant) -> usize {
    // Caps count whole minutes, and a step of the clock rounds them up.
    let since = at - TimeDelta::seconds(window.0.into()) - TimeDelta::minutes(2);
    let since = since - case.all.clock.lost_while_down(since, at);
    let is_recent = |server: &&ServerRecord| {
        // A server whose create's answer was lost takes its slot when it is found.
        let was_found = |event: &Event| match event {
            Event::ServerCreated { info, .. } => info.id.0 == server.id,
            _ => false,
        };
        (since..=at).contains(&server.created) || case.claims.between(since, at).any(was_found)
    };
    let bought = case.servers().filter(|it| !it.own);
    bought.filter(is_recent).count()
}
