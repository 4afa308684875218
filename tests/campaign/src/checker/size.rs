//! The end of the calm: the size fits the load, unless a cap is reached.

use chrono::{Datelike, TimeDelta};
use serde_json::Value;
use tidemark_events::{Event, Metric, Rule, Settings};

use super::convergence::LONGEST_LEAVE;
use super::{Case, Verdict, exists, require};
use crate::world::PROJECTS;
use tidemark_sim::cloud::ServerRecord;
use tidemark_sim::cloud::USUAL_MEMORY_USE;

/// A load this close to a threshold may fall on either side of it.
const MARGIN: f64 = 1.03;

pub(super) fn check(
    case: &Case<'_>,
    settings: &Settings,
    shown: &Value,
    has_spare: bool,
) -> Verdict {
    let (site, end) = (&case.place.site, case.all.end);
    let minutes = case
        .cloud
        .record()
        .sites
        .get(case.name())
        .map_or(&[][..], |all| &all[all.len().saturating_sub(30)..]);
    let (Some(fewest), Some(last)) = (minutes.iter().map(|it| it.serving).min(), minutes.last())
    else {
        return Ok(());
    };
    let most = minutes.iter().map(|it| it.serving).max().unwrap_or(fewest);
    // Without a load balancer or a probe, nothing shows that a running server takes no traffic.
    let is_unseen = !site.load_balancer && shown["counted"] != most;
    // The brake needs two servers in service, so one that overload makes unhealthy is taken to be broken.
    let is_misread =
        site.overload_fails_health && last.demand > most.into() && shown["counted"] == 0;
    if is_unseen || is_misread {
        return Ok(());
    }
    let figure = |rule: &Rule, servers: u32| match rule.metric {
        Metric::Cpu => Some((100.0 * last.demand / f64::from(servers)).min(100.0)),
        Metric::Memory => Some(100.0 * USUAL_MEMORY_USE),
        _ => (shown["summary"].as_str()?.contains("or requests"))
            .then(|| last.demand * site.requests_per_server / f64::from(servers)),
    };
    let is_over =
        |rule: &Rule| figure(rule, most).is_some_and(|it| it > rule.threshold.to_f64() * MARGIN);
    let lasting = caps_reached(case, settings);
    let is_held = shown["hold_backs"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|it| lasting.iter().any(|cap| it["cap"] == *cap));
    let is_short = most < settings.min || (most > 0 && settings.scale_out.iter().any(is_over));
    require(!is_short || is_held, end, "too small", || {
        format!(
            "{most} serve a demand of {:.2}: {}",
            last.demand, shown["last_decision"]
        )
    })?;

    let is_under = |rule: &Rule, servers, share| {
        figure(rule, servers).is_none_or(|it| it * MARGIN < rule.threshold.to_f64() * share)
    };
    let is_idle = fewest > settings.min
        && match settings.auto {
            Some(_) => fewest > most_needed_lately(case),
            None => {
                settings
                    .scale_in
                    .iter()
                    .all(|rule| is_under(rule, fewest, 1.0))
                    && settings
                        .scale_out
                        .iter()
                        .all(|rule| is_under(rule, fewest - 1, 0.9))
            }
        };
    // Without a load balancer, a server that is no longer the group's may still take a share of the load.
    let is_whole = shown["counted"] == fewest && fewest == most;
    require(
        !(is_idle && has_spare && is_whole),
        end,
        "too large",
        || {
            format!(
                "{fewest} serve a demand of {:.2}: {}",
                last.demand, shown["last_decision"]
            )
        },
    )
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
        .map(|it| hours_this_month(it) as f64 * it.hourly_price)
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
        // The cloud's price leaves out the address.
        (
            "monthly_ceiling",
            settings
                .monthly_ceiling
                .is_some_and(|it| spent * 1.2 >= it.to_f64()),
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
