//! The user's own numbers: a metric, or a server's jobs. Each is read by a PromQL query, by a
//! command or from a URL.

mod answer;
pub(crate) mod busy;
mod endpoint;
mod in_the_file;
mod prometheus;
mod prometheus_answer;

use tidemark_events::{Amount, GroupName, Query, QueryName};

use crate::Environment;
pub use endpoint::{Credentials, Endpoint};
pub use in_the_file::{Described, PLACEHOLDERS};

/// What a metric's source says now. For a counter that is its count, and not yet a figure.
pub(crate) async fn read_metric(
    environment: &Environment,
    group: &GroupName,
    (name, query): (&QueryName, &Query),
    is_quiet: bool,
) -> Result<f64, String> {
    if query.in_the_file.is_none() {
        let value = prometheus::one_value(environment, query).await;
        return value.map_err(|cause| format!("Prometheus: {cause}"));
    }
    let read = in_the_file::Read {
        group,
        key: &format!("metrics.{name}"),
        server: None,
        is_quiet,
    };
    let number = read.number(environment).await.map_err(|it| it.cause)?;
    figure(number).map(|_| number)
}

pub(crate) fn figure(number: f64) -> Result<Amount, String> {
    Amount::from_f64(number).ok_or_else(|| format!("its value is over {}", Amount::LARGEST))
}
