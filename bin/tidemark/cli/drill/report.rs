use tidemark_events::Span;
use tidemark_query::overview::{Assumption, DrillView, StepView};

use crate::cli::output::table;

pub(super) fn text(group: &str, drill: &DrillView) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let verdict = if drill.ok { "passed" } else { "failed" };
    let mut text = format!(
        "The drill of {group} has {verdict} ({}, from {}, Tidemark {version})\n\n",
        drill.server, drill.began
    );
    text += &table(
        &["STEP", "TOOK", "OUTCOME"],
        drill.steps.iter().map(|it| {
            [
                it.name.to_string(),
                Span(it.seconds).to_string(),
                outcome(it),
            ]
        }),
    );
    if !drill.assumptions.is_empty() {
        text += "\n";
        text += &table(
            &["ABOUT", "MEASURED", "ASSUMED", ""],
            drill.assumptions.iter().map(assumption),
        );
    }
    text
}

pub(super) fn progress(step: &StepView) -> String {
    let took = Span(step.seconds);
    match &step.cause {
        None => format!("{}: ok, after {took}", step.name),
        Some(cause) => format!("{}: failed, after {took}: {cause}", step.name),
    }
}

fn outcome(step: &StepView) -> String {
    step.cause
        .as_ref()
        .map_or("ok".into(), |cause| format!("failed: {cause}"))
}

fn assumption(it: &Assumption) -> [String; 4] {
    let mark = if it.holds == Some(false) {
        "differs"
    } else {
        ""
    };
    [
        it.name.clone(),
        it.measured.clone(),
        it.assumed.clone(),
        mark.into(),
    ]
}
