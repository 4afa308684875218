//! Each test's outcome, and how it is printed.

use crate::terminal::Style;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Warned,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    subject: String,
    test: &'static str,
    outcome: Outcome,
    /// What was found and, unless it passed, the remedy.
    text: String,
}

#[derive(Default, Serialize)]
pub(super) struct Findings {
    checks: Vec<Finding>,
}

impl Findings {
    pub fn add(
        &mut self,
        subject: &str,
        test: &'static str,
        outcome: Outcome,
        text: impl Into<String>,
    ) {
        self.checks.push(Finding {
            subject: subject.into(),
            test,
            outcome,
            text: text.into(),
        });
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.checks
            .iter()
            .filter(|it| it.outcome == outcome)
            .count()
    }
}

pub(super) fn text(found: &Findings) -> String {
    let line = |it: &Finding| {
        let outcome = match it.outcome {
            Outcome::Passed => Style::Green.of("passed"),
            Outcome::Warned => Style::Yellow.of("warned"),
            Outcome::Failed => Style::BoldRed.of("failed"),
        };
        format!("{outcome}  {}, {}: {}\n", it.subject, it.test, it.text)
    };
    let [passed, warned, failed] =
        [Outcome::Passed, Outcome::Warned, Outcome::Failed].map(|it| found.count(it));
    format!(
        "{}\n{passed} passed, {warned} warned, {failed} failed.",
        found.checks.iter().map(line).collect::<String>()
    )
}
