//! The end of the calm: the size fits the load, unless a cap is reached.

use chrono::{Datelike, TimeDelta};
use tidemark_events::{Event, Metric, Rule, Settings};
use tidemark_sim::cloud::{IPV4_HOURLY_PRICE, ServerRecord};

use super::convergence::{End, LONGEST_LEAVE, items};
use super::readings::source;
use super::{Case, Verdict, exists, require};
use crate::world::PROJECTS;

/// Readings are rounded, so a load this close to a threshold may fall on either side of it.
const MARGIN: f64 = 1.001;
/// Longer than any world's window or cooldown, each of which a change of size starts afresh.
const SETTLED_MINUTES: usize = 30;

pub(super) fn check(end: &End<'_>) -> Verdict {
    let (case, settings) = (end.case, end.settings);
    let reads = case.roster.reads.iter().rev().take(SETTLED_MINUTES);
    let (mut fewest, mut most) = (usize::MAX, 0);
    for read in reads {
        fewest = fewest.min(read.counted.surely.len());
        most = most.max(read.counted.possibly.len());
    }
    // The brake needs two servers in service, so one that overload makes unhealthy is taken to be broken.
    let is_misread =
        !end.is_braked() && end.last_read.counted.surely.is_empty() && fails_health(case);
    // An order that is held up has the group's size in its hands.
    if is_misread || end.has_open_order() {
        return Ok(());
    }
    let describe = || format!("{fewest} to {most} count: {}", end.shown["last_decision"]);

    let is_over = |rule: &Rule| {
        figure(end, rule, most).is_some_and(|it| it > rule.threshold.to_f64() * MARGIN)
    };
    // Under the brake, unhealthy servers that run still meet the floor.
    let capacity = if end.is_braked() {
        end.last_read.members.possibly.len()
    } else {
        most
    };
    let is_short =
        capacity < settings.min as usize || case.in_force(&settings.scale_out).any(is_over);
    require(
        !is_short || is_capped(end),
        case.all.end,
        "too small",
        describe,
    )?;

    if fewest != most || fewest <= settings.min as usize || end.is_braked() || !end.has_spare() {
        return Ok(());
    }
    let is_under = |rule: &Rule, servers, share| {
        figure(end, rule, servers).is_some_and(|it| it * MARGIN < rule.threshold.to_f64() * share)
    };
    let is_idle = if settings.auto.is_some() {
        fewest > most_needed_lately(case) as usize
    } else {
        case.in_force(&settings.scale_in)
            .all(|rule| is_under(rule, fewest, 1.0))
            && case
                .in_force(&settings.scale_out)
                .all(|rule| is_under(rule, fewest - 1, 0.9))
    };
    require(!is_idle, case.all.end, "too large", describe)
}

/// Whether overload is what fails the site's health check.
fn fails_health(case: &Case<'_>) -> bool {
    let site = &case.place.site;
    let last = case
        .cloud
        .record()
        .sites
        .get(case.name())
        .and_then(|all| all.last());
    site.load_balancer
        && site.overload_fails_health
        && last.is_some_and(|minute| minute.demand > minute.serving.into())
}

/// What the rule would see if this many servers shared the load of those that count now.
///
/// It starts from the cloud's newest readings, and so holds where there is no load balancer too: a
/// server that runs is healthy there, whether or not it takes traffic.
fn figure(end: &End<'_>, rule: &Rule, servers: usize) -> Option<f64> {
    let (record, counted) = (end.case.cloud.record(), &end.last_read.counted.surely);
    let newest = |server: u64| {
        let source = source(&rule.metric, end.case.place, server)?;
        Some(record.answers.readings.get(&source)?.last()?.value.value)
    };
    // The cloud measures CPU whether or not it is asked for it.
    let cpu = |id: &u64| {
        let server = record.servers.get(id)?;
        Some(server.cpu_percent.last_key_value()?.1 / f64::from(server.cores))
    };
    let count = counted.len() as f64;
    if counted.is_empty() || servers == 0 {
        return None;
    }
    let load = match &rule.metric {
        Metric::Cpu => counted.iter().map(cpu).sum::<Option<f64>>()?,
        // Memory does not move to the other servers.
        Metric::Memory => {
            let sum: Option<f64> = counted.iter().map(|id| newest(*id)).sum();
            return Some(sum? / count);
        }
        Metric::Query(name) if end.settings.queries.get(name)?.per_server => newest(0)? * count,
        _ => newest(0)?,
    };
    Some(load / servers as f64)
}

/// Whether the overview names a cap that, by the cloud's count, is reached.
pub(super) fn is_capped(end: &End<'_>) -> bool {
    let reached = caps_reached(end.case, end.settings);
    items(&end.shown["hold_backs"]).any(|it| reached.iter().any(|cap| it["cap"] == *cap))
}

/// Under `auto`, a server stays for the hour in which a forecast needed it.
fn most_needed_lately(case: &Case<'_>) -> u32 {
    let lately = case
        .claims
        .all()
        .filter(|(at, _)| *at > case.all.end - LONGEST_LEAVE);
    lately
        .filter_map(|(_, event)| {
            if let Event::Decided(it) = event {
                Some(it.needed)
            } else {
                None
            }
        })
        .max()
        .unwrap_or(0)
}

/// The caps that may still withhold a server, by the cloud's own count.
fn caps_reached(case: &Case<'_>, settings: &Settings) -> Vec<&'static str> {
    let (end, record) = (case.all.end, case.cloud.record());
    let living = case.servers().filter(|server| exists(server, end)).count();
    let in_project = record
        .servers
        .values()
        .filter(|server| exists(server, end))
        .count();
    let max_servers = case
        .all
        .plan
        .projects
        .get(&PROJECTS[case.place.project].into())
        .and_then(|it| it.max_servers);
    let bought_within = |seconds: u32| {
        case.servers().filter(move |it| {
            !it.own && (end - it.created).num_seconds() <= i64::from(seconds) + 60
        })
    };
    let hours_this_month = |it: &ServerRecord| {
        let starts = (0..).map(|hour| it.created + TimeDelta::hours(hour));
        starts
            .take_while(|start| *start <= it.deleted.unwrap_or(end))
            .filter(|start| start.month() == end.month())
            .count()
    };
    let managed = case
        .servers()
        .filter(|it| !it.own || case.claims.was_adopted(&it.name));
    let spent: f64 = managed
        .map(|it| hours_this_month(it) as f64 * (it.hourly_price + IPV4_HOURLY_PRICE))
        .sum();
    let caps = [
        ("max", living >= settings.max as usize),
        ("target_limit", living >= case.place.site.max_targets),
        (
            "max_servers",
            max_servers.is_some_and(|limit| in_project >= limit as usize),
        ),
        (
            "cost_guard",
            settings
                .cost_guard
                .is_some_and(|it| bought_within(it.within.0).count() >= it.servers as usize),
        ),
        (
            "monthly_ceiling",
            settings
                .monthly_ceiling
                .is_some_and(|it| spent * MARGIN >= it.to_f64()),
        ),
        (
            "template",
            case.servers().all(|it| !it.own || !exists(it, end)),
        ),
    ];
    caps.into_iter()
        .filter_map(|(cap, is_reached)| is_reached.then_some(cap))
        .collect()
}
