//! One call to a webhook or the heartbeat. Only the status is reported, because a transport's error
//! may quote the secret address.

use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use tidemark_hetzner::{Body, Request, Response, Transport};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Answer {
    pub status: Option<StatusCode>,
    pub(super) retry_after: Duration,
}

pub(super) async fn call(transport: &dyn Transport, request: Option<Request>) -> Answer {
    let Some(mut request) = request else {
        return Answer::default();
    };
    request.extensions_mut().insert(Body::OfRateLimit);
    match transport.send(request, TIMEOUT).await {
        Ok(response) => Answer {
            status: Some(response.status()),
            retry_after: retry_after(&response)
                .unwrap_or_default()
                .min(LONGEST_RETRY_AFTER),
        },
        Err(_) => Answer::default(),
    }
}

/// The wait that the service asks for, in seconds. The body's figure comes first, because Discord's
/// header may be in milliseconds.
fn retry_after(response: &Response) -> Option<Duration> {
    let body: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let in_header = || {
        let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
        text.trim().parse().ok()
    };
    Duration::try_from_secs_f64(body["retry_after"].as_f64().or_else(in_header)?).ok()
}

impl Answer {
    pub fn failure(&self) -> Option<String> {
        match self.status {
            Some(status) if status.is_success() => None,
            Some(status) => Some(status.to_string()),
            None => Some("no answer".into()),
        }
    }
}
