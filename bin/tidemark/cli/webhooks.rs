use anyhow::{Result, ensure};
use clap::Subcommand;
use futures::future::join_all;
use serde::Serialize;
use serde_json::json;
use tidemark_actors::Webhook;
use tidemark_actors::descriptors;
use tidemark_hetzner::HttpTransport;
use tidemark_query::words::counted;

use super::Common;
use crate::Misuse;
use crate::config::Config;
use crate::runtime::block_on;

/// Try the file's webhooks
#[derive(Subcommand)]
#[command(after_help = "Example: SLACK_WEBHOOK=... tidemark webhooks test")]
pub enum Webhooks {
    /// Send each webhook a sample, and print the answers. Exit 1 if one does not take it
    #[command(after_help = "Example: SLACK_WEBHOOK=... tidemark webhooks test")]
    Test,
}

#[derive(Serialize)]
struct Tried {
    name: String,
    format: &'static str,
    ok: bool,
    answer: String,
}

impl Webhooks {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        common.needs_the_host("webhooks test", "the file and the webhooks' variables")?;
        let webhooks = Config::load(&common.config)?.with_webhooks()?.plan.webhooks;
        ensure!(
            !webhooks.is_empty(),
            Misuse("the file has no [[webhooks]]; add one with url_env".into())
        );
        let tried = block_on(async {
            let transport = HttpTransport::new(descriptors::for_calls())?;
            let each = webhooks
                .iter()
                .enumerate()
                .map(|(index, it)| try_one(index, it, &transport));
            anyhow::Ok(join_all(each).await)
        })?;
        let line = |it: &Tried| format!("{} ({}): {}\n", it.name, it.format, it.answer);
        common.print(&json!({ "webhooks": tried }), |_| {
            tried.iter().map(line).collect()
        })?;
        let failed = tried.iter().filter(|it| !it.ok).count();
        ensure!(
            failed == 0,
            "{} did not take the sample; check the address and the format",
            counted(failed, "webhook")
        );
        Ok(())
    }
}

async fn try_one(index: usize, webhook: &Webhook, transport: &HttpTransport) -> Tried {
    let answer = webhook.send_sample(transport).await;
    Tried {
        name: format!("webhooks[{index}]"),
        format: webhook.format.into(),
        ok: answer.failure().is_none(),
        answer: answer
            .status
            .map_or("no answer".into(), |status| status.to_string()),
    }
}
