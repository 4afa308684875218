//! No server joins with a stale release, a new one reaches one server first, and a rollout's end is true.

use chrono::TimeDelta;
use tidemark_events::{Deploy, Event, Hook, Order, Reason};
use tidemark_sim::cloud::ServerRecord;

use super::proxy::Case;
use super::{Verdict, require};
use crate::fault_log::Instant;

/// The release may change during the run of the `route` hook by which a server joins.
const RUN_TIME: TimeDelta = TimeDelta::seconds(9);

pub(super) fn check(case: &Case<'_>) -> Verdict {
    if !case.place.hooks.contains(&Hook::Deploy) {
        return Ok(());
    }
    let mut under_way: Option<(Instant, &Deploy)> = None;
    let mut is_on_trial = false;
    for (at, event) in case.claims.all() {
        match (event, under_way) {
            (
                Event::OrderGiven {
                    order: Order::Deploy(deploy),
                    ..
                },
                _,
            ) => (under_way, is_on_trial) = (Some((at, deploy.as_ref())), true),
            (Event::ServerAttached { server }, _) => {
                let record = server.id.and_then(|id| case.record.servers.get(&id.0));
                record.map_or(Ok(()), |it| check_joining(case, it, at))?
            }
            (
                Event::RolloutPassed { .. }
                | Event::RolloutTurnedBack { .. }
                | Event::RenewalEnded { .. },
                Some((began, deploy)),
            ) => {
                if std::mem::take(&mut is_on_trial) {
                    check_trial(case, deploy, began, at)?;
                }
                if let Event::RenewalEnded { failure } = event {
                    check_end(case, deploy, failure.as_ref(), began, at)?;
                    under_way = None;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn in_force<'a>(case: &Case<'a>, at: Instant) -> Option<&'a String> {
    let said = case.claims.last(at, |event| match event {
        Event::RolloutPassed { release } | Event::RolloutTurnedBack { release, .. } => {
            Some(release.as_ref())
        }
        _ => None,
    });
    said?.1
}

fn installed(server: &ServerRecord, at: Instant) -> Option<&String> {
    server
        .releases
        .iter()
        .rfind(|(since, _)| *since <= at)
        .map(|(_, release)| release)
}

fn check_joining(case: &Case<'_>, server: &ServerRecord, at: Instant) -> Verdict {
    let ordered = |at| {
        let last = case.claims.last(at, |event| match event {
            Event::OrderGiven {
                order: Order::Deploy(deploy),
                ..
            } => Some(Some(&deploy.release)),
            Event::RolloutTurnedBack { .. } | Event::RenewalEnded { .. } => Some(None),
            _ => None,
        });
        last?.1
    };
    let has = installed(server, at);
    let is_current = |at| {
        in_force(case, at).is_none_or(|it| has == Some(it)) || (has.is_some() && has == ordered(at))
    };
    require(
        is_current(at) || is_current(at - RUN_TIME),
        at,
        "stale release",
        || {
            format!(
                "{} joined with {has:?}, and {:?} is in force",
                server.name,
                in_force(case, at)
            )
        },
    )
}

/// Whether it failed or left, so that another had to take its place.
fn was_lost(case: &Case<'_>, server: &ServerRecord, by: Instant) -> bool {
    let loses_it = |event: &Event| {
        let is_a_loss = matches!(
            event,
            Event::ServerFailed { .. }
                | Event::ServerLeft { .. }
                | Event::RemovalStarted { .. }
                | Event::ServerDeleted { .. }
                | Event::ServerDisowned { .. }
        );
        (is_a_loss && event.server()?.id?.0 == server.id).then_some(())
    };
    case.claims.last(by, loses_it).is_some()
}

fn check_trial(case: &Case<'_>, deploy: &Deploy, began: Instant, ended: Instant) -> Verdict {
    let got_it = |it: &&ServerRecord| {
        it.releases
            .iter()
            .any(|(at, release)| (began..=ended).contains(at) && *release == deploy.release)
    };
    let reached = case
        .record
        .servers
        .values()
        .filter(got_it)
        .filter(|it| !was_lost(case, it, ended))
        .count();
    require(reached <= 1, ended, "first server", || {
        format!(
            "{} reached {reached} servers before one had passed",
            deploy.release
        )
    })
}

/// Of the servers that ran throughout and are in the proxy.
fn check_end(
    case: &Case<'_>,
    deploy: &Deploy,
    failure: Option<&Reason>,
    began: Instant,
    at: Instant,
) -> Verdict {
    let is_concerned = |it: &&ServerRecord| {
        let is_its = deploy.by_hook
            || (case.claims.is_managed_by_id(it.id, at)
                && !it.protected
                && !case.claims.is_in_maintenance(&it.name, at));
        let has_run = it
            .ran
            .iter()
            .any(|ran| ran.contains(began) && ran.contains(at));
        is_its
            && has_run
            && it.in_proxy.iter().any(|it| it.contains(at))
            && case.stays(it, at)
            && !was_lost(case, it, at)
    };
    for server in case.record.servers.values().filter(is_concerned) {
        let has_it = installed(server, at) == Some(&deploy.release);
        let is_true = match failure {
            None => has_it,
            Some(Reason::TurnedBack(_)) => !has_it,
            Some(_) => true,
        };
        require(is_true, at, "rollout", || {
            format!(
                "{} has {:?} at the end of {}",
                server.name,
                installed(server, at),
                deploy.release
            )
        })?;
    }
    Ok(())
}
