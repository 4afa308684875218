//! Each decision that acted: did it have the data, and did it keep to the brake?

use chrono::TimeDelta;
use tidemark_events::{AddCause, Decision, Event, Health, Metric, Mode, RemoveCause, Settings};

use super::{Case, FRESH, Verdict, exists, require};
use crate::fault_log::Instant;
use tidemark_sim::cloud::ServerRecord;

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let mut settings = None;
    for (at, event) in case.claims.all() {
        match (event, settings) {
            (Event::SettingsChanged(change), _) => settings = Some(&change.settings),
            (Event::Decided(it), Some(settings))
                if it.mode != Mode::Observe && (it.granted > 0 || !it.removed.is_empty()) =>
            {
                require(it.mode == Mode::Live, at, "paused", || {
                    "a paused group acted".into()
                })?;
                check_data(case, it, settings, at)?;
                check_brake(case, it, at)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_data(case: &Case<'_>, decision: &Decision, settings: &Settings, at: Instant) -> Verdict {
    let calls = &case.cloud.record().calls;
    let since = at - FRESH - case.all.fault_log.clock_slack(at - FRESH, at);
    let recent = &calls
        [calls.partition_point(|it| it.time < since)..calls.partition_point(|it| it.time <= at)];
    let was_read = |path: &str| {
        recent
            .iter()
            .any(|call| call.usable && call.method == "GET" && call.path == path)
    };
    require(was_read("/v1/servers"), at, "absent data", || {
        "it acted without a server list".into()
    })?;
    let servers_read = case
        .servers()
        .filter(|server| was_read(&format!("/v1/servers/{}/metrics", server.id)))
        .count();
    let balancer_read = recent
        .iter()
        .any(|it| it.usable && it.path.contains("balancers") && it.path.ends_with("/metrics"));
    if decision
        .removed
        .iter()
        .any(|removal| removal.cause == RemoveCause::ScaleIn)
    {
        let reads_requests = decision
            .scale_in
            .iter()
            .any(|test| test.metric == Metric::Requests)
            || (settings.auto.is_some()
                && case.place.site.load_balancer
                && case.place.site.protocol == tidemark_sim::cloud::Protocol::Http);
        // A server may count already that did not in the window's minutes.
        let is_new = |(when, event): &(Instant, &Event)| {
            (since..=at).contains(when)
                && matches!(
                    event,
                    Event::HealthChanged {
                        health: Health::Healthy,
                        ..
                    }
                )
        };
        let new = case.claims.all().filter(is_new).count();
        let is_founded =
            servers_read + new >= decision.counted as usize && (balancer_read || !reads_requests);
        require(is_founded, at, "absent data", || {
            format!(
                "it shrank with readings of {servers_read} of {} servers",
                decision.counted
            )
        })?;
        let shed = decision
            .removed
            .iter()
            .filter(|removal| removal.cause == RemoveCause::ScaleIn)
            .count() as u32;
        require(decision.counted >= settings.min + shed, at, "min", || {
            "it shrank below min".into()
        })?;
    }
    let for_load = |event: &Event| {
        matches!(
            event,
            Event::ServerRequested {
                cause: AddCause::Load,
                ..
            } | Event::ServerTakenBack {
                cause: AddCause::Load,
                ..
            }
        )
    };
    let grew = case
        .claims
        .all()
        .any(|(when, event)| when == at && for_load(event));
    require(
        !grew || servers_read > 0 || balancer_read,
        at,
        "absent data",
        || "it grew with no reading".into(),
    )
}

/// In a shared outage, a server that was healthy until then must not be healed.
fn check_brake(case: &Case<'_>, decision: &Decision, at: Instant) -> Verdict {
    let Some(since) = case
        .all
        .fault_log
        .outage_since(case.name(), at)
        .filter(|_| case.place.site.load_balancer)
    else {
        return Ok(());
    };
    let was_healthy = |server: &&ServerRecord| {
        let health = |event: &Event| match event {
            Event::HealthChanged {
                server: it, health, ..
            } => (*it.name == *server.name).then_some(*health),
            Event::ServerJoined { info, health, .. } => (info.id.0 == server.id).then_some(*health),
            _ => None,
        };
        let stays = exists(server, at)
            && case
                .claims
                .leaving_since(&server.name, at - TimeDelta::seconds(1))
                .is_none();
        let is_target = server
            .attachments
            .last()
            .is_some_and(|it| it.attached < since && it.detached.is_none_or(|it| it > at));
        stays
            && is_target
            && case
                .claims
                .last(since, health)
                .is_some_and(|it| it.1 == Health::Healthy)
    };
    let struck: Vec<_> = case.servers().filter(was_healthy).collect();
    let healed = decision.removed.iter().find(|it| {
        it.cause == RemoveCause::Failed
            && struck.iter().any(|struck| struck.name == *it.server.name)
    });
    require(struck.len() < 2 || healed.is_none(), at, "brake", || {
        format!("it healed during an outage of {} servers", struck.len())
    })
}
