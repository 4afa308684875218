use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{Method, header};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

use crate::error::scrub;
use crate::{ApiError, Body, Error, Response, Transport, TransportError};

const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// Longer, since a write whose answer is lost costs a look-up.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// A page of 50 servers is about 300 kB.
const LARGEST_ANSWER_KIB: usize = 8 << 10;

/// Which of Hetzner's two rate limits a call counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meter {
    General,
    Action,
    /// Load balancer and firewall actions: reports differ, so the answer's limit has to tell.
    LikelyAction,
}

/// A request, and how to read its answer.
pub struct Call<T> {
    pub meter: Meter,
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) body: Vec<u8>,
    pub(crate) largest_answer_kib: usize,
    pub(crate) read: fn(&[u8]) -> serde_json::Result<T>,
}

impl<T> Call<T> {
    pub(crate) fn get(path: String, read: fn(&[u8]) -> serde_json::Result<T>) -> Self {
        Self {
            meter: Meter::General,
            method: Method::GET,
            path,
            body: Vec::new(),
            largest_answer_kib: LARGEST_ANSWER_KIB,
            read,
        }
    }

    /// With its query.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET
    }
}

pub(crate) fn json<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    // One check of the whole is faster than one of each string.
    serde_json::from_str(str::from_utf8(body).map_err(serde::de::Error::custom)?)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    pub limit: u32,
    pub remaining: u32,
}

/// Error answers carry the rate limit too.
pub struct Outcome<T> {
    pub result: Result<T, Error>,
    pub rate_limit: Option<RateLimit>,
    /// The time on the clock of whoever answered.
    pub date: Option<DateTime<Utc>>,
}

#[derive(Clone)]
pub struct Client {
    transport: Arc<dyn Transport>,
    endpoint: Arc<str>,
    token: Arc<SecretString>,
}

impl Client {
    pub fn new(transport: Arc<dyn Transport>, endpoint: &str, token: SecretString) -> Self {
        Self {
            transport,
            endpoint: endpoint.trim_end_matches('/').into(),
            token: Arc::new(token),
        }
    }

    pub async fn send<T>(&self, call: Call<T>) -> Outcome<T> {
        let read = call.read;
        let response = match self.exchange(call).await {
            Ok(response) => response,
            Err(error) => {
                return Outcome {
                    result: Err(error.into()),
                    rate_limit: None,
                    date: None,
                };
            }
        };
        let token = self.token.expose_secret();
        let result = if response.status().is_success() {
            read(response.body()).map_err(|error| Error::Malformed(malformation(&error, token)))
        } else {
            Err(ApiError::read(response.status(), response.body(), token).into())
        };
        Outcome {
            result,
            rate_limit: rate_limit(&response),
            date: date(&response),
        }
    }

    async fn exchange<T>(&self, call: Call<T>) -> Result<Response, TransportError> {
        let timeout = if call.is_write() {
            WRITE_TIMEOUT
        } else {
            READ_TIMEOUT
        };
        let mut request = http::Request::builder()
            .method(&call.method)
            .extension(Body::UpToKib(call.largest_answer_kib))
            .uri(format!("{}{}", self.endpoint, call.path))
            .header(
                header::AUTHORIZATION,
                format!("Bearer {}", self.token.expose_secret()),
            );
        if !call.body.is_empty() {
            request = request.header(header::CONTENT_TYPE, "application/json");
        }
        let request = request
            .body(call.body)
            .map_err(|error| TransportError::Connection(error.to_string()))?;
        let response = self.transport.send(request, timeout).await?;
        tracing::debug!(
            method = %call.method,
            path = call.path,
            status = response.status().as_u16(),
            correlation_id = header_text(&response, "x-correlation-id"),
            "Hetzner answered"
        );
        Ok(response)
    }
}

/// Serde quotes the value at fault, which in a create's answer could be the root password.
fn malformation(error: &serde_json::Error, token: &str) -> String {
    let text = error.to_string();
    scrub(text.split('"').next().unwrap_or_default().trim_end(), token)
}

fn header_text<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn date(response: &Response) -> Option<DateTime<Utc>> {
    let date = DateTime::parse_from_rfc2822(header_text(response, "date")?).ok()?;
    Some(date.to_utc())
}

fn rate_limit(response: &Response) -> Option<RateLimit> {
    let number = |name| header_text(response, name)?.trim().parse().ok();
    let limit = number("ratelimit-limit").filter(|limit| *limit > 0)?;
    Some(RateLimit {
        limit,
        remaining: number("ratelimit-remaining")?,
    })
}
