//! One call to a webhook or the heartbeat. A transport's error may quote the address, so only the
//! status is ever told.

use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use tidemark_hetzner::{Request, Response, Transport};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Answer {
    pub status: Option<StatusCode>,
    pub(super) retry_after: Duration,
}

pub(super) async fn call(transport: &dyn Transport, request: Option<Request>) -> Answer {
    let Some(request) = request else {
        return Answer::default();
    };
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

/// All three services give seconds, and Discord may give a fraction.
fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    Duration::try_from_secs_f64(seconds.trim().parse().ok()?).ok()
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
