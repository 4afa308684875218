//! Hooks that take simulated time, and fail or hang when told to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::FutureExt;
use futures::future::{BoxFuture, pending, ready};
use serde_json::{Value, json};
use tidemark_actors::Clock;
use tidemark_actors::hooks::{HookCall, HookResult, HookRunner, Occasion};
use tidemark_events::{Hook, HookExit, HookOutcome};

use super::SharedCloud;

const RUN_TIME: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookFault {
    Fails,
    /// It does its work, and then fails.
    FailsLate,
    Hangs,
}

#[derive(Clone, Debug)]
pub struct HookRecord {
    pub hook: Hook,
    /// For `route`, the group.
    pub server: String,
    /// The servers that `route` was given.
    pub listed: Vec<u64>,
    pub started: DateTime<Utc>,
    pub succeeded: Option<DateTime<Utc>>,
    /// Its `TIDEMARK_` variables.
    pub facts: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct HookScript {
    /// Each lasts until its time.
    pub faults: Vec<(Hook, HookFault, DateTime<Utc>)>,
    pub runs: Vec<HookRecord>,
}

/// It outlives the simulated process. `before_create` prints `{"key": "key-for-NAME"}`,
/// `before_remove` stops the server's worker, `before_serve` starts it again, `route` sets the
/// site's proxy, and `deploy` installs the release.
#[derive(Clone, Default)]
pub struct SimulatedHooks(Arc<Mutex<HookScript>>);

impl SimulatedHooks {
    pub fn lock(&self) -> MutexGuard<'_, HookScript> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct SimulatedRunner {
    pub hooks: SimulatedHooks,
    pub clock: Arc<dyn Clock>,
    pub clouds: Vec<SharedCloud>,
}

fn act(
    clouds: &[SharedCloud],
    hook: Hook,
    server: &str,
    (listed, release): (&[u64], &str),
    now: DateTime<Utc>,
) -> bool {
    let mut was_found = false;
    for cloud in clouds {
        let mut cloud = cloud.lock();
        cloud.advance(now);
        // The server is in one of the clouds at most.
        let outcome = match hook {
            Hook::BeforeRemove => cloud.stop_worker(server),
            Hook::BeforeServe => cloud.start_worker(server),
            Hook::Deploy => cloud.install_release(server, release),
            Hook::Route => cloud.set_proxy(server, listed.to_vec()),
            _ => Ok(()),
        };
        was_found |= outcome.is_ok();
    }
    was_found
}

impl HookRunner for SimulatedRunner {
    fn run(&self, call: HookCall) -> BoxFuture<'static, HookResult> {
        // A rehearsal's sources are queries and URLs.
        let (hook, server) = match &call.occasion {
            Occasion::Hook(hook, server) => (*hook, server.to_string()),
            Occasion::Route(group) => (Hook::Route, group.to_string()),
            Occasion::Reading { .. } => {
                let exit = HookExit::without_code(HookOutcome::NotStarted);
                return ready(HookResult {
                    exit,
                    output: Vec::new(),
                })
                .boxed();
            }
        };
        let input: Value = serde_json::from_slice(&call.input).unwrap_or_default();
        let listed = input["servers"].as_array().into_iter().flatten();
        let listed: Vec<u64> = listed.filter_map(|it| it["id"].as_u64()).collect();
        let (hooks, clock) = (self.hooks.clone(), self.clock.clone());
        let (mut script, now) = (self.hooks.lock(), clock.instant());
        let mut faults = script.faults.iter();
        let fault = faults
            .find(|(faulty, _, until)| *faulty == hook && now < *until)
            .map(|it| it.1);
        let variables = call.variables.texts().into_iter();
        let facts = variables.filter(|(name, _)| name.starts_with("TIDEMARK_"));
        let release = call
            .variables
            .texts()
            .get("TIDEMARK_RELEASE")
            .map_or(String::new(), |it| (*it).into());
        let index = script.runs.len();
        script.runs.push(HookRecord {
            hook,
            server: server.clone(),
            listed: listed.clone(),
            started: now,
            succeeded: None,
            facts: facts
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        });

        let clouds = self.clouds.clone();
        async move {
            tokio::time::sleep(RUN_TIME).await;
            let code = match fault {
                Some(HookFault::Hangs) => pending().await,
                Some(HookFault::Fails) => 3,
                Some(HookFault::FailsLate) => {
                    act(&clouds, hook, &server, (&listed, &release), clock.instant());
                    3
                }
                None => {
                    let now = clock.instant();
                    let was_found = act(&clouds, hook, &server, (&listed, &release), now);
                    // As ssh fails for a server that is gone.
                    if hook == Hook::Deploy && !was_found {
                        255
                    } else {
                        hooks.lock().runs[index].succeeded = Some(now);
                        0
                    }
                }
            };
            let output = json!({ "key": format!("key-for-{server}") });
            HookResult {
                exit: HookExit::with_code(Some(code)),
                output: output.to_string().into(),
            }
        }
        .boxed()
    }
}
