//! The end of the calm: nothing is lost, nothing is stuck, and no permitted change is still wanted.

use chrono::{Datelike, TimeDelta};
use serde_json::Value;
use tidemark_events::{Event, Metric, Mode, Rule, Settings};

use super::{Case, Verdict, exists, require};
use crate::campaign::world::PROJECTS;
use crate::cloud::{Health, ServerRecord};

/// A paid hour and a drain.
const LONGEST_LEAVE: TimeDelta = TimeDelta::minutes(70);
/// A load this close to a threshold may fall on either side of it.
const MARGIN: f64 = 1.03;

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let end = case.all.end;
    let shown =
        case.all.shown.as_array().into_iter().flatten().find(|it| it["name"] == case.name()).unwrap_or(&Value::Null);
    let Some(settings) = case.claims.settings(end) else { return Ok(()) };
    let decisions =
        case.claims.all().filter(|(at, it)| *at > end - TimeDelta::hours(1) && matches!(it, Event::Decided(_))).count();
    require((59..=61).contains(&decisions), end, "not deciding", || format!("{decisions} decisions in the last hour"))?;

    let warnings = shown["warnings"].to_string();
    require(!warnings.contains("\"step_failing\""), end, "stuck", || format!("a step still fails: {warnings}"))?;
    let is_warned_of = |name: &str| [' ', ':', ','].iter().any(|next| warnings.contains(&format!("{name}{next}")));
    let is_halted = warnings.contains("\"strangers\"") || warnings.contains("\"brake\"") || settings.mode != Mode::Live;
    let living: Vec<&ServerRecord> = case.servers().filter(|server| exists(server, end)).collect();
    let targets = case.cloud.targets(case.name());
    let is_off = |server: &&&ServerRecord| case.cloud.server_status(&server.name) != Some("running");
    let ailing =
        targets.iter().filter(|(_, health)| *health != Health::Healthy).count() + living.iter().filter(is_off).count();
    require(ailing >= 2 || !warnings.contains("\"brake\""), end, "brake", || {
        format!("it is still on, with {ailing} servers ailing")
    })?;
    let mut has_spare = false;
    for server in &living {
        let (name, is_managed) = (&server.name, case.claims.is_managed(&server.name, end));
        let is_labelled = server.labels.contains_key("tidemark-log");
        require(is_managed || !is_labelled || is_warned_of(name), end, "orphan", || {
            format!("{name} is labelled, but not in the log")
        })?;
        let is_kept = shown["servers"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|it| it["name"] == **name && it["maintenance"] == true);
        if !is_managed || is_halted || is_kept || is_warned_of(name) {
            continue;
        }
        let serves = targets
            .iter()
            .any(|(it, health)| it == name && (*health == Health::Healthy || case.place.site.overload_fails_health));
        let is_well = match case.claims.leaving_since(name, end) {
            Some(since) => end - since < LONGEST_LEAVE,
            None => serves || !case.place.site.load_balancer || end - server.created < TimeDelta::minutes(20),
        };
        require(is_well, end, "stuck", || format!("{name} neither serves nor leaves; warnings: {warnings}"))?;
        has_spare |= case.claims.leaving_since(name, end).is_none();
    }
    for listed in shown["servers"].as_array().into_iter().flatten() {
        let is_real = living.iter().any(|server| listed["name"] == *server.name);
        require(is_real || warnings.contains("\"strangers\""), end, "ghost", || {
            format!("{} does not exist", listed["name"])
        })?;
    }
    let is_ordered = shown["orders"].as_array().into_iter().flatten().any(|order| order["progress"] == "under_way");
    let is_held = shown["hold_backs"].as_array().is_some_and(|all| !all.is_empty());
    require(
        is_halted
            || is_held
            || !is_ordered
            || ["\"protected\"", "\"relabelled\""].iter().any(|code| warnings.contains(code)),
        end,
        "order stuck",
        || shown["orders"].to_string(),
    )?;
    if is_halted || is_ordered { Ok(()) } else { check_size(case, settings, shown, has_spare) }
}

fn check_size(case: &Case<'_>, settings: &Settings, shown: &Value, has_spare: bool) -> Verdict {
    let (site, end) = (&case.place.site, case.all.end);
    let minutes =
        case.cloud.record().sites.get(case.name()).map_or(&[][..], |all| &all[all.len().saturating_sub(30)..]);
    let (Some(fewest), Some(last)) = (minutes.iter().map(|it| it.serving).min(), minutes.last()) else { return Ok(()) };
    let most = minutes.iter().map(|it| it.serving).max().unwrap_or(fewest);
    // Without a load balancer or a probe, nothing shows that a running server takes no traffic.
    let is_unseen = !site.load_balancer && shown["counted"] != most;
    // The brake needs two servers in service, so one that overload makes unhealthy is taken to be broken.
    let is_misread = site.overload_fails_health && last.demand > most.into() && shown["counted"] == 0;
    // A new month lifts the ceiling, and the group then needs time to grow.
    let is_new_month = settings.monthly_ceiling.is_some() && end.month() != (end - LONGEST_LEAVE).month();
    if is_unseen || is_misread || is_new_month {
        return Ok(());
    }
    let figure = |rule: &Rule, servers: u32| match rule.metric {
        Metric::Cpu => Some((100.0 * last.demand / f64::from(servers)).min(100.0)),
        _ => (shown["summary"].as_str()?.contains("or requests"))
            .then(|| last.demand * site.requests_per_server / f64::from(servers)),
    };
    let is_over = |rule: &Rule| figure(rule, most).is_some_and(|it| it > rule.threshold.to_f64() * MARGIN);
    let lasting = caps_reached(case, settings);
    let is_held =
        shown["hold_backs"].as_array().into_iter().flatten().any(|it| lasting.iter().any(|cap| it["cap"] == *cap));
    let is_short = most < settings.min || (most > 0 && settings.scale_out.iter().any(is_over));
    require(!is_short || is_held, end, "too small", || {
        format!("{most} serve a demand of {:.2}: {}", last.demand, shown["last_decision"])
    })?;

    let is_under = |rule: &Rule, servers, share| {
        figure(rule, servers).is_none_or(|it| it * MARGIN < rule.threshold.to_f64() * share)
    };
    let is_idle = fewest > settings.min
        && match settings.auto {
            Some(_) => fewest > most_needed_lately(case),
            None => {
                settings.scale_in.iter().all(|rule| is_under(rule, fewest, 1.0))
                    && settings.scale_out.iter().all(|rule| is_under(rule, fewest - 1, 0.9))
            }
        };
    // Without a load balancer, a server that is no longer the group's may still take a share of the load.
    let is_whole = shown["counted"] == fewest && fewest == most;
    require(!(is_idle && has_spare && is_whole), end, "too large", || {
        format!("{fewest} serve a demand of {:.2}: {}", last.demand, shown["last_decision"])
    })
}

/// Under `auto`, a server stays for the hour in which a forecast needed it.
fn most_needed_lately(case: &Case<'_>) -> u32 {
    let lately = case.claims.all().filter(|(at, _)| *at > case.all.end - LONGEST_LEAVE);
    lately
        .filter_map(|(_, event)| if let Event::Decided(it) = event { Some(it.needed) } else { None })
        .max()
        .unwrap_or(0)
}

/// The caps that may still withhold a server, by the cloud's own count.
fn caps_reached(case: &Case<'_>, settings: &Settings) -> Vec<&'static str> {
    let (end, record) = (case.all.end, case.cloud.record());
    let living = case.servers().filter(|server| exists(server, end)).count();
    let in_project = record.servers.values().filter(|server| exists(server, end)).count();
    let max_servers = case.all.plan.projects.get(&PROJECTS[case.place.project].into()).and_then(|it| it.max_servers);
    let bought_within = |seconds: u32| {
        case.servers().filter(move |it| !it.own && (end - it.created).num_seconds() <= i64::from(seconds) + 60)
    };
    let spent: f64 = case.servers().map(|it| it.billed_hours as f64 * it.hourly_price).sum();
    let caps = [
        ("max", living >= settings.max as usize),
        ("target_limit", living >= case.place.site.max_targets),
        ("max_servers", max_servers.is_some_and(|limit| in_project >= limit as usize)),
        ("cost_guard", settings.cost_guard.is_some_and(|it| bought_within(it.within.0).count() >= it.servers as usize)),
        // The cloud's price leaves out the address.
        ("monthly_ceiling", settings.monthly_ceiling.is_some_and(|it| spent * 1.2 >= it.to_f64())),
        ("template", case.servers().all(|it| !it.own || !exists(it, end))),
    ];
    caps.into_iter().filter_map(|(cap, is_reached)| is_reached.then_some(cap)).collect()
}
