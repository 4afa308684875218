use crate::terminal::Style;
use anyhow::Result;
use clap::Args;
use tidemark_events::Seq;
use tidemark_query::audit::{self, Moment};
use tidemark_query::explain::{Explanation, Side};
use tidemark_query::words::list;

use super::Common;
use super::output::labelled;
use super::source::{Source, asked};

/// Say why a group did, or did not, scale in one minute
#[derive(Args)]
#[command(after_help = "Example: tidemark explain web --at 03:12")]
pub struct Explain {
    group: String,
    /// Any time in that minute, UTC unless it has a zone [default: the latest decision]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The sequence number of the decision, or of any event in that minute
    #[arg(long, value_name = "N", conflicts_with = "at")]
    seq: Option<Seq>,
}

impl Explain {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let source = Source::open(common)?;
        let at = self.at.map(|at| source.time(&at)).transpose()?;
        let moment = at
            .map(Moment::At)
            .or(self.seq.map(Moment::Seq))
            .unwrap_or(Moment::Latest);
        Ok(common.print(
            &asked(audit::explain(
                &*source.log,
                &self.group.as_str().into(),
                moment,
            ))?,
            text,
        )?)
    }
}

fn text(it: &Explanation) -> String {
    let event = it
        .seq
        .map(|seq| format!(", event {seq}"))
        .unwrap_or_default();
    let heading = format!(
        "{} at {} UTC{event}\n{}\n",
        Style::Bold.of(&it.group),
        it.minute,
        it.outcome
    );
    let others = it
        .servers
        .iter()
        .filter(|server| !it.counted.contains(&server.name));
    let others = list(
        others.map(|server| format!("{} ({})", server.name, server.standing())),
        "and",
    );
    let aftermath = it
        .aftermath
        .iter()
        .map(|it| format!("{} {}", it.at.minute().clock(), it.text));
    let unchecked = it
        .unchecked
        .then(|| "another revision of the engine made this decision".to_owned());
    let sections = [
        ("Policy", vec![it.policy.clone()]),
        ("Counted", vec![list(&it.counted, "and")]),
        ("Others", vec![others]),
        ("Forecast", it.forecast.clone()),
        ("Scale-out", side(&it.scale_out)),
        ("Scale-in", side(&it.scale_in)),
        ("In between", it.between_minutes.clone()),
        ("Removed", it.chosen.clone()),
        ("Leaving", it.leaving.clone()),
        ("Events", aftermath.collect()),
        ("Note", unchecked.into_iter().collect()),
    ];
    format!(
        "{heading}\n{}",
        sections
            .map(|(label, lines)| labelled(label, &lines))
            .concat()
    )
}

fn side(side: &Side) -> Vec<String> {
    let rules = side
        .rules
        .iter()
        .flat_map(|rule| [rule.text.clone(), format!("  {}", rule.figures_in_words())]);
    let stops = side
        .stopped_by
        .iter()
        .map(|why| format!("{} {why}", Style::Bold.of("stopped:")));
    rules
        .chain(side.guards.iter().cloned())
        .chain(stops)
        .collect()
}
