//! What the faults that meet in one call make of its answer.

use std::time::Duration;

use http::Response;
use serde_json::{Value, json};

use crate::cloud::api::answer::{ApiError, bytes};
use crate::cloud::{Effect, MetricsFault, Stage};

/// The effects that apply to one call.
pub(crate) struct Effects(pub Vec<Effect>);

impl Effects {
    /// What to send in place of the answer, if the call fails at this stage.
    pub fn failure(&self, at: Stage) -> Option<Option<Response<Vec<u8>>>> {
        self.0.iter().find_map(|effect| match effect {
            Effect::Error {
                status,
                code,
                stage,
            } if *stage == at => Some(Some(
                ApiError::new(*status, code, code.replace('_', " ")).into_response(),
            )),
            Effect::Bare { status, stage } if *stage == at => {
                let page = format!("<html><body><h1>{status}</h1></body></html>");
                Some(Some(bytes(*status, "text/html", page.into_bytes())))
            }
            Effect::Drop(stage) if *stage == at => Some(None),
            Effect::LookUpFails | Effect::ReadsFailInTurn if at == Stage::Before => Some(Some(
                ApiError::new(503, "unavailable", "unavailable").into_response(),
            )),
            _ => None,
        })
    }

    pub fn distort(&self, mut response: Response<Vec<u8>>) -> Response<Vec<u8>> {
        let body = response.body_mut();
        if self.0.contains(&Effect::SchemaDrift)
            && let Ok(mut document) = serde_json::from_slice(body)
        {
            drift("", &mut document);
            *body = document.to_string().into_bytes();
        }
        if self.0.contains(&Effect::Garble) {
            body.truncate(body.len() / 2);
        }
        response
    }

    pub fn delay(&self) -> Duration {
        let delays = self.0.iter().filter_map(|effect| match effect {
            Effect::Delay(delay) => Some(*delay),
            _ => None,
        });
        delays.sum()
    }

    pub fn metrics(&self) -> Option<MetricsFault> {
        self.0.iter().find_map(|effect| match effect {
            Effect::Metrics { fault, .. } => Some(*fault),
            _ => None,
        })
    }

    pub fn with(&self, another: Option<Effect>) -> Self {
        Self(self.0.iter().cloned().chain(another).collect())
    }

    pub fn late_minutes(&self) -> i64 {
        let delays = self.0.iter().filter_map(|effect| match effect {
            Effect::LateMetrics(minutes) => Some(i64::from(*minutes)),
            _ => None,
        });
        delays.max().unwrap_or(0)
    }

    pub fn date_ahead(&self) -> i64 {
        let first = self.0.iter().find_map(|effect| match effect {
            Effect::DateAhead(seconds) => Some(i64::from(*seconds)),
            _ => None,
        });
        first.unwrap_or(0)
    }

    pub fn network_attach_time(&self) -> Option<Duration> {
        self.0.iter().find_map(|effect| match effect {
            Effect::SlowNetworkAttach(time) => Some(*time),
            _ => None,
        })
    }

    pub fn fails_action(&self, command: &str) -> bool {
        self.0
            .iter()
            .any(|effect| matches!(effect, Effect::FailAction(name) if name == command))
    }

    pub fn spoil_the_answer(&self) -> bool {
        self.0.contains(&Effect::Garble)
            || self
                .metrics()
                .is_some_and(|it| !matches!(it, MetricsFault::MissingEveryNthMinute(_)))
    }

    pub fn quotes_token(&self) -> bool {
        self.0.contains(&Effect::RateLimitQuotingToken)
    }
}

/// Changes only what an autoscaler can do without, so that a tolerant client keeps working.
fn drift(key: &str, value: &mut Value) {
    const DROPPED: [&str; 6] = [
        "deprecated",
        "included_traffic",
        "backup_window",
        "rescue_enabled",
        "iso",
        "floating_ip",
    ];
    match value {
        // The keys of these two are data, not fields.
        _ if matches!(key, "labels" | "time_series") => {}
        Value::Object(fields) => {
            fields.retain(|name, _| {
                !(DROPPED.contains(&name.as_str()) || (key == "server" && name == "ip"))
            });
            fields
                .iter_mut()
                .for_each(|(name, field)| drift(name, field));
            fields.insert("added_later".into(), json!({"values": [1, null]}));
            if key == "algorithm" {
                fields.insert("type".into(), json!("added_later"));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drift(key, item)),
        _ if matches!(
            key,
            "os_flavor" | "cpu_type" | "storage_type" | "category" | "detail"
        ) =>
        {
            *value = json!("added_later");
        }
        _ => {}
    }
}
