use anyhow::{Result, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::Value;
use tidemark_query::replay;

use super::Common;
use super::place::Place;
use super::source::Source;
use crate::config::Config;
use crate::difference::{Difference, Differences};

/// Show where the file's groups differ from those in force. Exit 1 if they do
#[derive(Args)]
#[command(after_help = "Example: tidemark diff || tidemark reload")]
pub struct Diff {}

impl Diff {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let found: Differences = match Place::without_warning(common)? {
            Place::Host(_) => on_this_host(&Config::load(&common.config)?)?,
            remote => remote.call(Method::GET, "/v1/diff", &Value::Null)?,
        };
        common.print(&found, |found| match &*found.differences {
            [] => "The file's groups are those in force.".into(),
            all => all.iter().map(line).collect(),
        })?;
        ensure!(
            found.differences.is_empty(),
            "the file differs from what is in force; `tidemark reload` takes its edits, and `tidemark set \
             GROUP --reset` undoes a `set`"
        );
        Ok(())
    }
}

fn on_this_host(config: &Config) -> Result<Differences> {
    let state = replay::state(&*Source::of(config)?.log, None)?;
    let groups = state.groups.into_iter();
    let in_force = groups
        .map(|(name, group)| (name, group.config().keys.clone()))
        .collect();
    Ok(Differences::between(&config.plan.groups, &in_force))
}

fn line(it: &Difference) -> String {
    let shown = |value: &Value| match value {
        Value::Null => "not set".into(),
        value => value.to_string(),
    };
    match &it.key {
        Some(key) => format!(
            "{}.{key}: {} in the file, {} in force\n",
            it.group,
            shown(&it.in_file),
            shown(&it.in_force)
        ),
        None if it.in_file.is_null() => format!("{}: in force, but not in the file\n", it.group),
        None => format!("{}: in the file, but not in force\n", it.group),
    }
}
