//! The commands, one short file each.

#[macro_use]
mod shared;

mod check;
mod completions;
mod cost;
mod demo;
mod diff;
mod drill;
mod events;
mod explain;
mod health;
mod hosts;
mod init;
mod log;
mod orders;
mod preview;
#[cfg(test)]
mod reference;
mod reload;
mod replay;
mod report;
mod run;
mod set;
mod sim_cloud;
mod simulate;
mod snapshot;
mod status;
mod timeline;
mod tune;
mod webhooks;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::assignment;
use shared::{clock, daemon, history, output, page, place, source, survey, trace_file};

/// An autoscaler for plain Hetzner Cloud servers that can account for every minute.
#[derive(Parser)]
#[command(
    name = "tidemark",
    version,
    after_help = "To see it work, with no token: tidemark demo"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// The configuration file
    #[arg(
        long,
        short,
        global = true,
        value_name = "FILE",
        default_value = "tidemark.toml",
        env = "TIDEMARK_CONFIG"
    )]
    config: PathBuf,
    /// Use the daemon at this address, with TIDEMARK_ADMIN_TOKEN or TIDEMARK_READ_TOKEN and no file
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "TIDEMARK_URL",
        hide_env_values = true
    )]
    url: Option<String>,
    /// How data is printed
    #[arg(
        long,
        short,
        global = true,
        value_enum,
        ignore_case = true,
        default_value = "text"
    )]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Init(init::Init),
    Check(check::Check),
    Snapshot(snapshot::Snapshot),
    Drill(drill::Drill),
    Run(run::Run),
    Status(status::Status),
    Events(events::Events),
    Tail(events::Tail),
    Timeline(timeline::TimelineArgs),
    Explain(explain::Explain),
    Replay(replay::Replay),
    Cost(cost::CostArgs),
    Hosts(hosts::Hosts),
    Health(health::Health),
    Set(set::Set),
    Diff(diff::Diff),
    Reload(reload::Reload),
    #[command(flatten)]
    Order(orders::Order),
    Preview(preview::Preview),
    Report(report::ReportArgs),
    Tune(tune::Tune),
    Simulate(simulate::Simulate),
    #[command(subcommand)]
    Log(log::Log),
    #[command(subcommand)]
    Webhooks(webhooks::Webhooks),
    SimCloud(sim_cloud::SimCloud),
    Completions(completions::Completions),
}

impl Cli {
    pub fn run(self) -> Result<()> {
        let common = &self.common;
        match self.command {
            Command::Demo(it) => it.run(common),
            Command::Run(it) => it.run(common),
            Command::Cost(it) => it.run(common),
            Command::Snapshot(it) => it.run(common),
            Command::Drill(it) => it.run(common),
            Command::Health(it) => it.run(common),
            Command::Status(it) => it.run(common),
            Command::Events(it) => it.run(common),
            Command::Tail(it) => it.run(common),
            Command::Timeline(it) => it.run(common),
            Command::Explain(it) => it.run(common),
            Command::Log(it) => it.run(common),
            Command::Replay(it) => it.run(common),
            Command::Set(it) => it.run(common),
            Command::Hosts(it) => it.run(common),
            Command::Diff(it) => it.run(common),
            Command::Reload(it) => it.run(common),
            Command::Webhooks(it) => it.run(common),
            Command::Order(it) => it.run(common),
            Command::SimCloud(it) => it.run(),
            Command::Completions(it) => it.run(),
            Command::Init(it) => it.run(common),
            Command::Check(it) => it.run(common),
            Command::Preview(it) => it.run(common),
            Command::Report(it) => it.run(common),
            Command::Tune(it) => it.run(common),
            Command::Simulate(it) => it.run(common),
        }
    }
}
