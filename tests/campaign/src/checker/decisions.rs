//! Each decision: did it count the servers that serve, have the data, and keep to the brake?

use chrono::TimeDelta;
use tidemark_events::{AddCause, Event, Metric, Minute, Mode, RemoveCause, Rule};
use tidemark_sim::cloud::ServerRecord;

use super::readings::source;
use super::roster::Decided;
use super::{Case, Verdict, exists, require};

/// A group decides nothing on an inventory of this many minutes.
const STALE_INVENTORY_MINUTES: i64 = 3;
/// Up to this many servers in a project, their CPU is read every minute.
const SERVERS_READ_EACH_MINUTE: usize = 25;
/// How long ago a window may have ended where they are read less often.
const OLDEST_END_MINUTES: i64 = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Out,
    In,
}

pub(super) fn check(case: &Case<'_>) -> Verdict {
    for decided in &case.roster.decisions {
        check_count(case, decided)?;
        let mode = decided.settings.mode;
        if mode == Mode::Observe || !decided.decision.acts() {
            continue;
        }
        require(mode == Mode::Live, decided.at, "paused", || {
            "a paused group acted".into()
        })?;
        check_scale_in(case, decided)?;
        check_scale_out(case, decided)?;
        check_brake(case, decided)?;
    }
    Ok(())
}

fn check_count(case: &Case<'_>, decided: &Decided<'_>) -> Verdict {
    let (at, minute) = (decided.at, decided.decision.minute);
    let began = at - TimeDelta::minutes(1);
    let is_dated = case.all.clock.showed(minute, began, at);
    require(is_dated, at, "decision", || {
        format!("it is filed under {}", minute.clock())
    })?;
    let read = case.roster.reads_before(decided).last();
    let is_fresh = read.is_some_and(|read| minute.0 < read.minute.0 + STALE_INVENTORY_MINUTES);
    require(is_fresh, at, "absent data", || {
        "it decided without a recent inventory".into()
    })?;
    let (claimed, counted) = (decided.decision.counted as usize, &decided.counted);
    let is_true = (counted.surely.len()..=counted.possibly.len()).contains(&claimed);
    require(is_true, at, "counted", || {
        format!("it counted {claimed} servers, and the cloud's answers give {counted:?}")
    })
}

fn check_scale_in(case: &Case<'_>, decided: &Decided<'_>) -> Verdict {
    let (at, settings, serving) = (decided.at, decided.settings, &decided.counted.possibly);
    let removed = decided.decision.removed.iter();
    let shed: Vec<_> = removed
        .filter(|it| it.cause == RemoveCause::ScaleIn)
        .collect();
    if shed.is_empty() {
        return Ok(());
    }
    for server in shed.iter().map(|it| &it.server) {
        let serves = server.id.is_some_and(|id| serving.contains(&id.0));
        require(serves, at, "scale-in", || {
            format!("it took {server}, which does not serve")
        })?;
    }
    let ceiling = case
        .off_hours(at, TimeDelta::minutes(1))
        .unwrap_or(u32::MAX);
    let keeps_min = serving.len() >= settings.min.min(ceiling) as usize + shed.len();
    require(keeps_min, at, "min", || "it shrank below min".into())?;
    // The rules of `auto` only name the metrics that it reads.
    let rules = match settings.auto {
        Some(_) => &settings.scale_out,
        None => &settings.scale_in,
    };
    for rule in case.in_force(rules) {
        let is_founded = is_measured(case, decided, rule, Direction::In);
        require(is_founded, at, "absent data", || {
            format!("it shrank on too few readings of {}", rule.metric)
        })?;
    }
    Ok(())
}

fn check_scale_out(case: &Case<'_>, decided: &Decided<'_>) -> Verdict {
    let is_for_load = |event: &Event| match event {
        Event::ServerRequested { cause, .. } | Event::ServerTakenBack { cause, .. } => {
            *cause == AddCause::Load
        }
        _ => false,
    };
    if !decided.events.iter().any(is_for_load) {
        return Ok(());
    }
    let is_founded = |rule: &Rule| match decided.settings.auto {
        // A forecast has no window, and starts from the newest figure.
        Some(_) => {
            (0..=OLDEST_END_MINUTES + case.readings.delay(&rule.metric, decided.at)).any(|age| {
                let minute = Minute(decided.decision.minute.0 - age);
                has_figure(case, decided, &rule.metric, minute, Direction::Out)
            })
        }
        // An empty group wakes at one figure.
        None if decided.decision.size == 0 => {
            has_figure(
                case,
                decided,
                &rule.metric,
                decided.decision.minute,
                Direction::Out,
            ) || is_measured(case, decided, rule, Direction::Out)
        }
        None => is_measured(case, decided, rule, Direction::Out),
    };
    require(
        case.in_force(&decided.settings.scale_out).any(is_founded),
        decided.at,
        "absent data",
        || "it grew on too few readings".into(),
    )
}

/// At most one of the window's minutes lacks a figure, and at least one has.
fn is_measured(case: &Case<'_>, decided: &Decided<'_>, rule: &Rule, direction: Direction) -> bool {
    let lists = &case.cloud.record().answers.server_lists;
    let mut earlier = lists.iter().take_while(|list| list.time <= decided.at);
    let may_lag =
        rule.metric == Metric::Cpu && earlier.any(|it| it.value.len() > SERVERS_READ_EACH_MINUTE);
    let longest_lag = if may_lag { OLDEST_END_MINUTES } else { 0 };
    let length = i64::from(rule.minutes);
    (0..=longest_lag + case.readings.delay(&rule.metric, decided.at)).any(|lag| {
        let end = decided.decision.minute.0 - lag;
        let figures = (end + 1 - length..=end)
            .filter(|minute| has_figure(case, decided, &rule.metric, Minute(*minute), direction))
            .count();
        figures as i64 >= (length - 1).max(1)
    })
}

/// Scale-in needs a reading of every server that bore load in the minute, and scale-out of most.
fn has_figure(
    case: &Case<'_>,
    decided: &Decided<'_>,
    metric: &Metric,
    minute: Minute,
    direction: Direction,
) -> bool {
    let was_read = |server: u64| {
        source(metric, case.place, server)
            .and_then(|source| case.readings.get(&source, minute, decided))
            .is_some()
    };
    if decided.settings.is_total(metric) && decided.settings.least_size() == 0 {
        return was_read(0);
    }
    let read = case.servers().filter(|it| was_read(it.id)).count();
    let counted = case.roster.counted_in(minute, decided);
    match direction {
        Direction::Out => read * 2 > counted.len(),
        Direction::In => {
            let reads = case.roster.reads_before(decided).iter();
            let own_read = reads
                .rev()
                .find(|it| it.minute == minute && *metric == Metric::Cpu);
            let bearing = own_read.iter().flat_map(|it| &it.bearing.surely);
            read > 0 && counted.iter().chain(bearing).all(|id| was_read(*id))
        }
    }
}

/// When an outage strikes most servers, and at least two, none of them may be healed.
fn check_brake(case: &Case<'_>, decided: &Decided<'_>) -> Verdict {
    let at = decided.at;
    let Some(since) = case.all.fault_log.outage_since(case.name(), at) else {
        return Ok(());
    };
    let reads = case.roster.reads_before(decided);
    let (before, during) = reads.split_at(reads.partition_point(|read| read.at < since));
    let (Some(before), Some(now)) = (before.last(), during.last()) else {
        return Ok(());
    };
    // One that has left and was taken back is on its way.
    let has_left = |server: &ServerRecord| {
        let mut since = case
            .claims
            .between(before.began - TimeDelta::seconds(1), at);
        since.any(|event| matches!(event, Event::ServerTakenBack { server: it, .. } if *it.name == *server.name))
    };
    let struck: Vec<_> = case
        .servers()
        .filter(|it| exists(it, at) && now.members.surely.contains(&it.id))
        .filter(|it| before.healthy.surely.contains(&it.id) && !has_left(it))
        .filter(|it| !now.healthy.possibly.contains(&it.id))
        // No shared outage explains a server that is switched off.
        .filter(|it| now.running.surely.contains(&it.id))
        .collect();
    // Without a load balancer, a server that has no probe stays healthy through an outage.
    let spared = if case.place.site.load_balancer {
        0
    } else {
        let healthy = during.iter().map(|read| read.healthy.possibly.len());
        healthy.max().unwrap_or(0)
    };
    let is_shared = struck.len() >= 2 && struck.len() > spared;
    let healed = decided.decision.removed.iter().any(|it| {
        let is_it = |struck: &&ServerRecord| struck.name == *it.server.name;
        it.cause == RemoveCause::Failed && struck.iter().any(is_it)
    });
    require(!(is_shared && healed), at, "brake", || {
        format!("it healed during an outage of {} servers", struck.len())
    })
}
