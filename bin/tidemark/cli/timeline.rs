use crate::terminal::Style;
use anyhow::Result;
use clap::Args;
use tidemark_query::audit;
use tidemark_query::timeline::{Entry, Timeline};

use super::Common;
use super::source::{Source, asked};

/// Tell what happened to a group, in sentences
#[derive(Args)]
#[command(after_help = "Example: tidemark timeline web --since \"12h ago\"")]
pub struct TimelineArgs {
    group: String,
    /// Start at this time [default: 7 days before the end]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// End at this time [default: the newest event]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

impl TimelineArgs {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let source = Source::open(common)?;
        let [since, until] =
            [self.since, self.until].map(|time| time.map(|time| source.time(&time)).transpose());
        Ok(common.print(
            &asked(audit::timeline(
                &*source.log,
                &self.group.as_str().into(),
                since?,
                until?,
            ))?,
            text,
        )?)
    }
}

fn text(timeline: &Timeline) -> String {
    let line = |entry: &Entry| {
        let sentence = entry.sentence();
        format!(
            "{}  {}\n",
            Style::Dim.of(entry.at.minute()),
            if entry.trouble {
                Style::Yellow.of(sentence)
            } else {
                sentence
            }
        )
    };
    match &*timeline.entries {
        [] => format!(
            "Nothing happened to {} from {} to {}.",
            timeline.group, timeline.since, timeline.until
        ),
        entries => entries.iter().map(line).collect(),
    }
}
