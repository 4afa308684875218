//! Injected faults: which API calls, when, and to what effect.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{Request, Response};
use serde_json::{Value, json};

use super::Cloud;
use super::answer::{ApiError, bytes};

#[derive(Clone, Debug)]
pub struct Fault {
    pub calls: Calls,
    pub when: When,
    pub effect: Effect,
}

/// A field left `None` matches every call.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    pub method: Option<String>,
    /// With or without `/v1`. A `*` stands for one segment, as in `/servers/*/metrics`.
    pub path: Option<String>,
    /// Looked for in the raw query with `&` on both ends, so `&page=2&` is exact.
    pub query: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct When {
    pub from: Option<DateTime<Utc>>,
    /// Exclusive.
    pub until: Option<DateTime<Utc>>,
    /// Matches within the window to let through first.
    pub skip: u64,
    pub at_most: Option<u64>,
    /// Of the matches left after `skip`, only the nth, the 2nth and so on.
    pub every_nth: Option<u64>,
}

/// Whether a call fails before or after it has done its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Before,
    After,
}

/// Several effects can meet in one call. Of two failures, the one injected first wins.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Error {
        status: u16,
        code: String,
        stage: Stage,
    },
    /// A proxy's page, not JSON.
    Bare {
        status: u16,
        stage: Stage,
    },
    Drop(Stage),
    /// The work is done at once; only the answer is late.
    Delay(Duration),
    /// The body breaks off halfway.
    Garble,
    /// For every source, or only for the server of this name.
    Metrics {
        fault: MetricsFault,
        server: Option<String>,
    },
    /// The action with this command, such as `start_server`, fails and does nothing.
    FailAction(String),
    SlowNetworkAttach(Duration),
    /// A 429 whose message quotes the first 32 characters of the token.
    RateLimitQuotingToken,
    /// Old fields are gone, and there are new fields and enum values.
    SchemaDrift,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricsFault {
    NotANumber,
    EmptyValues,
    NoSeries,
    MissingEveryNthMinute(u32),
    /// This step in seconds, whatever was asked for.
    Step(u32),
}

impl Calls {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn to(method: &str, path: &str) -> Self {
        Self { method: Some(method.into()), path: Some(path.into()), query: None }
    }

    pub fn with_query(self, part: &str) -> Self {
        Self { query: Some(part.into()), ..self }
    }

    fn include(&self, request: &Request<Vec<u8>>) -> bool {
        let query = request.uri().query().unwrap_or("");
        self.method.as_ref().is_none_or(|m| m.eq_ignore_ascii_case(request.method().as_str()))
            && self.path.as_ref().is_none_or(|pattern| path_matches(pattern, request.uri().path()))
            && self.query.as_ref().is_none_or(|part| format!("&{query}&").contains(part))
    }
}

fn path_matches(pattern: &str, path: &str) -> bool {
    let [pattern, path] = [pattern, path].map(|text| text.trim_start_matches("/v1").split('/'));
    pattern.clone().count() == path.clone().count()
        && pattern.zip(path).all(|(wanted, found)| wanted == "*" || wanted == found)
}

impl When {
    pub fn always() -> Self {
        Self::default()
    }

    pub fn times(count: u64) -> Self {
        Self { at_most: Some(count), ..Self::default() }
    }

    pub fn between(from: DateTime<Utc>, until: DateTime<Utc>) -> Self {
        Self { from: Some(from), until: Some(until), ..Self::default() }
    }
}

impl Effect {
    /// An API error in place of the call's work.
    pub fn error(status: u16, code: &str) -> Self {
        Self::Error { status, code: code.into(), stage: Stage::Before }
    }
}

pub(super) struct Armed {
    fault: Fault,
    matched: u64,
    fired: u64,
}

impl Cloud {
    pub fn inject(&mut self, fault: Fault) {
        self.faults.push(Armed { fault, matched: 0, fired: 0 });
    }

    /// Withdraws injected faults. What a lever changed stays changed.
    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    pub(super) fn effects_for(&mut self, request: &Request<Vec<u8>>) -> Effects {
        let now = self.now();
        self.faults.retain(|Armed { fault, fired, .. }| {
            fault.when.until.is_none_or(|until| now < until) && fault.when.at_most.is_none_or(|most| *fired < most)
        });
        let mut effects = Vec::new();
        for Armed { fault, matched, fired } in &mut self.faults {
            let path = request.uri().path();
            let concerned = match &fault.effect {
                Effect::Metrics { server: Some(name), .. } => self
                    .servers
                    .values()
                    .any(|server| server.name == *name && path == format!("/v1/servers/{}/metrics", server.id)),
                Effect::Metrics { server: None, .. } => path.ends_with("/metrics"),
                _ => true,
            };
            let When { from, skip, every_nth, .. } = fault.when;
            if concerned && from.is_none_or(|from| from <= now) && fault.calls.include(request) {
                *matched += 1;
                if *matched > skip && (*matched - skip).is_multiple_of(every_nth.unwrap_or(1)) {
                    *fired += 1;
                    effects.push(fault.effect.clone());
                }
            }
        }
        self.record.counters.faulted += u64::from(!effects.is_empty());
        for effect in &effects {
            *self.record.faults_met.entry(<&str>::from(effect).into()).or_default() += 1;
            if let Effect::Error { code, stage, .. } = effect {
                *self.record.faults_met.entry(format!("{code} {stage:?}").to_lowercase()).or_default() += 1;
            }
        }
        Effects(effects)
    }
}

/// The effects that apply to one call.
pub(super) struct Effects(Vec<Effect>);

impl Effects {
    /// What to send in place of the answer, if the call fails at this stage.
    pub fn failure(&self, at: Stage) -> Option<Option<Response<Vec<u8>>>> {
        self.0.iter().find_map(|effect| match effect {
            Effect::Error { status, code, stage } if *stage == at => {
                Some(Some(ApiError::new(*status, code, code.replace('_', " ")).into_response()))
            }
            Effect::Bare { status, stage } if *stage == at => {
                let page = format!("<html><body><h1>{status}</h1></body></html>");
                Some(Some(bytes(*status, "text/html", page.into_bytes())))
            }
            Effect::Drop(stage) if *stage == at => Some(None),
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

    pub fn network_attach_time(&self) -> Option<Duration> {
        self.0.iter().find_map(|effect| match effect {
            Effect::SlowNetworkAttach(time) => Some(*time),
            _ => None,
        })
    }

    pub fn fails_action(&self, command: &str) -> bool {
        self.0.iter().any(|effect| matches!(effect, Effect::FailAction(name) if name == command))
    }

    pub fn spoil_the_answer(&self) -> bool {
        self.0.contains(&Effect::Garble)
            || self.metrics().is_some_and(|it| !matches!(it, MetricsFault::MissingEveryNthMinute(_)))
    }

    pub fn quotes_token(&self) -> bool {
        self.0.contains(&Effect::RateLimitQuotingToken)
    }
}

/// Changes only what an autoscaler can do without, so that a tolerant client keeps working.
fn drift(key: &str, value: &mut Value) {
    const DROPPED: [&str; 6] =
        ["deprecated", "included_traffic", "backup_window", "rescue_enabled", "iso", "floating_ip"];
    match value {
        // The keys of these two are data, not fields.
        _ if matches!(key, "labels" | "time_series") => {}
        Value::Object(fields) => {
            fields.retain(|name, _| !(DROPPED.contains(&name.as_str()) || (key == "server" && name == "ip")));
            fields.iter_mut().for_each(|(name, field)| drift(name, field));
            fields.insert("added_later".into(), json!({"values": [1, null]}));
            if key == "algorithm" {
                fields.insert("type".into(), json!("added_later"));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drift(key, item)),
        _ if matches!(key, "os_flavor" | "cpu_type" | "storage_type" | "category" | "detail") => {
            *value = json!("added_later");
        }
        _ => {}
    }
}
