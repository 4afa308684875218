//! A drill's report. It holds no secret and no address, so that it can be pasted anywhere.

use serde::{Deserialize, Serialize};
use tidemark_engine::Group;
use tidemark_engine::server::Drill;
use tidemark_engine::server::drill;
use tidemark_events::{DrillFailure, DrillStep, ServerName, Time};
use utoipa::ToSchema;

use super::assumptions::{self, Assumption};
use crate::words;
use crate::words::drill::{UNTESTED, how_to_test, is_a_stop};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DrillView {
    /// It has ended, and every step has passed.
    pub ok: bool,
    /// It was cut short before any step had failed.
    #[serde(default)]
    pub stopped: bool,
    /// A `ready` probe or the load balancer found the application working.
    #[serde(default)]
    pub application_tested: bool,
    #[schema(value_type = String)]
    pub server: ServerName,
    #[schema(value_type = String)]
    pub began: Time,
    #[schema(value_type = Option<String>)]
    pub ended: Option<Time>,
    pub text: String,
    pub steps: Vec<StepView>,
    pub assumptions: Vec<Assumption>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StepView {
    #[schema(value_type = String)]
    pub name: DrillStep,
    pub ok: bool,
    /// The drill was cut short here.
    #[serde(default)]
    pub stopped: bool,
    #[schema(value_type = String)]
    pub ended: Time,
    /// Since the step before it ended.
    pub seconds: u32,
    pub cause: Option<String>,
    /// What to look at, if it failed.
    pub setting: Option<String>,
}

impl DrillView {
    pub fn of(group: &Group) -> Option<Self> {
        let drill = group.servers.drill.as_ref()?;
        Some(Self {
            ok: drill.ended.is_some() && drill.failure().is_none(),
            stopped: drill.failure().is_some_and(|it| is_a_stop(&it.cause)),
            application_tested: drill.has_tested_the_application(),
            server: drill.server.clone(),
            began: drill.began,
            ended: drill.ended,
            text: text(group, drill),
            steps: steps(drill),
            assumptions: assumptions::of(group, drill),
        })
    }
}

fn text(group: &Group, drill: &Drill) -> String {
    let server = &drill.server;
    match (
        drill.ended,
        drill.failure(),
        drill::awaited(&group.servers, drill),
    ) {
        (Some(ended), None, _) if drill.has_tested_the_application() => {
            format!("passed at {}", ended.minute())
        }
        (Some(ended), None, _) => format!(
            "passed at {}, but {UNTESTED}; for that, {}",
            ended.minute(),
            how_to_test(group)
        ),
        (Some(ended), Some(failure), _) => format!(
            "ended at {}: {}",
            ended.minute(),
            words::drill::failure(&failure)
        ),
        (None, None, Some(step)) => format!("under way: {server} is at the {step} step"),
        (None, ..) => format!("under way: {server} is leaving"),
    }
}

fn steps(drill: &Drill) -> Vec<StepView> {
    let (mut views, mut began) = (Vec::new(), drill.began);
    for outcome in &drill.steps {
        let failure = outcome.failure.clone().map(|cause| DrillFailure {
            step: outcome.step,
            cause,
        });
        views.push(StepView {
            name: outcome.step,
            ok: failure.is_none(),
            stopped: outcome.failure.as_ref().is_some_and(is_a_stop),
            ended: outcome.ended,
            seconds: outcome.ended.since(began).0,
            cause: outcome.failure.as_ref().map(words::reason),
            setting: failure
                .as_ref()
                .and_then(words::drill::setting)
                .map(Into::into),
        });
        began = outcome.ended;
    }
    views
}
