//! The user's Prometheus. It has the jobs that wait at each site, and those that run on each server.

use super::server::Status;
use std::time::Duration;

use http::{Request, Response};
use serde_json::{Value, json};

use super::api::answer::bytes;
use super::api::query::Query;
use super::{Cloud, Reply, Source};

/// Prometheus answers under this path, on the API's own host.
pub const PROMETHEUS_PATH: &str = "/prometheus";

/// A series for each worker that runs, with its private or else its public address as `instance`.
pub const RUNNING_JOBS_QUERY: &str = "running_jobs";
/// The jobs that wait when one server is flat out.
pub const JOBS_PER_SERVER: f64 = 40.0;

/// Each way in which a query comes to no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case", prefix = "query_")]
pub enum QueryFault {
    Dropped,
    TooSlow,
    Failed,
    NoValue,
    TwoValues,
    NotANumber,
    Negative,
    /// One store did not answer, so the value is a tenth of the true one.
    Partial,
}

/// The PromQL for a site's waiting jobs.
pub fn jobs_query(site: &str, per_server: bool) -> String {
    let aggregate = if per_server { "avg" } else { "sum" };
    format!("{aggregate}(waiting_jobs{{site=\"{site}\"}})")
}

impl Cloud {
    /// It lasts until it is called off with `None`.
    pub fn set_query_fault(&mut self, fault: Option<QueryFault>) {
        self.query_fault = fault;
    }

    pub(crate) fn ask_prometheus(&mut self, request: &Request<Vec<u8>>) -> Reply {
        let query = Query::parse(request.uri().query().unwrap_or(""));
        let found = query.get("query").and_then(|text| self.evaluate(text));
        let Some(fault) = self.query_fault else {
            if query.get("query") == Some(RUNNING_JOBS_QUERY) {
                return Reply::at_once(Some(self.running_jobs()));
            }
            if let Some((site, value)) = found.clone() {
                self.note_reading(Source::Prometheus(site), self.now.div_euclid(60), value);
            }
            let values = Vec::from_iter(found.map(|(_, value)| value));
            return Reply::at_once(Some(self.vector(&values)));
        };
        let name: &str = fault.into();
        *self.record.faults_met.entry(name.into()).or_default() += 1;
        let value = found.map_or(0.0, |(_, value)| value);
        let response = match fault {
            QueryFault::Dropped => None,
            QueryFault::TooSlow => Some(self.vector(&[value])),
            QueryFault::Failed => Some(answer(
                503,
                &json!({ "status": "error", "errorType": "timeout", "error": "query timed out" }),
            )),
            QueryFault::NoValue => Some(self.vector(&[])),
            QueryFault::TwoValues => Some(self.vector(&[value, value])),
            QueryFault::NotANumber => Some(self.vector(&[f64::NAN])),
            QueryFault::Negative => Some(self.vector(&[-1.0])),
            QueryFault::Partial => {
                let mut body = self.vector_body(&[value / 10.0]);
                body["isPartial"] = true.into();
                Some(answer(200, &body))
            }
        };
        let delay = match fault {
            QueryFault::TooSlow => Duration::from_secs(120),
            _ => Duration::ZERO,
        };
        Reply::after(delay, response)
    }

    /// The site that the query is about, and its value. The mean of no servers has none.
    fn evaluate(&self, query: &str) -> Option<(String, f64)> {
        for (site, minutes) in &self.record.sites {
            let minute = minutes.last()?;
            let jobs = minute.demand * JOBS_PER_SERVER;
            if query == jobs_query(site, false) {
                return Some((site.clone(), jobs));
            }
            if query == jobs_query(site, true) && minute.serving > 0 {
                return Some((site.clone(), jobs / f64::from(minute.serving)));
            }
        }
        None
    }

    fn running_jobs(&self) -> Response<Vec<u8>> {
        let mut result = Vec::new();
        for server in self
            .servers
            .values()
            .filter(|it| it.status == Status::Running && it.worker.has_series(self.now))
        {
            let instance = server
                .private_ip()
                .or(server.public_ip())
                .map(|it| format!("{it}:9100"));
            let jobs = server.worker.reported_jobs(self.now).to_string();
            result.push(json!({ "metric": { "instance": instance, "name": server.name }, "value": [self.now, jobs] }));
        }
        answer(
            200,
            &json!({ "status": "success", "data": { "resultType": "vector", "result": result } }),
        )
    }

    fn vector(&self, values: &[f64]) -> Response<Vec<u8>> {
        answer(200, &self.vector_body(values))
    }

    fn vector_body(&self, values: &[f64]) -> Value {
        let sample = |value: &f64| json!({ "metric": {}, "value": [self.now, value.to_string()] });
        let result: Vec<Value> = values.iter().map(sample).collect();
        let data = json!({ "resultType": "vector", "result": result });
        json!({ "status": "success", "data": data })
    }
}

fn answer(status: u16, body: &Value) -> Response<Vec<u8>> {
    bytes(status, "application/json", body.to_string().into_bytes())
}
