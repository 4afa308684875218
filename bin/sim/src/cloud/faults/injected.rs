//! Injected faults: which API calls, when, and to what effect.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::Request;

use crate::cloud::Cloud;
use crate::cloud::api::query::Query;
use crate::cloud::faults::effects::Effects;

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
    /// Each minute's metrics are published this many minutes late.
    LateMetrics(u32),
    /// The newest published minute reads a third of its value until the next one is there.
    NewestMinuteLow,
    /// The list still has the servers that were deleted in the last 15 minutes.
    DeletedStillListed,
    /// A server that is taken off the load balancer is back half a minute later.
    TargetPutBack,
    /// The answer has no `Date` of the cloud's clock.
    NoDate,
    /// The answer's `Date` is this many seconds ahead of the cloud's clock.
    DateAhead(i32),
    /// Asking for an existing server by its name gets a 503.
    LookUpFails,
    /// Half of the servers' metrics get a 503 in one minute, and the other half in the next.
    ReadsFailInTurn,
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
        Self {
            method: Some(method.into()),
            path: Some(path.into()),
            query: None,
        }
    }

    pub fn with_query(self, part: &str) -> Self {
        Self {
            query: Some(part.into()),
            ..self
        }
    }

    fn include(&self, request: &Request<Vec<u8>>) -> bool {
        let query = request.uri().query().unwrap_or("");
        self.method
            .as_ref()
            .is_none_or(|m| m.eq_ignore_ascii_case(request.method().as_str()))
            && self
                .path
                .as_ref()
                .is_none_or(|pattern| path_matches(pattern, request.uri().path()))
            && self
                .query
                .as_ref()
                .is_none_or(|part| format!("&{query}&").contains(part))
    }
}

fn path_matches(pattern: &str, path: &str) -> bool {
    let [pattern, path] = [pattern, path].map(|text| text.trim_start_matches("/v1").split('/'));
    pattern.clone().count() == path.clone().count()
        && pattern
            .zip(path)
            .all(|(wanted, found)| wanted == "*" || wanted == found)
}

impl When {
    pub fn always() -> Self {
        Self::default()
    }

    pub fn times(count: u64) -> Self {
        Self {
            at_most: Some(count),
            ..Self::default()
        }
    }

    pub fn between(from: DateTime<Utc>, until: DateTime<Utc>) -> Self {
        Self {
            from: Some(from),
            until: Some(until),
            ..Self::default()
        }
    }
}

impl Effect {
    /// An API error in place of the call's work.
    pub fn error(status: u16, code: &str) -> Self {
        Self::Error {
            status,
            code: code.into(),
            stage: Stage::Before,
        }
    }
}

pub(crate) struct Armed {
    fault: Fault,
    matched: u64,
    fired: u64,
}

impl Cloud {
    pub fn inject(&mut self, fault: Fault) {
        self.faults.push(Armed {
            fault,
            matched: 0,
            fired: 0,
        });
    }

    pub(crate) fn effects_for(&mut self, request: &Request<Vec<u8>>) -> Effects {
        let now = self.now();
        self.faults.retain(|Armed { fault, fired, .. }| {
            fault.when.until.is_none_or(|until| now < until)
                && fault.when.at_most.is_none_or(|most| *fired < most)
        });
        let mut effects = Vec::new();
        for Armed {
            fault,
            matched,
            fired,
        } in &mut self.faults
        {
            let path = request.uri().path();
            let concerned = match &fault.effect {
                Effect::Metrics {
                    server: Some(name), ..
                } => self.servers.values().any(|server| {
                    server.name == *name && path == format!("/v1/servers/{}/metrics", server.id)
                }),
                Effect::Metrics { server: None, .. }
                | Effect::LateMetrics(_)
                | Effect::NewestMinuteLow => path.ends_with("/metrics"),
                Effect::LookUpFails => {
                    let query = Query::parse(request.uri().query().unwrap_or(""));
                    let mut names = self.servers.values().map(|it| it.name.as_str());
                    path == "/v1/servers" && names.any(|name| query.get("name") == Some(name))
                }
                Effect::ReadsFailInTurn => {
                    let mut in_turn = self
                        .servers
                        .keys()
                        .skip((self.now / 60 % 2) as usize)
                        .step_by(2);
                    in_turn.any(|id| path == format!("/v1/servers/{id}/metrics"))
                }
                _ => true,
            };
            let When {
                from,
                skip,
                every_nth,
                ..
            } = fault.when;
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
            *self
                .record
                .faults_met
                .entry(<&str>::from(effect).into())
                .or_default() += 1;
            if let Effect::Error { code, stage, .. } = effect {
                *self
                    .record
                    .faults_met
                    .entry(format!("{code} {stage:?}").to_lowercase())
                    .or_default() += 1;
            }
        }
        Effects(effects)
    }
}
