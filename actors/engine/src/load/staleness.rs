//! When a metric is stale, and why.

use tidemark_events::{Metric, Minute, Reason};

use super::metrics::Metrics;
use super::state::Load;

/// A metric is stale this long after a figure was due.
const GRACE_MINUTES: u32 = 2;

/// Whether a metric whose newest figure is of `last` is stale.
pub fn is_overdue(metrics: Metrics<'_>, metric: &Metric, last: Minute, now: Minute) -> bool {
    let source = metric.source();
    let due = last + metrics.interval_of(source) + metrics.load.delay_minutes(source);
    now >= due + GRACE_MINUTES
}

/// Why the metric has no recent figure.
pub fn cause(load: &Load, metric: &Metric) -> Reason {
    if let Some(miss) = load.misses.get(metric) {
        return Reason::Text(miss.cause.clone());
    }
    let history = &load.history;
    if history
        .counted(history.end() - 1)
        .is_some_and(|it| it.servers.is_empty())
    {
        return Reason::NoCountedServer;
    }
    match history.newest_reading(metric, None) {
        None => Reason::NotRead,
        Some((read, _)) if history.figure(metric, read).is_some() => Reason::NothingNewer(read),
        Some((read, _))
            if history
                .counted(read)
                .is_some_and(|it| it.servers.is_empty()) =>
        {
            Reason::NoCountedServer
        }
        Some(_) => Reason::TooFewReadings,
    }
}
