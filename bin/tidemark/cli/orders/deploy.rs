use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde_json::json;
use tidemark_events::{Quantity, Span};

use super::{OrderFlags, quantity};
use crate::cli::Common;
use crate::times::span;

/// Roll a release out and follow it. A bad one turns back by itself, and exits 1
#[derive(Args)]
#[command(after_help = "Example: tidemark deploy web v1.4.2 --image 41234567 --yes")]
pub struct Deploy {
    group: String,
    /// A short text, such as a tag or a commit, that hooks and user data receive
    release: String,
    /// Replace the managed servers with this image, and do not run the deploy hook on those that run
    #[arg(long)]
    image: Option<String>,
    /// How many servers get it at a time after the first, or a share of the size [default: 1]
    #[arg(long, value_name = "N|N%", value_parser = quantity)]
    surge: Option<Quantity>,
    /// How long the first server is watched, and then all of them [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = span)]
    watch: Option<Span>,
    /// Do not ask before deleting, or before cutting another rollout short
    #[arg(long, short)]
    yes: bool,
    /// Exit once the order is given
    #[arg(long)]
    no_wait: bool,
}

impl Deploy {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let body = json!({ "release": self.release, "image": self.image, "surge": self.surge, "watch": self.watch });
        let flags = OrderFlags {
            group: self.group,
            yes: self.yes,
            wait: !self.no_wait,
        };
        flags.give(Method::POST, "deploy", &body, common)
    }
}
