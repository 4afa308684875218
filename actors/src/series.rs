//! From Hetzner's answers about metrics to one value a minute.

use tidemark_events::{Amount, Metric, Minute, ServerId, Time};
use tidemark_hetzner::Metrics;
use tidemark_hetzner::calls::Measured;

const BYTES_PER_MEGABYTE: f64 = 1e6;

pub(crate) fn server_of(measured: Measured) -> Option<ServerId> {
    match measured {
        Measured::Server(id) => Some(ServerId(id)),
        Measured::LoadBalancer(_) => None,
    }
}

/// The type to ask for, the series that add up to the metric, and how many series the type has.
pub(crate) fn wire_names(metric: &Metric) -> (&'static str, &'static [&'static str], u32) {
    match metric {
        Metric::Network => (
            "network",
            &["network.0.bandwidth.in", "network.0.bandwidth.out"],
            4,
        ),
        Metric::Requests => ("requests_per_second", &["requests_per_second"], 1),
        Metric::Connections => ("open_connections", &["open_connections"], 1),
        Metric::Bandwidth => ("bandwidth", &["bandwidth.in", "bandwidth.out"], 2),
        _ => ("cpu", &["cpu"], 1),
    }
}

/// A value for each minute from `from` to `until`. A sum is missing if any of its parts is.
pub(crate) fn values(
    answer: &Metrics,
    metric: &Metric,
    from: Minute,
    until: Minute,
) -> Result<Vec<Option<Amount>>, String> {
    if answer.step != 60.0 {
        return Err(format!(
            "Hetzner answered with a step of {} s instead of 60",
            answer.step
        ));
    }
    let parts = wire_names(metric).1;
    let units = if matches!(metric, Metric::Network | Metric::Bandwidth) {
        BYTES_PER_MEGABYTE
    } else {
        1.0
    };
    let mut sums = vec![Some(0.0); from.through(until).count()];
    for part in parts {
        let mut values = vec![None; sums.len()];
        for (seconds, value) in answer.points(part) {
            let index = usize::try_from(
                Time(seconds.round() as i64)
                    .minute()
                    .0
                    .saturating_sub(from.0),
            );
            if let Some(slot) = index.ok().and_then(|index| values.get_mut(index)) {
                *slot = Some(value).filter(|value| *value >= 0.0);
            }
        }
        sums = sums
            .into_iter()
            .zip(values)
            .map(|(sum, value)| Some(sum? + value?))
            .collect();
    }
    Ok(sums
        .into_iter()
        .map(|sum| Amount::from_f64(sum? / units))
        .collect())
}
