use tidemark_events::Span;
use tidemark_query::overview::{Assumption, DrillView, StepView};

use crate::cli::output::table;

pub(super) fn text(group: &str, drill: &DrillView) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let verdict = match (drill.ok, drill.stopped) {
        (true, _) if drill.application_tested => "has passed".into(),
        (true, _) => format!("has {}", drill.text),
        (false, true) => "was stopped".into(),
        (false, false) => "has failed".to_owned(),
    };
    let mut text = format!(
        "The drill of {group} {verdict} ({}, from {}, Tidemark {version})\n\n",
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
            drill
                .assumptions
                .iter()
                .filter(|it| it.matters())
                .map(assumption),
        );
        for it in &drill.assumptions {
            if let Some(step) = &it.next_step {
                text += &format!("Next, for {}: {step}.\n", it.name);
            }
        }
        if drill.assumptions.iter().all(|it| it.holds != Some(false)) {
            text += "Nothing that was measured differs from what Tidemark assumes.\n";
        }
    }
    text
}

pub(super) fn progress(step: &StepView) -> String {
    let took = Span(step.seconds);
    match &step.cause {
        None => format!("{}: ok, after {took}", step.name),
        Some(cause) => format!("{}: {}, after {took}: {cause}", step.name, ending(step)),
    }
}

fn outcome(step: &StepView) -> String {
    step.cause
        .as_ref()
        .map_or("ok".into(), |cause| format!("{}: {cause}", ending(step)))
}

fn ending(step: &StepView) -> &'static str {
    if step.stopped { "stopped" } else { "failed" }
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
