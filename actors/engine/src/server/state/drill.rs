//! A group's latest drill, and how far it has come.

use serde::{Deserialize, Serialize};
use tidemark_events::{
    DrillFailure, DrillStep, Measurements, Reason, ServerInfo, ServerName, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drill {
    pub server: ServerName,
    pub attach: bool,
    /// Whether the rebuild was called. Under `reuse`, the drill's server is rebuilt once.
    pub has_called_rebuild: bool,
    pub began: Time,
    pub steps: Vec<StepOutcome>,
    /// Why the drill was stopped, and when.
    pub stopped: Option<(Reason, Time)>,
    /// The drill's server as it was last seen.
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

    /// The drill's first failure. A stop while its server was leaving fails no step, but counts.
    pub fn failure(&self) -> Option<DrillFailure> {
        let of_a_step = self.steps.iter().find_map(|it| {
            Some(DrillFailure {
                step: it.step,
                cause: it.failure.clone()?,
            })
        });
        of_a_step.or_else(|| self.late_stop())
    }

    fn late_stop(&self) -> Option<DrillFailure> {
        let (cause, since) = self.stopped.clone()?;
        let under_way = self.steps.iter().find(|it| it.ended > since);
        let step = under_way.or(self.steps.last())?.step;
        Some(DrillFailure { step, cause })
    }

    /// Whether a step found the application working, and not just the server running.
    pub fn has_tested_the_application(&self) -> bool {
        self.has_passed(DrillStep::Ready) || self.has_passed(DrillStep::Attach)
    }

    pub fn last_step_ended(&self) -> Time {
        self.steps.last().map_or(self.began, |it| it.ended)
    }
}
