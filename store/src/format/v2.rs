//! Format 2. Each event is stored with the names of its fields, so a new optional field or event
//! needs no change here. Only readings, which are most of a log, are packed by position.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Amount, Commit, Event, GroupName, Metric, Minute, ProjectName, Seq, Series, ServerId, Time,
};

use super::codec;
use crate::Error;

#[derive(Serialize, Deserialize)]
struct StoredCommit<Bytes> {
    first: Seq,
    at: Time,
    project: Option<ProjectName>,
    group: Option<GroupName>,
    events: Vec<(Bytes, Readings)>,
}

/// What repeats from minute to minute stands apart from the values, and so compresses to nothing.
#[derive(Default, Serialize, Deserialize)]
struct Readings {
    series: Vec<SeriesHead>,
    /// Those of every series in a row, each one higher than it is. 0 is a missing reading.
    values: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct SeriesHead {
    metric: Metric,
    server: Option<ServerId>,
    /// From its first minute to that of its commit.
    minutes_back: i64,
    length: usize,
}

pub(super) fn write_commit(commit: &Commit) -> Result<Vec<u8>, Error> {
    let mut events = Vec::new();
    for event in &commit.events {
        let mut event = event.clone();
        let readings = match &mut event {
            Event::MetricsRead { series, .. } => pack(std::mem::take(series), commit.at.minute()),
            _ => Readings::default(),
        };
        events.push((codec::to_named(&event)?, readings));
    }
    let (project, group) = (commit.project.clone(), commit.group.clone());
    codec::to_bincode(&StoredCommit {
        first: commit.first,
        at: commit.at,
        project,
        group,
        events,
    })
}

pub(super) fn read_commit(payload: &[u8]) -> Result<Commit, Error> {
    let StoredCommit::<&[u8]> {
        first,
        at,
        project,
        group,
        events: stored,
    } = codec::from_bincode(payload)?;
    let mut events = Vec::with_capacity(stored.len());
    for ((named, readings), seq) in stored.into_iter().zip(first..) {
        // The checksum was right, so these bytes are what some release meant to write.
        let mut event: Event = codec::from_named(named).map_err(|_| {
            Error::Newer(format!(
                "event {seq} is of a kind that this release does not know"
            ))
        })?;
        if let Event::MetricsRead { series, .. } = &mut event {
            *series = unpack(readings, at.minute());
        }
        events.push(event);
    }
    Ok(Commit {
        first,
        at,
        project,
        group,
        events,
    })
}

fn pack(all: Vec<Series>, minute: Minute) -> Readings {
    let mut readings = Readings::default();
    for Series {
        metric,
        server,
        from,
        values,
    } in all
    {
        readings.series.push(SeriesHead {
            metric,
            server,
            minutes_back: minute.0 - from.0,
            length: values.len(),
        });
        let packed = values
            .iter()
            .map(|value| value.map_or(0, |it| it.0.saturating_add(1)));
        readings.values.extend(packed);
    }
    readings
}

fn unpack(readings: Readings, minute: Minute) -> Vec<Series> {
    let mut values = readings
        .values
        .into_iter()
        .map(|packed| packed.checked_sub(1).map(Amount));
    let series = |head: SeriesHead| Series {
        metric: head.metric,
        server: head.server,
        from: Minute(minute.0.saturating_sub(head.minutes_back)),
        values: values.by_ref().take(head.length).collect(),
    };
    readings.series.into_iter().map(series).collect()
}
