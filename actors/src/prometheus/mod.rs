//! Instant queries, to an address or to a source that the file names.

mod answer;
mod source;

use std::collections::BTreeMap;
use std::sync::Arc;

use dashmap::DashMap;
use secrecy::ExposeSecret;
use tidemark_events::{Amount, Problem, Query, Settings};
use tidemark_hetzner::Body;
use tidemark_settings::{is_valid_name, undefined_sources};

use crate::convert::plain;
use crate::{Environment, probe};
pub(crate) use answer::Sample;
pub use source::{Credentials, Source};

/// One value takes some 200 bytes.
const LARGEST_VALUE: Body = Body::UpToKib(256);

/// The file's sources. Settings hold only their names, so no change of settings can send a secret
/// elsewhere.
#[derive(Clone, Default)]
pub struct Sources(Arc<DashMap<String, Source>>);

impl Sources {
    pub fn follow(&self, sources: &BTreeMap<String, Source>) {
        for (name, source) in sources {
            self.0.insert(name.clone(), source.clone());
        }
        self.0.retain(|name, _| sources.contains_key(name));
    }

    pub(crate) fn undefined(&self, settings: &Settings) -> Vec<Problem> {
        let names: Vec<String> = self.0.iter().map(|it| it.key().clone()).collect();
        undefined_sources(settings, &Vec::from_iter(names.iter().map(String::as_str)))
    }

    fn get(&self, name_or_url: &str) -> Result<Source, String> {
        if !is_valid_name(name_or_url) {
            return Ok(Source {
                url: name_or_url.into(),
                ..Source::default()
            });
        }
        let source = self.0.get(name_or_url).map(|it| it.clone());
        source.ok_or_else(|| format!("the file has no [prometheus.{name_or_url}]"))
    }
}

pub(crate) async fn samples(
    environment: &Environment,
    source: &str,
    query: &str,
    largest: Body,
) -> Result<Vec<Sample>, String> {
    if !is_valid_name(source) {
        environment.host_names().allow(source)?;
    }
    let source = environment.prometheus.get(source)?;
    let headers = source.headers()?;
    let encoded = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("query", query)
        .finish();
    let mut request = http::Request::get(format!("{}/api/v1/query?{encoded}", source.url));
    for (name, value) in &headers.values {
        request = request.header(name, value.expose_secret());
    }
    if let Some(roots) = source.roots {
        request = request.extension(roots);
    }
    let response = probe::fetch(environment, request, largest).await;
    let response = response.map_err(|error| error.to_string());
    let samples = response.and_then(|response| answer::samples(&response));
    samples.map_err(|cause| plain(&headers.scrub(cause)))
}

/// A metric's query must give exactly one value.
pub(crate) async fn one_value(environment: &Environment, query: &Query) -> Result<Amount, String> {
    let samples = samples(environment, &query.prometheus, &query.query, LARGEST_VALUE).await?;
    match &samples[..] {
        [] => Err(
            "the query gives no value; check its names, and if that means none, add `or vector(0)`"
                .into(),
        ),
        [only] => only
            .value
            .parse()
            .ok()
            .and_then(Amount::from_f64)
            .ok_or_else(|| only.not_a_number()),
        many => Err(format!(
            "the query gives {} values where one is needed; wrap it in sum(...)",
            many.len()
        )),
    }
}

impl Sample {
    pub fn not_a_number(&self) -> String {
        format!(
            "the query gives {}, which is not a number from 0 up",
            plain(&self.value)
        )
    }
}
