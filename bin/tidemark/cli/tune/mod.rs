mod summary;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use tidemark_backtest::tune::{self, Tuning};
use tidemark_backtest::{Caveats, Model, Workload, outlook, unseen};
use tidemark_events::Keys;
use tidemark_query::words::list;
use tidemark_settings::change::{self, Request};
use tidemark_settings::is_valid_name;

use super::assignment::{self, Assignment};
use super::page::{self, PageFlag};
use super::trace_file::TraceFlags;
use super::{Common, history, output, simulate};
use summary::{document, figures, headline};

/// Search for the cheapest settings that keep within an overload allowance
#[derive(Args)]
#[command(
    after_help = "Example: tidemark tune web --allowance 0.1\n         tidemark tune load.csv --peak-servers 20"
)]
pub struct Tune {
    /// A group, whose last 30 days are used, or a trace's file
    #[arg(value_name = "GROUP|TRACE", required_unless_present = "trace")]
    subject: Option<String>,
    /// A trace whose file name looks like a group's
    #[arg(long, value_name = "FILE", conflicts_with = "subject")]
    trace: Option<PathBuf>,
    /// The share of minutes that may be overloaded
    #[arg(long, value_name = "PERCENT", default_value = "0.1", value_parser = percent)]
    allowance: f64,
    /// A setting for every candidate, such as min or max. On a trace it holds for the baseline too
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Assignment>,
    #[command(flatten)]
    page: PageFlag,
    #[command(flatten)]
    trace_flags: TraceFlags,
}

#[derive(Serialize)]
struct Tuned {
    /// The group, or the trace's file.
    subject: String,
    /// Null unless both costs are known.
    currency: Option<String>,
    /// What `current` stands for, in words.
    #[serde(skip)]
    baseline: String,
    /// What `--set` gave every candidate.
    #[serde(skip)]
    given: Vec<String>,
    #[serde(flatten)]
    tuning: Tuning,
    /// The winner as `KEY=VALUE`, for `set` and `--set`.
    set: Vec<String>,
    recommendation: String,
    /// Whatever voids the figures.
    warnings: Vec<String>,
    notes: Vec<String>,
}

/// `KEY=VALUE`, with the value quoted if it needs that.
fn for_a_shell(assignment: &str) -> String {
    let (key, value) = assignment.split_once('=').unwrap_or((assignment, ""));
    match shlex::try_quote(value) {
        Ok(quoted) if !value.is_empty() => format!("{key}={quoted}"),
        _ => assignment.into(),
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|it| (0.0..=10.0).contains(it))
        .ok_or("use a percentage from 0 to 10")
}

impl Tune {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let subject = self.subject.clone().unwrap_or_default();
        let trace = self
            .trace
            .clone()
            .or((!is_valid_name(&subject)).then(|| subject.clone().into()));
        page::spare(
            trace.as_ref().unwrap_or(&common.config),
            &[self.page.path()],
        )?;
        let first = assignment::patch(&self.settings);
        let tuned = match &trace {
            Some(path) => self.on_trace(path, &first)?,
            None => self.on_group(&subject, &first, common)?,
        };
        let pasted = self.command(&tuned, trace.is_some());
        self.page.write(|| document(&tuned, &pasted))?;
        let settings = change::patched(&first, &tuned.tuning.best.settings);
        let line = |(key, value)| {
            Some(format!(
                "  {key} = {}\n",
                toml::Value::try_from(value).ok()?
            ))
        };
        let in_file: String = settings.0.iter().filter_map(line).collect();
        let text = |it: &Tuned| {
            let headline = headline(it);
            format!(
                "{}\n{}\nIn the group's table of the file:\n\n{in_file}\nOr as a command:\n\n  {pasted}",
                output::headline(&headline),
                output::compared(&figures(it), &headline.other_notes(&it.notes))
            )
        };
        Ok(common.print(&tuned, text)?)
    }

    /// The one that applies the winner, or runs it on the trace.
    fn command(&self, tuned: &Tuned, is_on_a_trace: bool) -> String {
        let assignments = tuned.set.iter().map(|it| for_a_shell(it));
        if !is_on_a_trace {
            return format!(
                "tidemark set {} {}",
                tuned.subject,
                assignments.collect::<Vec<_>>().join(" ")
            );
        }
        let words = [vec![tuned.subject.clone()], self.trace_flags.arguments()].concat();
        let reading = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        let flags: String = assignments.map(|it| format!(" --set {it}")).collect();
        format!("tidemark simulate {reading}{flags}")
    }

    fn on_trace(&self, path: &Path, first: &Keys) -> Result<Tuned> {
        let (model, workload) = simulate::prepare(path, &self.trace_flags, first)?;
        let tuning = self.search(&workload, &model, |keys| {
            Model::standard(&change::patched(first, keys)).ok()
        })?;
        let caveats = Caveats {
            notes: model.caveats(),
            ..Caveats::default()
        };
        // Nothing is in force on a trace, so `--set` is all that describes its group.
        let baseline = match first.0.is_empty() {
            true => "The default settings".into(),
            false => format!(
                "The default settings with {}",
                list(assignments("", &first.0), "and")
            ),
        };
        Ok(Tuned {
            baseline,
            ..Tuned::of(path.display().to_string(), tuning, first, caveats)
        })
    }

    fn on_group(&self, name: &str, first: &Keys, common: &Common) -> Result<Tuned> {
        let (group, gathered) = history::gather(name, common)?;
        let propose = |keys: &Keys| {
            change::propose(&group, &Request::Patch(change::patched(first, keys))).map(|it| it.0)
        };
        let settings = propose(&Keys::default()).map_err(assignment::refusal)?;
        let past = gathered.past.trimmed(group.settings()).with_context(|| {
            format!(
                "tune needs {} days of load, and there is none",
                tune::LEAST_DAYS
            )
        })?;
        let (current, workload) = (Model::of(&group), Workload::of_past(&past, &group));
        let tuning = self.search(&workload, &current, |keys| {
            Some(Model::under(&group, propose(keys).ok()?))
        })?;
        let changed = Model::under(&group, settings);
        let mut caveats = Caveats::of(&[&current, &changed], &past, &workload);
        caveats.notes.extend(current.caveat_of_its_mode());
        let given = kept(first, &tuning);
        let keys = given.iter().filter_map(|it| Some(it.split_once('=')?.0));
        if changed.settings != current.settings {
            caveats.warn_of_unseen(&unseen::keys(keys, &current, &changed, &workload));
        }
        let is_priced = tuning.current.cost.and(tuning.best.cost).is_some();
        Ok(Tuned {
            currency: outlook::currency(&group).filter(|_| is_priced),
            ..Tuned::of(name.into(), tuning, first, caveats)
        })
    }

    fn search(
        &self,
        workload: &Workload,
        current: &Model,
        model: impl Fn(&Keys) -> Option<Model> + Sync,
    ) -> Result<Tuning> {
        let progress = output::progress(
            tune::candidates(self.allowance, &current.settings).len() as u64,
            "Trying settings",
        );
        tune::tune(workload, self.allowance, current, model, || progress.inc(1))
            .map_err(|why| anyhow!(why))
    }
}

impl Tuned {
    fn of(subject: String, tuning: Tuning, first: &Keys, mut caveats: Caveats) -> Self {
        let given = kept(first, &tuning);
        let mut overruled = assignments("", &first.0);
        overruled.retain(|it| !given.contains(it));
        if !overruled.is_empty() {
            let overruled = list(overruled, "and");
            caveats.warn(format!("The search chooses the policy, the cooldown and the rate cap itself, so the tuned settings do not have {overruled}."));
        }
        Self {
            subject,
            currency: None,
            baseline: "The settings in force".into(),
            given,
            set: assignments("", &change::patched(first, &tuning.best.settings).0),
            recommendation: summary::recommendation(&tuning).into(),
            warnings: [summary::warnings(&tuning), caveats.warnings].concat(),
            notes: [
                vec![summary::verdict(&tuning), summary::meaning(&tuning).into()],
                caveats.notes,
            ]
            .concat(),
            tuning,
        }
    }
}

/// Those of the `--set` assignments that the winner has not replaced.
fn kept(first: &Keys, tuning: &Tuning) -> Vec<String> {
    let winner = assignments("", &change::patched(first, &tuning.best.settings).0);
    let mut given = assignments("", &first.0);
    given.retain(|it| winner.contains(it));
    given
}

fn assignments(prefix: &str, keys: &serde_json::Map<String, Value>) -> Vec<String> {
    let each = keys.iter().flat_map(|(key, value)| match value {
        Value::Object(inner) => assignments(&format!("{prefix}{key}."), inner),
        Value::String(text) => vec![format!("{prefix}{key}={text}")],
        other => vec![format!("{prefix}{key}={other}")],
    });
    each.collect()
}
