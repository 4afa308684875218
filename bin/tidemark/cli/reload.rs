use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};
use tidemark_actors::Role;
use tidemark_query::words::list;

use super::Common;
use super::place::Place;
use crate::http::{DaemonStatus, Reloaded};

/// Have the daemon read its file again. Exit 2 if it refuses the file
#[derive(Args)]
#[command(after_help = "Example: tidemark reload")]
pub struct Reload {}

impl Reload {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let place = Place::without_warning(common)?;
        let reloaded: Reloaded = place.call(Method::POST, "/v1/reload", &json!({}))?;
        common.print(&reloaded, text)?;
        let daemon: DaemonStatus = place.call(Method::GET, "/v1/status", &Value::Null)?;
        if let (Role::Follower, true, Some(leader)) =
            (daemon.role, daemon.file_differs, daemon.leader)
        {
            note!(
                "That was the file of the leader at {leader}. This follower's differs, and is not in force; put it on the leader's host too, and reload again."
            );
        }
        Ok(())
    }
}

fn text(it: &Reloaded) -> String {
    let mut text = match &*it.changed {
        [] => "The file is in force. No group's settings changed.".into(),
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
