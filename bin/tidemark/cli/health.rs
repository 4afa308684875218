use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::Common;
use super::place::Place;
use super::shared::remote::local_url;

const TIMEOUT: Duration = Duration::from_secs(5);

/// Exit 0 if the daemon runs and decides. It needs no token, and suits a container's health check
#[derive(Args)]
#[command(after_help = "Example: tidemark health --url http://127.0.0.1:7117")]
pub struct Health {}

impl Health {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let url = match Place::of(common)? {
            Place::Host(config) => local_url(&config),
            Place::Url(url) => url.as_str().trim_end_matches('/').into(),
        };
        let client = Client::builder().no_proxy().timeout(TIMEOUT).build()?;
        let answer = client.get(format!("{url}/readyz")).send();
        let answer = answer
            .ok()
            .with_context(|| format!("no daemon answers at {url}; start it with `tidemark run`"))?;
        let status = answer.status();
        let problem: Value = answer.json().unwrap_or_default();
        ensure!(
            status.is_success(),
            "{}",
            problem["detail"].as_str().unwrap_or(status.as_str())
        );
        Ok(common.print(&json!({ "ready": true }), |_| "ready".into())?)
    }
}
