//! The log itself: are its readings the cloud's, and does it own up to what was held back?

use tidemark_events::{Event, Metric, Series};

use super::{Case, Verdict, require};
use crate::fault_log::Instant;
use tidemark_sim::cloud::USUAL_MEMORY_USE;

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let mut held_back = 0;
    for (at, commit) in case
        .all
        .log
        .iter()
        .filter(|(_, commit)| commit.group.as_deref() == Some(case.name()))
    {
        for event in &commit.events {
            match event {
                Event::HoldBackStarted(_) => held_back += 1,
                Event::HoldBackEnded { .. } => held_back -= 1,
                Event::MetricsRead { series, .. } => series
                    .iter()
                    .try_for_each(|it| check_readings(case, it, *at))?,
                _ => {}
            }
        }
        if let Some(Event::Decided(it)) = commit.events.first() {
            let is_withheld = it.caps.iter().any(|cap| cap.withheld > 0);
            require(!is_withheld || held_back > 0, *at, "hold-back", || {
                format!("{} of {} granted, with no episode", it.granted, it.asked)
            })?;
        }
    }
    Ok(())
}

/// A value for a minute in which the cloud measured nothing is as wrong as another value.
fn check_readings(case: &Case<'_>, series: &Series, at: Instant) -> Verdict {
    let record = case.cloud.record();
    let minutes = record.sites.get(case.name()).map_or(&[][..], Vec::as_slice);
    let began = minutes
        .first()
        .map_or(0, |minute| minute.time.timestamp() / 60);
    for (minute, logged) in (series.from.0..)
        .zip(&series.values)
        .filter(|(minute, _)| *minute >= began)
    {
        let truth = match series.metric {
            Metric::Cpu => series
                .server
                .and_then(|id| record.servers.get(&id.0)?.cpu_percent.get(&minute).copied()),
            Metric::Memory => Some(100.0 * USUAL_MEMORY_USE),
            Metric::Requests => minutes
                .get((minute - began) as usize)
                .map(|it| it.demand * case.place.site.requests_per_server),
            _ => continue,
        };
        let is_true = logged
            .is_none_or(|logged| truth.is_some_and(|truth| (logged.to_f64() - truth).abs() < 0.01));
        require(is_true, at, "reading", || {
            format!(
                "{} is logged as {logged:?}, and was {truth:?}",
                series.metric
            )
        })?;
    }
    Ok(())
}
