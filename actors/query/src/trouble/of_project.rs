//! Trouble that all groups of a project share.

use tidemark_engine::Project;
use tidemark_engine::group::Warnings;
use tidemark_events::Event;

use super::{Found, Kind};
use crate::words;

pub(super) fn find(project: &Project, found: &mut Found<'_>) {
    if let Some(cause) = project.token_trouble.clone() {
        let text = words::sentence(&Event::TokenRejected { cause });
        found.add(Kind::Token, project.token_trouble_since, text);
    }
    if project.intervals.stretched {
        let text = format!(
            "polling is stretched to fit the API budget: server metrics are read {}",
            words::intervals(project.intervals)
        );
        found.add(Kind::PollingStretched, project.intervals_since, text);
    }
    raised(&project.warnings, found);
}

pub(super) fn raised(warnings: &Warnings, found: &mut Found<'_>) {
    for (since, warning) in &warnings.0 {
        found.add(warning.kind().into(), *since, words::warning(warning));
    }
}
