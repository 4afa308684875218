//! The end of the calm: nothing is lost, and nothing is stuck.

use chrono::TimeDelta;
use serde_json::Value;
use tidemark_events::{Event, Mode};

use super::{Case, Verdict, exists, require, size};
use tidemark_sim::cloud::{Health, ServerRecord};

/// A paid hour and a drain.
pub(super) const LONGEST_LEAVE: TimeDelta = TimeDelta::minutes(70);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let end = case.all.end;
    let shown = case
        .all
        .shown
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["name"] == case.name())
        .unwrap_or(&Value::Null);
    let Some(settings) = case.claims.settings(end) else {
        return Ok(());
    };
    let decisions = case
        .claims
        .all()
        .filter(|(at, it)| *at > end - TimeDelta::hours(1) && matches!(it, Event::Decided(_)))
        .count();
    require((59..=61).contains(&decisions), end, "not deciding", || {
        format!("{decisions} decisions in the last hour")
    })?;

    let warnings = shown["warnings"].to_string();
    require(!warnings.contains("\"step_failing\""), end, "stuck", || {
        format!("a step still fails: {warnings}")
    })?;
    let is_warned_of = |name: &str| {
        [' ', ':', ',']
            .iter()
            .any(|next| warnings.contains(&format!("{name}{next}")))
    };
    let is_halted = warnings.contains("\"strangers\"")
        || warnings.contains("\"brake\"")
        || settings.mode != Mode::Live;
    let living: Vec<&ServerRecord> = case
        .servers()
        .filter(|server| exists(server, end))
        .collect();
    let targets = case.cloud.targets(case.name());
    let is_off =
        |server: &&&ServerRecord| case.cloud.server_status(&server.name) != Some("running");
    let ailing = targets
        .iter()
        .filter(|(_, health)| *health != Health::Healthy)
        .count()
        + living.iter().filter(is_off).count();
    require(
        ailing >= 2 || !warnings.contains("\"brake\""),
        end,
        "brake",
        || format!("it is still on, with {ailing} servers ailing"),
    )?;
    let mut has_spare = false;
    for server in &living {
        let (name, is_managed) = (&server.name, case.claims.is_managed(&server.name, end));
        let is_labelled = server.labels.contains_key("tidemark-log");
        require(
            is_managed || !is_labelled || is_warned_of(name),
            end,
            "orphan",
            || format!("{name} is labelled, but not in the log"),
        )?;
        let is_kept = shown["servers"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|it| it["name"] == **name && it["maintenance"] == true);
        if !is_managed || is_halted || is_kept || is_warned_of(name) {
            continue;
        }
        let serves = targets.iter().any(|(it, health)| {
            it == name && (*health == Health::Healthy || case.place.site.overload_fails_health)
        });
        let is_well = match case.claims.leaving_since(name, end) {
            Some(since) => end - since < LONGEST_LEAVE,
            None => {
                serves
                    || !case.place.site.load_balancer
                    || end - server.created < TimeDelta::minutes(20)
            }
        };
        require(is_well, end, "stuck", || {
            format!("{name} neither serves nor leaves; warnings: {warnings}")
        })?;
        has_spare |= case.claims.leaving_since(name, end).is_none();
    }
    for listed in shown["servers"].as_array().into_iter().flatten() {
        let is_real = living.iter().any(|server| listed["name"] == *server.name);
        require(
            is_real || warnings.contains("\"strangers\""),
            end,
            "ghost",
            || format!("{} does not exist", listed["name"]),
        )?;
    }
    let is_ordered = shown["orders"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|order| order["progress"] == "under_way");
    let is_held = shown["hold_backs"]
        .as_array()
        .is_some_and(|all| !all.is_empty());
    require(
        is_halted
            || is_held
            || !is_ordered
            || ["\"protected\"", "\"relabelled\""]
                .iter()
                .any(|code| warnings.contains(code)),
        end,
        "order stuck",
        || shown["orders"].to_string(),
    )?;
    if is_halted || is_ordered {
        Ok(())
    } else {
        size::check(case, settings, shown, has_spare)
    }
}
