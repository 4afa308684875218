//! Steps that keep failing, and when each is tried again.

use serde::{Deserialize, Serialize};
use tidemark_events::{Span, Step, Time};

use super::wait::Wait;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub step: Step,
    pub message: String,
    pub is_lasting: bool,
    pub failures: u32,
    /// The wait from the step's first failure until its next try.
    pub retry: Wait,
}

impl StepFailure {
    /// An `earlier` failure counts only if it was of the same step.
    pub(crate) fn after(
        earlier: Option<&Self>,
        step: Step,
        message: &str,
        is_lasting: bool,
        at: Time,
    ) -> Self {
        let earlier = earlier.filter(|it| it.step == step);
        let failures = earlier.map_or(0, |it| it.failures).saturating_add(1);
        let since = earlier.map_or(at, |it| it.retry.since);
        Self {
            step,
            message: message.into(),
            is_lasting,
            failures,
            retry: Wait::between(since, at + retry_wait(failures, is_lasting)),
        }
    }
}

/// 5 s doubling to a minute, or for a lasting error a minute doubling to ten.
pub fn retry_wait(failures: u32, is_lasting: bool) -> Span {
    let (first, longest) = if is_lasting { (60, 600) } else { (5, 60) };
    Span((first << failures.saturating_sub(1).min(8)).min(longest))
}
