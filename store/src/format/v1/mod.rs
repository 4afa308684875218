//! The reader of format 1, which is positional bincode of the types in this folder.
//!
//! An event is carried over by name, as if format 2 had stored it. So what today's types gain needs
//! no change here.

mod decision;
mod event;
mod server;
mod settings;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use tidemark_events as today;

use super::codec;
use crate::Error;
use decision::*;
use event::*;
use server::*;
use settings::*;

type Seq = u64;
type ServerId = u64;
type Amount = u64;
type Time = i64;
type Minute = i64;
type Span = u32;
type Money = String;
type Metric = String;
type Keys = String;
type ProjectName = String;
type GroupName = String;
type ServerName = String;
type QueryName = String;
type LogId = String;

/// Words where today's types have a `Reason`.
#[derive(Deserialize)]
pub struct Text(String);

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        today::Reason::Text(self.0.clone()).serialize(to)
    }
}

#[derive(Deserialize)]
struct Commit {
    first: Seq,
    at: Time,
    project: Option<ProjectName>,
    group: Option<GroupName>,
    events: Vec<Event>,
}

pub(super) fn read_commit(payload: &[u8]) -> Result<today::Commit, Error> {
    commit(codec::from_bincode(payload)?)
}

/// What a block holds.
pub(super) fn read_commits(payload: &[u8]) -> Result<Vec<today::Commit>, Error> {
    let commits: Vec<Commit> = codec::from_bincode(payload)?;
    commits.into_iter().map(commit).collect()
}

fn commit(old: Commit) -> Result<today::Commit, Error> {
    Ok(today::Commit {
        first: old.first,
        at: today::Time(old.at),
        project: old.project.as_deref().map(Into::into),
        group: old.group.as_deref().map(Into::into),
        events: old
            .events
            .into_iter()
            .map(event)
            .collect::<Result<_, _>>()?,
    })
}

fn event(mut old: Event) -> Result<today::Event, Error> {
    // Readings are most of a log, and carrying them over by name would be slow.
    let readings = match &mut old {
        Event::HistoryRead(past) => return Ok(today::Event::HistoryRead(past_load(past).into())),
        Event::MetricsRead { series, .. } => std::mem::take(series),
        _ => Vec::new(),
    };
    let mut event = by_name(&old)?;
    if let today::Event::MetricsRead { series, .. } = &mut event {
        series.extend(readings.into_iter().map(|old| {
            today::Series {
                metric: old.metric.into(),
                server: old.server.map(today::ServerId),
                from: today::Minute(old.from),
                values: old
                    .values
                    .into_iter()
                    .map(|value| value.map(today::Amount))
                    .collect(),
            }
        }));
    }
    Ok(event)
}

/// Both of its series end in its last minute.
fn past_load(old: &PastLoad) -> today::PastLoad {
    let minutes = old.cpu.len().max(old.requests.len());
    let until = today::Minute(old.until);
    let mut past = today::PastLoad::blank(until + 1 - minutes as u32, until);
    for (metric, values) in [
        (today::Metric::Cpu, &old.cpu),
        (today::Metric::Requests, &old.requests),
    ] {
        if !values.is_empty() {
            let mut loads = vec![None; minutes - values.len()];
            loads.extend(values.iter().map(|value| value.map(today::Amount)));
            past.loads.insert(metric, loads);
        }
    }
    past
}

fn by_name<T: DeserializeOwned>(old: &impl Serialize) -> Result<T, Error> {
    codec::from_named(&codec::to_named(old)?).map_err(codec::undecodable)
}
