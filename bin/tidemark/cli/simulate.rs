use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use tidemark_backtest::{Model, Run, Score, Workload};
use tidemark_events::{Keys, Span};
use tidemark_query::words::list;

use super::Common;
use super::assignment::{self, Assignment};
use super::page::{self, PageFlag};
use super::trace_file::TraceFlags;
use crate::Misuse;
use crate::html::Tile;
use crate::html::report::{Charted, Document};
use crate::reports::Headline;
use crate::reports::comparison::{self, Comparison};

/// Run a policy on a load trace. No configuration is needed
#[derive(Args)]
#[command(
    after_help = "Example: tidemark simulate load.csv --peak-servers 20 --set preset=auto --html \
         load.html"
)]
pub struct Simulate {
    /// A CSV file of times and loads
    trace: PathBuf,
    /// Change a setting; the defaults are balanced, min=2, max=60 and warm_up=0s
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Assignment>,
    /// How long after its creation a server serves
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = crate::times::span)]
    boot_time: Span,
    /// Also write a row for every minute
    #[arg(long, value_name = "FILE")]
    minutes_csv: Option<PathBuf>,
    /// Also write the minute in which each server was created and deleted
    #[arg(long, value_name = "FILE")]
    servers_csv: Option<PathBuf>,
    #[command(flatten)]
    page: PageFlag,
    #[command(flatten)]
    trace_flags: TraceFlags,
}

#[derive(Serialize)]
struct Simulated {
    #[serde(flatten)]
    score: Score,
    overloaded_percent: f64,
    unscored_minutes: usize,
    notes: Vec<String>,
}

/// The benchmark's model with some keys changed, and a trace as its load.
pub fn prepare(path: &Path, flags: &TraceFlags, patch: &Keys) -> Result<(Model, Workload), Misuse> {
    let model = Model::standard(patch).map_err(assignment::refusal)?;
    let workload = Workload::of_trace(&flags.read(path)?, flags.peak_servers, &model.settings);
    let lacking = list(workload.lacks(&model.settings), "or");
    if !lacking.is_empty() {
        return Err(Misuse(format!(
            "a trace gives cpu and requests, but no {lacking}; use `tidemark preview` on a \
             running group"
        )));
    }
    if model.settings.monthly_ceiling.is_some() {
        note!("A trace has no prices, so monthly_ceiling has no effect here.");
    }
    Ok((model, workload))
}

impl Simulate {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        page::spare(
            &self.trace,
            &[
                self.minutes_csv.as_deref(),
                self.servers_csv.as_deref(),
                self.page.path(),
            ],
        )?;
        let (model, workload) = prepare(
            &self.trace,
            &self.trace_flags,
            &assignment::patch(&self.settings),
        )?;
        let run = Model {
            boot_minutes: self.boot_time.whole_minutes(),
            ..model.clone()
        }
        .run(&workload);
        let score = run.scored();
        let unscored_minutes = run.rows.len() - score.figures.minutes as usize;
        let scoring = match unscored_minutes {
            0 => "The trace is no longer than a day, so the policy's settling in is scored too.",
            _ => "The first day is not scored.",
        };
        let mut notes = vec![format!(
            "This is a simulation, with boots of {}. {scoring}",
            self.boot_time
        )];
        notes.extend(model.caveats());
        let (preset, period) = (
            model.settings.preset.to_string(),
            comparison::period(
                run.start + unscored_minutes as u32,
                score.figures.minutes as usize,
            ),
        );
        let table = || Comparison::of(vec![(&preset, comparison::figures(&score))]);

        self.minutes_csv
            .iter()
            .try_for_each(|path| page::write(path, minutes_csv(&run)))?;
        self.servers_csv
            .iter()
            .try_for_each(|path| page::write(path, servers_csv(&run)))?;
        self.page.write(|| Document {
            title: format!(
                "The {preset} policy on {}",
                self.trace.file_name().unwrap_or_default().display()
            ),
            headline: Headline {
                compared: format!("{period}. The load is scaled so that its busiest minute needs {} servers flat out.", self.trace_flags.peak_servers),
                outcome: format!("The bill is {:.0} hours' worth. Overloaded minutes: {}.", score.bill, comparison::overloaded(&score.figures)),
                warnings: Vec::new(),
            },
            tiles: comparison::figures(&score)[1..5]
                .iter()
                .map(|(label, value)| Tile::new(label, value, ""))
                .collect(),
            run: Charted::last("Serving", &run, score.figures.minutes as usize, score.bill),
            others: Vec::new(),
            currency: None,
            figures: table(),
            info: Vec::new(),
            notes: &notes,
        })?;
        let simulated = Simulated {
            score,
            overloaded_percent: score.figures.overloaded_percent(),
            unscored_minutes,
            notes: notes.clone(),
        };
        Ok(common.print(&simulated, |_| {
            format!("{period}\n\n{}", super::output::compared(&table(), &notes))
        })?)
    }
}

fn minutes_csv(run: &Run) -> String {
    let rows = run.rows.iter().zip(0..).map(|(row, index)| {
        let (time, demand) = ((run.start + index).start(), row.demand.unwrap_or_default());
        format!(
            "{time},{demand},{},{},{}\n",
            row.serving, row.existing, row.hours_started
        )
    });
    ["timestamp,demand,serving,existing,hours_started\n".to_owned()]
        .into_iter()
        .chain(rows)
        .collect()
}

fn servers_csv(run: &Run) -> String {
    let mut text = String::from("created,deleted\n");
    for server in &run.servers {
        let deleted = server.deleted.map(|it| it.to_string()).unwrap_or_default();
        text += &format!("{},{deleted}\n", server.created);
    }
    text
}
