//! A group's latest drill, and how far it has come.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    DrillFailure, DrillStep, Measurements, Reason, ServerInfo, ServerName, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drill {
    pub server: ServerName,
    pub attach: bool,
    pub began: Time,
    pub steps: Vec<StepOutcome>,
    /// Why it is to go no further.
    pub stopped: Option<Reason>,
    /// As it was last seen.
    pub info: Option<ServerInfo>,
    pub measured: Option<Measurements>,
    pub ended: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    pub step: DrillStep,
    pub ended: Time,
    pub failure: Option<Reason>,
}

impl Drill {
    pub fn outcome(&self, step: DrillStep) -> Option<&StepOutcome> {
        self.steps.iter().find(|it| it.step == step)
    }

    pub fn has_passed(&self, step: DrillStep) -> bool {
        self.outcome(step).is_some_and(|it| it.failure.is_none())
    }

    /// The first.
    pub fn failure(&self) -> Option<DrillFailure> {
        self.steps.iter().find_map(|it| {
            Some(DrillFailure {
                step: it.step,
                cause: it.failure.clone()?,
            })
        })
    }

    pub fn last_step_ended(&self) -> Time {
        self.steps.last().map_or(self.began, |it| it.ended)
    }
}
