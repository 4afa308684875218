//! Gathers one source's answers into as few events as the deadline allows.

use std::pin::pin;

use futures::{StreamExt, stream};
use tidemark_engine::load::polling::DEADLINE_SECOND;
use tidemark_events::{Amount, Event, Metric, Minute, Miss, Series, ServerId, Source};

use super::Polling;
use crate::GroupHandle;

const CALLS_AT_ONCE: usize = 64;
/// The answers that are in by this second are recorded at once, so that one slow server does not
/// keep the other readings from the decision.
const CUT_OFF_SECOND: i64 = DEADLINE_SECOND - 5;

/// One metric of one source: its values from a minute on, or why there are none.
pub(super) struct Answer {
    pub metric: Metric,
    pub server: Option<ServerId>,
    pub values: Result<(Minute, Vec<Option<Amount>>), String>,
}

impl Answer {
    pub fn single(
        metric: Metric,
        server: Option<ServerId>,
        minute: Minute,
        value: Result<Amount, String>,
    ) -> Self {
        Self {
            metric,
            server,
            values: value.map(|value| (minute, vec![Some(value)])),
        }
    }
}

pub(super) async fn gather(
    polling: &Polling,
    handle: &GroupHandle,
    source: Source,
    minute: Minute,
    calls: impl IntoIterator<Item = impl Future<Output = Vec<Answer>>>,
) {
    let mut answers = pin!(stream::iter(calls).buffer_unordered(CALLS_AT_ONCE).fuse());
    let cut_off = polling
        .environment
        .clock
        .sleep_until(minute.second(CUT_OFF_SECOND));
    record(
        handle,
        source,
        minute,
        answers.as_mut().take_until(cut_off).concat().await,
    )
    .await;
    record(handle, source, minute, answers.concat().await).await;
}

pub(super) async fn record(
    handle: &GroupHandle,
    source: Source,
    minute: Minute,
    mut answers: Vec<Answer>,
) {
    if answers.is_empty() {
        return;
    }
    answers.sort_by(|one, other| (&one.metric, one.server).cmp(&(&other.metric, other.server)));
    let (mut series, mut misses) = (Vec::new(), Vec::<Miss>::new());
    for Answer {
        metric,
        server,
        values,
    } in answers
    {
        match values {
            Ok((from, values)) => series.push(Series {
                metric,
                server,
                from,
                values,
            }),
            Err(cause) => match misses
                .iter_mut()
                .find(|miss| miss.metric == metric && miss.cause == cause)
            {
                Some(miss) => miss.servers.extend(server),
                None => misses.push(Miss {
                    metric,
                    servers: server.into_iter().collect(),
                    cause,
                }),
            },
        }
    }
    let _ = handle
        .record(Event::MetricsRead {
            source,
            minute,
            series,
            misses,
        })
        .await;
}
