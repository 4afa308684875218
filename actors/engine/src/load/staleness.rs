//! When a metric is stale, and why.

use tidemark_events::{Metric, Minute, Reason, Warning};

use super::metrics::Metrics;
use super::source::{SourceState, USUAL_LAG_MINUTES};
use super::state::Load;

/// A metric is stale this long after a figure was due.
const GRACE_MINUTES: u32 = 2;

/// Whether a metric whose newest figure is of `last` is stale.
pub fn is_overdue(metrics: Metrics<'_>, metric: &Metric, last: Minute, now: Minute) -> bool {
    let source = metric.source();
    let due = last + metrics.interval_of(source) + metrics.load.delay_minutes(source);
    now >= due + GRACE_MINUTES
}

/// The warning that a source which a rule reads is steadily later than usual.
pub fn late_warning(metrics: Metrics<'_>) -> Option<Warning> {
    let sources = metrics
        .setup
        .scale_out_rules()
        .filter_map(|rule| metrics.load.source(rule.metric.source()));
    let minutes = sources.map(SourceState::lag_minutes).max()?;
    (minutes > USUAL_LAG_MINUTES).then_some(Warning::MetricsLate { minutes })
}

/// Why a metric that has recent figures leaves its windows unmeasured.
pub fn cause_of_gaps(load: &Load, metric: &Metric) -> Reason {
    Reason::Gaps(load.misses.get(metric).map(|miss| miss.cause.clone()))
}

/// Why a metric is stale now.
pub fn present_cause(load: &Load, metric: &Metric) -> Reason {
    let due = load.history.end() - 1 - load.delay_minutes(metric.source());
    let newest = load.history.newest_figure(metric);
    match load.gaps.has_lasted(metric) && newest.is_some_and(|it| due <= it + GRACE_MINUTES) {
        true => cause_of_gaps(load, metric),
        false => cause(load, metric),
    }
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
