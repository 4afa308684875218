//! A group's readings over a stretch of the log.

use std::collections::BTreeMap;

use crate::chart_data::ChartData;
use tidemark_engine::count;
use tidemark_engine::server::Purpose;
use tidemark_engine::{Group, Member, State};
use tidemark_events::Metric;
use tidemark_events::PastLoad;
use tidemark_events::{GroupName, Minute, ServerInfo, Time};
use tidemark_store::{Error, Log};

use crate::clock::ClockSteps;
use crate::replay;

/// A minute's readings are taken as final after this long.
const LATE_MINUTES: u32 = 10;

pub struct Recorded {
    pub load: PastLoad,
    /// Each server that the group had, and when it was last seen.
    pub servers: Vec<(ServerInfo, Time)>,
}

/// The load that the log recorded in the minutes of `past`, laid over what it holds already.
pub fn load(log: &dyn Log, name: &GroupName, mut past: PastLoad) -> Result<Recorded, Error> {
    let (from, until) = (past.from, past.until());
    let mut servers = BTreeMap::new();
    walk(log, name, from, until, |group, first, last| {
        first
            .through(last)
            .for_each(|it| take_minute(&mut past, group, it));
        let is_paid_for_the_load = |it: &&Member| match it.is_own() {
            true => it.is_running(),
            false => it.purpose() == Purpose::Serving,
        };
        let members = group.members().iter().filter(is_paid_for_the_load);
        for info in members.filter_map(Member::info) {
            let seen = servers
                .entry(info.id)
                .or_insert_with(|| (info.clone(), group.at));
            seen.1 = group.at;
        }
    })?;
    Ok(Recorded {
        load: past,
        servers: servers.into_values().collect(),
    })
}

/// Takes one minute from the group's own readings, where they are complete.
fn take_minute(past: &mut PastLoad, group: &Group, minute: Minute) {
    let (Some(index), Some(counted)) = (past.index_of(minute), group.load.history.counted(minute))
    else {
        return;
    };
    let queries = group.settings().queries.keys().cloned().map(Metric::Query);
    for metric in Metric::BUILT_IN.into_iter().chain(queries) {
        if group
            .load
            .history
            .figure(&metric, minute)
            .is_some_and(|figure| figure.complete)
            && let Some(load) = group.load.history.with_warming(&metric, minute)
        {
            past.servers[index] = count(counted.servers.iter().chain(&counted.warming));
            past.set(&metric, index, load.amount());
        }
    }
}

pub fn chart_data(
    log: &dyn Log,
    name: &GroupName,
    from: Minute,
    until: Minute,
) -> Result<ChartData, Error> {
    let mut chart_data = ChartData::blank(from, until);
    walk(log, name, from, until, |group, first, last| {
        chart_data.take(group, first.through(last))
    })?;
    Ok(chart_data)
}

/// Shows `visit` the group before each of its commits, with the first and last minute that have
/// become final since. The last visit has all that are left.
fn walk(
    log: &dyn Log,
    name: &GroupName,
    from: Minute,
    until: Minute,
    mut visit: impl FnMut(&Group, Minute, Minute),
) -> Result<(), Error> {
    let mut show = |state: &State, first: Minute, last: Minute| {
        if let Some(group) = state.groups.get(name) {
            visit(group, first, last.min(until));
        }
    };
    let steps = ClockSteps::of(log)?;
    let start = replay::state_at(log, steps.position(from.start()))?;
    let mut next = from;
    let end = steps.position((until + LATE_MINUTES).start());
    let end = replay::fold(log, start, end, |before, commit| {
        if commit.steps_the_clock() {
            show(before, next, before.at.minute());
            next = commit.at.minute().max(from);
        } else if commit.group.as_ref() == Some(name) {
            let last = commit.at.minute() - LATE_MINUTES;
            show(before, next, last);
            next = next.max(last + 1);
        }
    })?;
    show(&end, next, until);
    Ok(())
}
