//! The user's own metrics. No source is read again while a reading of it is under way.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::future::join_all;
use tidemark_engine::load::queue::{self, READ_EVERY};
use tidemark_events::{
    Amount, Event, GroupName, Metric, Minute, Query, QueryName, QueueReading, QueueReadings,
    Settings, Source, Span, Time,
};
use tokio::sync::Mutex;

use super::Polling;
use super::readings::{Answer, gather};
use crate::{GroupHandle, sources};

/// An older count is not used, because the counter may have been reset and have risen again since.
const COUNT_KEPT_FOR: Span = Span::minutes(3);

/// What is remembered of each source between its reads. A restart loses it, and reads again.
#[derive(Default)]
pub(super) struct Watches(RefCell<BTreeMap<(GroupName, QueryName), Rc<Watched>>>);

pub(super) struct Watched {
    name: QueryName,
    query: Query,
    /// The `queue` policy's `delay`, if this is the policy's metric.
    pub delay: Option<Span>,
    pub memory: Mutex<Memory>,
}

#[derive(Default)]
pub(super) struct Memory {
    last: Option<(Time, Result<Amount, String>)>,
    count: Option<(Time, f64)>,
    /// The highest reading since the last figure that was recorded.
    highest: Amount,
    pub queue: QueueReadings,
}

impl Watches {
    /// The group's own metrics that are read. A metric whose settings have changed starts afresh.
    pub fn of(&self, group: &GroupName, settings: &Settings) -> Vec<Rc<Watched>> {
        let (mut all, mut watched) = (self.0.borrow_mut(), Vec::new());
        for (name, query) in &settings.queries {
            let key = (group.clone(), name.clone());
            if !settings.fetches(&Metric::Query(name.clone())) {
                continue;
            }
            let delay = settings.queue.as_ref().map(|it| it.delay);
            if all
                .get(&key)
                .is_none_or(|it| (&it.query, it.delay) != (query, delay))
            {
                let (name, query, memory) = (name.clone(), query.clone(), Mutex::default());
                all.insert(
                    key.clone(),
                    Rc::new(Watched {
                        name,
                        query,
                        delay,
                        memory,
                    }),
                );
            }
            watched.extend(all.get(&key).cloned());
        }
        watched
    }

    pub fn forget_all(&self) {
        self.0.take();
    }
}

impl Watched {
    /// Reads the metric. The minute's read reuses a reading younger than `READ_EVERY`, and a
    /// queue's read reuses a reading from the same second.
    pub async fn read(
        &self,
        polling: &Polling,
        group: &GroupName,
        memory: &mut Memory,
        is_quiet: bool,
    ) -> Result<Amount, String> {
        let (environment, clock) = (&polling.environment, &polling.environment.clock);
        let shared_for = if is_quiet { Span(1) } else { READ_EVERY };
        if let Some((at, figure)) = &memory.last
            && (*at..*at + shared_for).contains(&clock.now())
        {
            memory.highest = memory.highest.max(*figure.as_ref().unwrap_or(&Amount(0)));
            return figure.clone();
        }
        let number =
            sources::read_metric(environment, group, (&self.name, &self.query), is_quiet).await;
        let at = clock.now();
        let number = match number {
            Ok(count) if self.query.counter => rise(memory.count.replace((at, count)), at, count),
            number => number,
        };
        let figure = number.and_then(sources::figure);
        if let Ok(total) = figure {
            memory.highest = memory.highest.max(total);
            if let Some(delay) = self.delay {
                queue::note(&mut memory.queue, QueueReading { at, total }, delay);
            }
        }
        memory.last = Some((at, figure.clone()));
        figure
    }
}

/// The counter's rise per second.
fn rise(earlier: Option<(Time, f64)>, at: Time, count: f64) -> Result<f64, String> {
    match earlier.filter(|(then, _)| *then < at && at <= *then + COUNT_KEPT_FOR) {
        None => Err("a counter needs two readings, and this is its first".into()),
        Some((_, before)) if count < before => {
            Err("the counter fell, as when its program restarts".into())
        }
        Some((then, before)) => Ok((count - before) / f64::from(at.since(then).0)),
    }
}

/// A minute's figure is the highest reading since the last figure, so that scale-in sees every
/// burst.
pub(super) async fn poll(
    polling: &Polling,
    name: &GroupName,
    handle: &GroupHandle,
    minute: Minute,
) {
    let watched = polling
        .views
        .group(name, |group| polling.watches.of(name, group.settings()));
    let watched = watched.unwrap_or_default();
    let ask = async |watched: &Rc<Watched>| {
        let mut memory = watched.memory.lock().await;
        let figure = watched.read(polling, name, &mut memory, false).await;
        let highest = figure.map(|_| std::mem::take(&mut memory.highest));
        let now = polling.environment.clock.now();
        let lasting = watched
            .delay
            .and_then(|delay| queue::lasting_total(&memory.queue, delay, now));
        let fell_at = memory.queue.fell_at;
        drop(memory);
        if let (Ok(_), Some(total)) = (&highest, lasting) {
            let _ = handle
                .record(Event::QueueRead {
                    minute,
                    total,
                    fell_at,
                })
                .await;
        }
        vec![Answer::single(
            Metric::Query(watched.name.clone()),
            None,
            minute,
            highest,
        )]
    };
    let of_one_kind = |source: Source| {
        let of_it = watched.iter().filter(move |it| it.query.source() == source);
        gather(polling, handle, source, minute, of_it.map(&ask))
    };
    join_all([Source::Prometheus, Source::Command, Source::Url].map(of_one_kind)).await;
}
