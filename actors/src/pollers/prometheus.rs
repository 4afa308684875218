//! The user's PromQL queries. Each must give exactly one value.

use serde_json::Value;
use tidemark_events::{Amount, GroupName, Metric, Minute, Query, QueryName, Source};
use tidemark_hetzner::{Body, Response};

use super::Polling;
use super::readings::{Answer, gather};
use crate::convert::plain;
use crate::{GroupHandle, probe};

/// One value takes some 200 bytes.
const LARGEST_ANSWER: Body = Body::UpToKib(256);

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
        let encoded = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("query", &query.query)
            .finish();
        let url = format!("{}/api/v1/query?{encoded}", query.prometheus);
        let value = probe::fetch(
            &polling.environment,
            http::Request::get(url),
            LARGEST_ANSWER,
        )
        .await
        .and_then(|response| one_value(&response));
        vec![Answer::single(
            Metric::Query(name.clone()),
            None,
            minute,
            value.map_err(|cause| format!("Prometheus: {cause}")),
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

fn one_value(response: &Response) -> Result<Amount, String> {
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if answer["status"] != "success" {
        return Err(answer["error"].as_str().map_or_else(
            || format!("it answered {} without a result", response.status()),
            plain,
        ));
    }
    if let Some(why) = partial(&answer) {
        return Err(format!("its answer is partial{why}"));
    }
    let result = &answer["data"]["result"];
    let sample = match (
        answer["data"]["resultType"].as_str(),
        result.as_array().map(Vec::as_slice),
    ) {
        (Some("scalar"), _) => result,
        (Some("vector"), Some([only])) => &only["value"],
        (Some("vector"), Some([])) => return Err("the query gives no value".into()),
        (Some("vector"), Some(many)) => {
            return Err(format!(
                "the query gives {} values; wrap it in sum() or max()",
                many.len()
            ));
        }
        _ => return Err("the query gives a range or a text; it must give one number".into()),
    };
    let text = sample[1].as_str().unwrap_or("nothing");
    text.parse().ok().and_then(Amount::from_f64).ok_or_else(|| {
        format!(
            "the query gives {}, which is not a number from 0 up",
            plain(text)
        )
    })
}

/// VictoriaMetrics sets a flag when a store did not answer, and Thanos and Prometheus add a
/// warning. Warnings about the query itself begin with "PromQL".
fn partial(answer: &Value) -> Option<String> {
    if answer["isPartial"] == true {
        return Some(String::new());
    }
    let mut warnings = answer["warnings"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str);
    let warning = warnings.find(|text| !text.starts_with("PromQL"))?;
    Some(format!(" ({})", plain(warning)))
}
