use anyhow::Result;
use clap::{ArgGroup, Args};
use reqwest::Method;
use serde_json::{Value, json};
use tidemark_query::effect::changed_keys;
use tidemark_query::words;

use super::Common;
use super::assignment::{self, Assignment};
use super::daemon::RunningGroup;

/// Change a running group's settings, its mode included. The change outlasts a restart
#[derive(Args)]
#[command(after_help = "Example: tidemark set web mode=live max=10 rate_cap.servers=2")]
#[command(group(ArgGroup::new("change").required(true)))]
pub struct Set {
    group: String,
    /// A group's key in the file. An empty value returns the key to its default
    #[arg(value_name = "KEY=VALUE", group = "change")]
    settings: Vec<Assignment>,
    /// Return to the file's settings
    #[arg(long, group = "change")]
    reset: bool,
    /// Take this release's values for the group's preset
    #[arg(long, group = "change")]
    refresh_preset: bool,
}

impl Set {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let group = RunningGroup::named(&self.group, common)?;
        let before: Value = group.call(Method::GET, "", &Value::Null)?;
        let overview: Value = match (self.reset, self.refresh_preset) {
            (true, _) => group.call(Method::POST, "/reset", &json!({})),
            (_, true) => group.call(Method::POST, "/refresh-preset", &json!({})),
            _ => group.call(
                Method::PATCH,
                "",
                &assignment::patch(&self.settings).0.into(),
            ),
        }?;
        let text = |overview: &Value| {
            let [old, new] = [&before, overview]
                .map(|it| it["settings"].as_object().cloned().unwrap_or_default());
            let changes = match changed_keys(&old, &new) {
                none if none.is_empty() => "every setting stays as it was".into(),
                some => some.join("; "),
            };
            let mode = overview["mode"].as_str().unwrap_or_default();
            let mut text = format!("{} ({mode}): {changes}", self.group);
            let going = overview["above_max"].as_array().into_iter().flatten();
            let going: Vec<&str> = going.filter_map(Value::as_str).collect();
            if !going.is_empty() {
                text += &format!("\n{}.", words::above_max(&going));
            }
            text
        };
        Ok(common.print(&overview, text)?)
    }
}
