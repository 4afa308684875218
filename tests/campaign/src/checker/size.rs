//! The end of the calm: the size fits the load, unless a cap is reached.

use chrono::TimeDelta;
use std::collections::BTreeSet;

use tidemark_events::{Event, Metric, Rule, Stop};
use tidemark_sim::cloud::{JOBS_PER_SERVER, Period};

use super::convergence::{End, LONGEST_LEAVE, items};
use super::readings::source;
use super::{Case, FRESH, Verdict, brake, causes, load, require};

/// Readings are rounded, so a load this close to a threshold may fall on either side of it.
pub(super) const MARGIN: f64 = 1.001;
/// Less is a queue that reads as 0.
const LEAST_DEMAND: f64 = 0.0005 / JOBS_PER_SERVER;
/// Longer than any world's window or cooldown, each of which a change of size starts afresh.
const SETTLED_MINUTES: usize = 30;
/// The longest drain, and the time to delete.
const CHOSEN_BEFORE_HOUR_END: TimeDelta = TimeDelta::minutes(9);

pub(super) fn check(end: &End<'_>) -> Verdict {
    let (case, settings) = (end.case, end.settings);
    let reads = case.roster.reads.iter().rev().take(SETTLED_MINUTES);
    let (mut fewest, mut most) = (usize::MAX, 0);
    for read in reads {
        fewest = fewest.min(read.counted.surely.len());
        // Ephemeral servers come and go, so some of those that the load needs are always on their way.
        let capacity = if settings.ephemeral {
            &read.members
        } else {
            &read.counted
        };
        most = most.max(capacity.possibly.len());
    }
    // An order that is held up has the group's size in its hands.
    if end.has_open_order() {
        return Ok(());
    }
    let bearing = &end.last_read.bearing;
    let describe = || {
        let rules = case.in_force(&settings.scale_out);
        let figures: Vec<_> = rules
            .map(|it| (&it.metric, figure(end, it, most, &bearing.surely)))
            .collect();
        format!(
            "{fewest} to {most} count, with {figures:?}: {}",
            end.shown["last_decision"]
        )
    };

    // Under the brake, unhealthy servers that run are still capacity.
    let capacity = if end.is_braked() {
        end.last_read.members.possibly.len()
    } else {
        most
    };
    // Against the load they count only while none serves, or once relief has failed.
    let gets_relief = end.is_braked()
        && !end.last_read.counted.surely.is_empty()
        && !brake::has_relief_failed(case, settings, end.last_read);
    let against_load = if gets_relief { most } else { capacity };
    let is_over = |rule: &Rule| {
        // `auto` reads requests only to see past a pinned CPU.
        let binds = settings.auto.is_none() || rule.metric == Metric::Cpu;
        // Where servers come and go, one minute's CPU says nothing of the last 30.
        let is_steady = !settings.ephemeral || settings.is_total(&rule.metric);
        binds
            && is_steady
            && figure(end, rule, against_load, &bearing.surely)
                .is_some_and(|it| it > rule.threshold.to_f64() * MARGIN)
    };

    let minutes = case.cloud.record().sites.get(case.name());
    let has_demand = minutes
        .and_then(|it| it.last())
        .is_some_and(|it| it.demand > LEAST_DEMAND);
    let oversleeps =
        case.place.is_worker && has_demand && end.last_read.members.possibly.is_empty();
    let is_short = oversleeps
        || capacity < settings.min as usize
        || case.in_force(&settings.scale_out).any(is_over);
    // Another group may have freed a place in the project just now.
    let mut lately = case.claims.between(case.all.end - FRESH * 2, case.all.end);
    let is_request = |event: &Event| matches!(event, Event::ServerRequested { .. });
    let mut unread = case
        .claims
        .between(end.last_read.began - TimeDelta::seconds(1), case.all.end);
    let is_growing = unread.any(is_request)
        || (lately.any(is_request) && end.last_read.members.possibly.len() > most);
    require(
        !is_short || is_capped(end) || is_growing,
        case.all.end,
        "too small",
        describe,
    )?;

    let is_settled = fewest == most || settings.ephemeral;
    if !is_settled || fewest <= settings.min as usize || end.is_braked() || !end.has_spare() {
        return Ok(());
    }
    require(
        has_demand || !case.place.is_worker,
        case.all.end,
        "too large",
        describe,
    )?;
    let is_under = |rule: &Rule, servers, share| {
        figure(end, rule, servers, &bearing.possibly)
            .is_some_and(|it| it * MARGIN < rule.threshold.to_f64() * share)
    };
    let is_idle = if settings.auto.is_some() {
        fewest > most_needed_lately(case) as usize && !was_busy_when_it_could_go(end)
    } else {
        case.in_force(&settings.scale_in)
            .all(|rule| is_under(rule, fewest, 1.0))
            && case
                .in_force(&settings.scale_out)
                .all(|rule| is_under(rule, fewest - 1, 0.9))
    };
    require(!is_idle, case.all.end, "too large", describe)
}

/// What the rule would see if this many servers shared the load of those that bear it now.
///
/// It starts from the cloud's newest readings, and so holds where there is no load balancer too: a
/// server that runs is healthy there, whether or not it takes traffic.
fn figure(end: &End<'_>, rule: &Rule, servers: usize, bearing: &BTreeSet<u64>) -> Option<f64> {
    let (record, counted) = (end.case.cloud.record(), &end.last_read.counted.surely);
    let newest = |server: u64| {
        let source = source(&rule.metric, end.case.place, server)?;
        let last = record.answers.readings.get(&source)?.last()?;
        (end.case.all.end - last.time < FRESH * 2).then_some(last.value.value)
    };
    // The cloud measures CPU whether or not it is asked for it.
    let cpu = |id: u64| {
        let server = record.servers.get(&id)?;
        Some(server.cpu_percent.last_key_value()?.1 / f64::from(server.cores))
    };
    let count = counted.len() as f64;
    if (counted.is_empty() && !end.case.place.is_worker) || servers == 0 {
        return None;
    }
    let load = match &rule.metric {
        Metric::Cpu => load::of_cpu(end.case, end.case.all.end, [counted, bearing], cpu)?,
        // Memory does not move to the other servers.
        Metric::Memory => {
            let sum: Option<f64> = counted.iter().map(|id| newest(*id)).sum();
            return Some(sum? / count);
        }
        Metric::Query(name) if end.settings.queries.get(name)?.per_server => {
            newest(0)? * (count + bearing.len() as f64)
        }
        _ => newest(0)?,
    };
    Some(load / servers as f64)
}

/// Whether the overview names a cap that, by the cloud's count, is reached.
pub(super) fn is_capped(end: &End<'_>) -> bool {
    let (case, at) = (end.case, end.case.all.end);
    let mut named = items(&end.shown["hold_backs"])
        .filter_map(|it| serde_json::from_value(it["cap"].clone()).ok());
    named.any(|cap| causes::is_reached(case, end.settings, cap, at))
}

/// Whether the older servers stayed for the monthly price, and the youngest had a job as its last
/// paid hour ended, which is the only time at which `auto` removes it.
fn was_busy_when_it_could_go(end: &End<'_>) -> bool {
    let (case, now) = (end.case, end.case.all.end);
    let spares_the_old = |event: &Event| matches!(event, Event::Decided(it) if it.in_stopped_by.contains(&Stop::MonthlyPrice));
    let counted = end
        .managed()
        .filter(|it| end.last_read.counted.surely.contains(&it.id));
    let Some(youngest) = counted.max_by_key(|it| it.created) else {
        return false;
    };
    let hour_end = youngest.created
        + TimeDelta::hours(now.signed_duration_since(youngest.created).num_hours());
    let overlaps = |job: &Period| {
        job.from < hour_end
            && job
                .until
                .is_none_or(|it| it > hour_end - CHOSEN_BEFORE_HOUR_END)
    };
    youngest.jobs.iter().any(overlaps)
        && case
            .claims
            .between(now - LONGEST_LEAVE, now)
            .any(spares_the_old)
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
