//! Instant queries, to an address or to a source that the file names.

use tidemark_events::Query;
use tidemark_hetzner::Body;
use tidemark_settings::is_valid_name;

use super::answer::{Silence, number};
use super::endpoint::Endpoint;
use super::prometheus_answer::{self, Sample};
use crate::Environment;
use crate::convert::plain;

/// One value takes some 200 bytes.
const LARGEST_VALUE: Body = Body::UpToKib(256);

fn endpoint(environment: &Environment, name_or_url: &str) -> Result<Endpoint, String> {
    let file = environment.file();
    if is_valid_name(name_or_url) {
        let named = file.prometheus.get(name_or_url).cloned();
        return named.ok_or_else(|| format!("the file has no [prometheus.{name_or_url}]"));
    }
    file.host_names.allow(name_or_url)?;
    Ok(Endpoint {
        url: name_or_url.into(),
        ..Endpoint::default()
    })
}

pub(super) async fn samples(
    environment: &Environment,
    source: &str,
    query: &str,
    largest: Body,
) -> Result<Vec<Sample>, String> {
    let endpoint = endpoint(environment, source)?;
    let encoded = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("query", query)
        .finish();
    let request = http::Request::get(format!("{}/api/v1/query?{encoded}", endpoint.url));
    let answer = endpoint.ask(environment, request, largest, prometheus_answer::samples);
    answer.await.map_err(|silence: Silence| silence.cause)
}

/// A metric's query must give exactly one value.
pub(super) async fn one_value(environment: &Environment, query: &Query) -> Result<f64, String> {
    let samples = samples(environment, &query.prometheus, &query.query, LARGEST_VALUE).await?;
    match &samples[..] {
        [] => Err(
            "the query gives no value; check its names, and if no value means zero, add `or vector(0)`"
                .into(),
        ),
        [only] => value_of(only),
        many => Err(format!(
            "the query gives {} values where one is needed; wrap it in sum(...)",
            many.len()
        )),
    }
}

pub(super) fn value_of(sample: &Sample) -> Result<f64, String> {
    number(&sample.value).ok_or_else(|| {
        format!(
            "the query gives {}, which is not a number from 0 up",
            plain(&sample.value)
        )
    })
}
