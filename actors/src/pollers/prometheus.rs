//! The user's PromQL queries.

use tidemark_events::{GroupName, Metric, Minute, Query, QueryName, Source};

use super::Polling;
use super::readings::{Answer, gather};
use crate::GroupHandle;
use crate::prometheus::one_value;

pub(super) async fn poll(
    polling: &Polling,
    name: &GroupName,
    handle: &GroupHandle,
    minute: Minute,
) {
    let queries = polling
        .views
        .group(name, |group| group.settings().queries.clone())
        .unwrap_or_default();
    let ask = async |(name, query): (&QueryName, &Query)| {
        let value = one_value(&polling.environment, query).await;
        let value = value.map_err(|cause| format!("Prometheus: {cause}"));
        vec![Answer::single(
            Metric::Query(name.clone()),
            None,
            minute,
            value,
        )]
    };
    gather(
        polling,
        handle,
        Source::Prometheus,
        minute,
        queries.iter().map(ask),
    )
    .await;
}
