use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde_json::json;
use tidemark_query::words::list;

use super::Common;
use super::place::Place;
use crate::http::Reloaded;

/// Have the daemon read its file again. Exit 2 if it refuses the file
#[derive(Args)]
#[command(after_help = "Example: tidemark reload")]
pub struct Reload {}

impl Reload {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let reloaded: Reloaded = Place::of(common)?.call(Method::POST, "/v1/reload", &json!({}))?;
        Ok(common.print(&reloaded, text)?)
    }
}

fn text(it: &Reloaded) -> String {
    let mut text = match &*it.changed {
        [] => "The file was read again, and no group changed.".into(),
        groups => format!(
            "The file was read again, and changed {}.",
            list(groups, "and")
        ),
    };
    for group in &it.conflicting {
        text += &format!(
            "\nIts edits to {group} conflict with an earlier `set`, and are not applied; `tidemark status {group}` says why."
        );
    }
    text
}
