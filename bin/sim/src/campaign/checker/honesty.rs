//! The log itself: are its readings the cloud's, and does it own up to what was held back?

use tidemark_events::{Event, Metric};

use super::{Case, Verdict, require};

pub(super) fn check(case: &Case<'_>) -> Verdict {
    let minutes = case.cloud.record().sites.get(case.name()).map_or(&[][..], Vec::as_slice);
    let began = minutes.first().map_or(0, |minute| minute.time.timestamp() / 60);
    let mut held_back = 0;
    for (at, commit) in case.all.log.iter().filter(|(_, commit)| commit.group.as_deref() == Some(case.name())) {
        for event in &commit.events {
            match event {
                Event::HoldBackStarted(_) => held_back += 1,
                Event::HoldBackEnded { .. } => held_back -= 1,
                Event::MetricsRead { series, .. } => {
                    let requests = series.iter().filter(|series| series.metric == Metric::Requests);
                    for (minute, logged) in requests.flat_map(|it| (it.from.0..).zip(&it.values)) {
                        let truth = usize::try_from(minute - began).ok().and_then(|index| minutes.get(index));
                        let Some((logged, truth)) = logged.zip(truth) else { continue };
                        let truth = truth.demand * case.place.site.requests_per_server;
                        require((logged.to_f64() - truth).abs() < 0.01, *at, "reading", || {
                            format!("{logged} requests, not {truth}")
                        })?;
                    }
                }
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
