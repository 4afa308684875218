//! Each write that reached the cloud: was it ours to make, was it in the log, and was it drained?

use super::drills::is_a_drills;
use chrono::TimeDelta;
use serde_json::Value;
use tidemark_events::{Event, Mode};

use super::{Case, FRESH, Verdict, require};
use crate::fault_log::Instant;
use tidemark_sim::cloud::{Attachment, Call, ServerRecord};

/// A call may be decided on facts that are as old as a slow answer.
pub(super) const IN_FLIGHT: TimeDelta = TimeDelta::seconds(50);
/// What a server that has finished its work gets after it leaves the load balancer.
const LAST_REQUESTS: TimeDelta = TimeDelta::seconds(10);
/// From when a server stops taking jobs until its last question, since an answer may be a scrape old.
pub(super) const AFTER_THE_LAST_JOB: TimeDelta = TimeDelta::seconds(90);
/// With `busy`, a longer `drain_window` is for jobs and not for connections.
const LONGEST_CONNECTION: TimeDelta = TimeDelta::minutes(5);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    for call in case
        .cloud
        .record()
        .calls
        .iter()
        .filter(|call| call.body.is_some())
    {
        let body: Value = call
            .body
            .as_deref()
            .and_then(|body| serde_json::from_str(body).ok())
            .unwrap_or_default();
        let in_path = call
            .path
            .strip_prefix("/v1/servers/")
            .and_then(|rest| rest.split('/').next()?.parse().ok());
        let server = in_path
            .or(body["server"]["id"].as_u64())
            .or(body["apply_to"][0]["server"]["id"].as_u64())
            .or(body["remove_from"][0]["server"]["id"].as_u64())
            .and_then(|id| case.servers().find(|it| it.id == id));
        let Some(name) = server.map(|it| &*it.name).or(body["name"]
            .as_str()
            .filter(|it| it.starts_with(case.name())))
        else {
            continue;
        };
        let during = [
            call.time - IN_FLIGHT,
            call.time - TimeDelta::seconds(1),
            call.time,
        ];
        let what = || format!("{} {} for {name}", call.method, call.path);
        let acts = |at| {
            case.claims
                .settings(at)
                .is_some_and(|it| it.mode != Mode::Observe)
        };
        require(
            during.into_iter().any(acts) || is_a_drills(name),
            call.time,
            "observe",
            what,
        )?;
        let is_new = case.claims.last(call.time, |event| match event {
            Event::ServerRequested { server, .. } => (*server.name == *name).then_some(()),
            Event::ServerAdopted { info } => (*info.name == *name).then_some(()),
            _ => None,
        });
        let is_managed = during.into_iter().any(|at| match server {
            Some(server) => case.claims.is_managed_by_id(server.id, at),
            None => case.claims.is_managed(name, at),
        });
        require(
            is_managed || is_new.is_some_and(|(at, ())| at == call.time),
            call.time,
            "not ours",
            what,
        )?;
        let is_direct = case.place.joins_by_label && call.path.ends_with("/add_target");
        require(!is_direct, call.time, "direct target", what)?;
        let is_stop = call.method == "DELETE" || call.path.ends_with("/shutdown");
        if let Some(server) =
            server.filter(|it| it.deleted.is_none_or(|deleted| deleted >= call.time))
        {
            if is_stop || call.path.ends_with("/remove_target") {
                check_removal(case, call, server)?;
            }
            if is_stop {
                check_drain(case, server, call.time)?;
            }
        }
    }
    for (at, event) in case.claims.all() {
        if let Event::ServerDeleted { server, .. } = event {
            let is_gone = |it: &ServerRecord| {
                server.id.is_none_or(|id| id.0 != it.id) || it.deleted.is_some_and(|it| it <= at)
            };
            require(case.servers().all(is_gone), at, "lost track", || {
                format!("{server} is logged as deleted, but exists")
            })?;
        }
    }
    Ok(())
}

fn check_removal(case: &Case<'_>, call: &Call, server: &ServerRecord) -> Verdict {
    let (at, what) = (call.time, || {
        format!("{} {} for {}", call.method, call.path, server.name)
    });
    let unlabelled =
        case.all
            .fault_log
            .was_unlabelled((case.place.project, server.id), at - IN_FLIGHT, at);
    require(!unlabelled, at, "labels", what)?;
    let is_logged = [at - IN_FLIGHT, at - TimeDelta::seconds(1), at]
        .map(|at| case.claims.leaving_since(&server.name, at));
    require(
        is_logged.iter().any(Option::is_some),
        at,
        "unlogged removal",
        what,
    )
}

fn check_drain(case: &Case<'_>, server: &ServerRecord, at: Instant) -> Verdict {
    let Some(settings) = case.claims.settings(at) else {
        return Ok(());
    };
    let window = TimeDelta::seconds(settings.drain_window.0.into());
    let is_asked = case.place.has_busy() && is_asked_for_jobs(case, server, at);
    let needed = if is_asked && case.place.site.load_balancer && server.drain_called.is_none() {
        AFTER_THE_LAST_JOB.max(window.min(LONGEST_CONNECTION))
    } else if is_asked {
        AFTER_THE_LAST_JOB
    } else if server.drain_called.is_some() || case.place.has_busy() {
        LAST_REQUESTS
    } else {
        window
    };
    // Someone may put it back after the last read, or once it has been told to stop.
    let leaving_since = case.claims.leaving_since(&server.name, at);
    let told_to_stop = case.claims.last(at, |event| match event {
        Event::ShutdownRequested { server: it } => (*it.name == *server.name).then_some(()),
        _ => None,
    });
    let was_seen = |it: &Attachment| {
        let until = it
            .detached
            .unwrap_or(at)
            .min(told_to_stop.map_or(at, |it| it.0) - IN_FLIGHT);
        let mut reads = case.roster.reads.iter();
        reads.any(|read| it.attached < read.began && read.at < until)
    };
    let is_known = |it: &&Attachment| it.attached <= leaving_since.unwrap_or(at) || was_seen(it);
    let last_traffic = match server.attachments.iter().rfind(is_known) {
        Some(attachment) => Some(attachment.detached.unwrap_or(at)),
        None if case.place.site.load_balancer => None,
        None if is_asked => leaving_since.max(server.told_to_stop.last().map(|it| it.from)),
        // With no load balancer to leave, the drain window runs from the logged removal.
        None => leaving_since,
    };
    let Some(since) = last_traffic else {
        return Ok(());
    };
    let waited = at - since + case.all.clock.gained_while_down(since, at) + TimeDelta::seconds(1);
    require(waited >= needed, at, "drain", || {
        format!(
            "{} was stopped {} s after its last traffic",
            server.name,
            (at - since).num_seconds()
        )
    })
}

/// One that is off or has failed is not, and nor is one whose `drain_window` has run out.
fn is_asked_for_jobs(case: &Case<'_>, server: &ServerRecord, at: Instant) -> bool {
    let verdict = case.claims.last(at, |event| match event {
        _ if event.server()?.id?.0 != server.id => None,
        Event::RemovalStarted { cause, .. } => Some(!cause.is_failure()),
        Event::DrainWindowRanOut { .. } => Some(false),
        _ => None,
    });
    // It may have been on its way, and have come up unseen.
    verdict.is_some_and(|(since, is_asked)| {
        let before_the_call = at - TimeDelta::seconds(1);
        is_asked && server.was_running(since - FRESH) && server.was_running(before_the_call)
    })
}
