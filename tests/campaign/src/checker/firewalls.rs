//! No server stands open through anything that Tidemark did, nor for long through what others did.

use chrono::TimeDelta;
use tidemark_events::{Event, Mode};
use tidemark_sim::cloud::{Call, Period, ServerRecord};

use super::calls::IN_FLIGHT;
use super::{Case, Verdict, calls_between, require};
use crate::fault_log::Instant;

/// From the read that shows a firewall missing until it is asked for again.
const REACTION: TimeDelta = TimeDelta::minutes(1);
/// The longest wait before a step is tried again, and a read.
const LONGEST_BACK_OFF: TimeDelta = TimeDelta::minutes(11);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    for server in case
        .servers()
        .filter(|it| !it.own && !had_an_open_seed(case, it))
    {
        for period in &server.unprotected {
            check_cause(case, server, period.from)?;
            check_reaction(case, server, period)?;
        }
    }
    Ok(())
}

/// A server that was handed over may lose its firewall, and then become the seed.
fn had_an_open_seed(case: &Case<'_>, server: &ServerRecord) -> bool {
    let until = server.deleted.unwrap_or(case.all.end);
    let was_meddled_with = |it: &ServerRecord| {
        let of = (case.place.project, it.id);
        case.all.fault_log.last_meddling(of, until).is_some()
    };
    let is_open = |name: &str| {
        case.servers()
            .any(|it| it.name == name && (!it.unprotected.is_empty() || was_meddled_with(it)))
    };
    let mut seeds = case.claims.between(Instant::MIN_UTC, until);
    seeds.any(|event| matches!(event, Event::SeedSeen { seed } if seed.firewalls.is_empty() && is_open(&seed.name)))
}

fn attaches(call: &Call, server: &ServerRecord) -> bool {
    let body = call.body.as_deref().unwrap_or_default();
    call.path.ends_with("/apply_to_resources") && body.contains(&format!(":{}}}", server.id))
}

fn looks_up(call: &Call, server: &ServerRecord) -> bool {
    call.path == format!("/v1/servers/{}", server.id) && call.body.is_none()
}

fn check_cause(case: &Case<'_>, server: &ServerRecord, from: Instant) -> Verdict {
    let meddled = case
        .all
        .fault_log
        .last_meddling((case.place.project, server.id), from);
    let is_anothers = meddled.is_some_and(|meddled| {
        let since = calls_between(
            case.cloud,
            meddled + TimeDelta::seconds(1),
            from - IN_FLIGHT,
        );
        // A server that is still booting when it loses its firewall is open only once it runs.
        let was_booting = server
            .attachments
            .first()
            .is_none_or(|it| from <= it.attached);
        from - meddled <= IN_FLIGHT
            || (was_booting && !since.iter().any(|it| it.usable && attaches(it, server)))
    });
    require(is_anothers, from, "firewall", || {
        format!("{} runs without it", server.name)
    })
}

fn check_reaction(case: &Case<'_>, server: &ServerRecord, period: &Period) -> Verdict {
    // An adopted server keeps the firewalls that it had then.
    if case.claims.was_adopted(&server.name) {
        return Ok(());
    }
    let until = period.until.unwrap_or(case.all.end);
    let reads = case.roster.reads.iter();
    for read in reads.filter(|it| period.from < it.began && it.at + REACTION < until) {
        let by = read.at + REACTION;
        let may_write = |at| {
            case.claims.is_managed(&server.name, at)
                && case
                    .claims
                    .settings(at)
                    .is_some_and(|it| it.mode != Mode::Observe)
        };
        let is_excused = !may_write(read.began)
            || !may_write(by)
            || case.all.clock.unbroken_since(by) > read.began
            || super::is_silent_until_a_start(case.all, read.at)
            || was_stopped_in_the_repair(case, server, read.at, by)
            || server.shutdown.is_some_and(|at| at <= by)
            || is_unrecognisable(case, server, read.began)
            || has_repair_failed(case, server, period.from, by);
        let has_asked = calls_between(case.cloud, read.began, by)
            .iter()
            .any(|it| attaches(it, server));
        require(is_excused || has_asked, by, "firewall", || {
            format!("{} did not get it back", server.name)
        })?;
    }
    Ok(())
}

/// The daemon began the repair by looking the server up, and then died or was frozen.
fn was_stopped_in_the_repair(
    case: &Case<'_>,
    server: &ServerRecord,
    from: Instant,
    by: Instant,
) -> bool {
    let calls = calls_between(case.cloud, from, by);
    calls.iter().any(|it| looks_up(it, server)) && super::is_silent_until_a_start(case.all, by)
}

/// Its create's answer was lost, and someone took off the labels by which it would be found.
fn is_unrecognisable(case: &Case<'_>, server: &ServerRecord, at: Instant) -> bool {
    !case.claims.is_managed_by_id(server.id, at) && !server.had_label("tidemark-log", at)
}

/// A call that putting this firewall back needs has failed, or a pool had no call left for it.
fn has_repair_failed(case: &Case<'_>, server: &ServerRecord, from: Instant, by: Instant) -> bool {
    let is_needed = |call: &Call| attaches(call, server) || looks_up(call, server);
    let tries = calls_between(case.cloud, from.max(by - LONGEST_BACK_OFF), by);
    let lately = calls_between(case.cloud, by - REACTION * 2, by);
    tries.iter().any(|it| is_needed(it) && !it.usable)
        || lately
            .iter()
            .any(|it| it.status == Some(429) || it.remaining == Some(0))
}
