//! A group's readings over a stretch of the log.

use tidemark_engine::chart_data::ChartData;
use tidemark_engine::past::Past;
use tidemark_engine::{Group, State};
use tidemark_events::{GroupName, Minute};
use tidemark_store::{Error, Log};

use crate::replay;

/// A minute's readings are taken as final after this long.
const LATE_MINUTES: u32 = 10;

/// The load that the log recorded in the minutes of `past`, laid over what it holds already.
pub fn load(log: &dyn Log, name: &GroupName, mut past: Past) -> Result<Past, Error> {
    let (from, until) = (past.from, past.from + past.servers.len() as u32 - 1);
    walk(log, name, from, until, |group, first, last| {
        first
            .through(last)
            .for_each(|it| past.take_recorded(group, it))
    })?;
    Ok(past)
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
    let mut next = from;
    let mut show = |state: &State, last: Minute| {
        state
            .groups
            .get(name)
            .into_iter()
            .for_each(|group| visit(group, next, last.min(until)));
        next = next.max(last + 1);
    };
    let start = replay::state(log, Some(from.start()))?;
    let end = replay::fold(
        log,
        start,
        Some((until + LATE_MINUTES).start()),
        |before, commit| {
            if commit.group.as_ref() == Some(name) {
                show(before, commit.at.minute() - LATE_MINUTES);
            }
        },
    )?;
    show(&end, until);
    Ok(())
}
