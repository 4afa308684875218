//! The real daemon against the simulated Hetzner, in one process.

mod flat_out;
mod watched;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::Utc;
use clap::Args;
use serde_json::json;
use tidemark_backtest::trace::{LONGEST_DAYS, Trace};
use tidemark_events::{Keys, Minute, Time};
use tidemark_settings::{change, resolve};
use tidemark_sim::cloud::{
    Cloud, Jobs, Load, NamedFault, PROMETHEUS_PATH, Scenario, Site, jobs_query,
};
use tidemark_sim::rehearsal::Wire;

use super::assignment::{self, Assignment};
use super::trace_file::TraceFlags;
use super::{Common, clock};
use crate::Misuse;
use crate::config::Config;

const SITE: &str = "web";
/// A watched demo begins just before the lunchtime rush, and then has this many days of it.
const WATCHED_FROM_MINUTE: u32 = 11 * 60;
const WATCHED_DAYS: u32 = 60;
const SHORTAGE_MINUTES: u32 = 180;

/// The workers get only the part of the generated load that is above this share of its peak.
const NIGHT_SHARE: f64 = 0.35;

/// Run the real daemon against a simulated Hetzner on a fast clock. No token is needed
#[derive(Args)]
#[command(after_help = "Example: tidemark demo --days 3 --set preset=aggressive")]
pub struct Demo {
    /// A CSV file of times and loads [default: a generated day]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Show a group of queue workers, with jobs of uneven length and no server at night
    #[arg(long)]
    workers: bool,
    /// Have the cheap server type sold out from 11:00 to 14:00 UTC each day, to show fallbacks and their exchange
    #[arg(long)]
    shortage: bool,
    /// Run this many days flat out, sum up and exit
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=LONGEST_DAYS))]
    days: Option<u32>,
    /// Change a setting of the demo's group
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Assignment>,
    /// How much faster than real time a demo without --days runs
    #[arg(
        long,
        value_name = "N",
        default_value = "240",
        value_parser = clock::speed,
        conflicts_with = "days",
    )]
    clock_speed: f64,
    /// Make each CPU reading wrong by up to this much
    #[arg(
        long,
        value_name = "PERCENT",
        default_value = "0",
        value_parser = clap::value_parser!(u8).range(0..=100),
    )]
    noise: u8,
    /// Keep the configuration and the log here [default: a new temporary folder]
    #[arg(long, value_name = "FOLDER")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    trace_flags: TraceFlags,
}

impl Demo {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let trace = self.load()?;
        let keys = self.group_keys()?;
        let mut demand = trace.demand(self.trace_flags.peak_servers);
        if self.workers && self.trace.is_none() {
            let night = self.trace_flags.peak_servers * NIGHT_SHARE;
            demand
                .iter_mut()
                .for_each(|it| *it = (*it - night).max(0.0));
        }
        if self.days.is_none() && self.trace.is_none() {
            ease_in(&mut demand);
        }
        let minutes = self.days.map_or(0, |days| days as usize * 1440);
        if minutes >= demand.len() + 1440 {
            note!(
                "The trace has only {:.1} days, so the demo ends with it.",
                demand.len() as f64 / 1440.0
            );
        }
        let minutes = minutes.min(demand.len());
        let load = Load::PerMinute {
            start: trace.start.start().utc(),
            values: demand,
        };
        let site = Site {
            own_servers: if self.workers { 0 } else { 2 },
            jobs: self.workers.then_some(Jobs {
                longest_minutes: 45,
                are_last: keys.0.get("ephemeral") == Some(&true.into()),
            }),
            max_targets: 1000,
            load,
            load_balancer: keys.0.contains_key("load_balancer"),
            ..Site::named(SITE)
        };
        let scenario = Scenario {
            sites: vec![site],
            record_reads: false,
            cpu_noise: f64::from(self.noise) / 100.0,
            ..Scenario::default()
        };
        let mut cloud = Cloud::new(scenario, trace.start.start().utc());
        for day in (0..self.days.unwrap_or(WATCHED_DAYS)).filter(|_| self.shortage) {
            let from = Minute(trace.start.start().day() * 1440) + day * 1440 + WATCHED_FROM_MINUTE;
            cloud.start_fault(
                NamedFault::NoStock,
                from.start().utc(),
                Some((from + SHORTAGE_MINUTES).start().utc()),
            );
        }
        let config = simulated(&self.write_config(&keys)?)?;
        match self.days {
            Some(_) => flat_out::run(cloud, config, minutes, common),
            None => watched::run(cloud, config, self.clock_speed),
        }
    }

    fn load(&self) -> Result<Trace, Misuse> {
        let today = Minute(Time::from(Utc::now()).day() * 1440);
        match (&self.trace, self.days) {
            (Some(path), _) => self.trace_flags.read(path),
            (None, Some(days)) => Ok(Trace::generated(today - days * 1440, days)),
            (None, None) => Ok(Trace::generated(today + WATCHED_FROM_MINUTE, WATCHED_DAYS)),
        }
    }

    fn group_keys(&self) -> Result<Keys> {
        let base = json!({ "mode": "live", "load_balancer": "web-lb", "max": 60, "template": { "image": "debian-13" } });
        let mut keys = base.into();
        if self.workers {
            keys = change::patched(&keys, &worker_keys());
        }
        if self.shortage {
            keys = change::patched(
                &keys,
                &json!({ "template": { "fallback": [{ "server_type": "cpx22" }] } }).into(),
            );
        }
        let keys = change::patched(&keys, &assignment::patch(&self.settings));
        resolve(&keys, &["default".into()], None).map_err(assignment::refusal)?;
        Ok(keys)
    }

    fn write_config(&self, keys: &Keys) -> Result<PathBuf> {
        let temporary = || {
            tempfile::Builder::new()
                .prefix("tidemark-demo-")
                .tempdir()
                .map(tempfile::TempDir::keep)
        };
        let folder = self
            .folder
            .clone()
            .map_or_else(temporary, Ok)
            .context("cannot create a temporary folder")?;
        if std::fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Misuse(format!(
                "{} is not empty; name a new folder",
                folder.display()
            ))
            .into());
        }
        let file = json!({
            "listen": "127.0.0.1:0",
            "projects": { "default": { "endpoint": Wire::ENDPOINT } },
            "groups": { SITE: keys },
        });
        let (path, text) = (folder.join("tidemark.toml"), toml::to_string(&file)?);
        let written = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

fn worker_keys() -> Keys {
    let prometheus = Wire::ENDPOINT.replace("/v1", PROMETHEUS_PATH);
    let keys = json!({
        "members": format!("role={SITE}"),
        "min": 0,
        "preset": "target",
        "target": { "metric": "queue", "value": 25 },
        "metrics": { "queue": { "prometheus": prometheus, "query": jobs_query(SITE, false) } },
        "busy": { "port": 8080, "path": "/jobs" },
        "rate_cap": "off",
        "scale_in_step": "50%",
        "template": { "server_type": "cx23", "location": "fsn1" },
    });
    keys.into()
}

/// The demo's file, with a token that only the simulated cloud takes.
fn simulated(path: &Path) -> Result<Config> {
    let mut config = Config::load(path)?;
    config
        .plan
        .projects
        .values_mut()
        .for_each(|project| project.token = Wire::project().token);
    Ok(config)
}

fn commands_to_try(config: &Path, commands: &[&str]) -> String {
    let each: String = commands
        .iter()
        .map(|command| format!("  tidemark {command}\n"))
        .collect();
    format!("  export TIDEMARK_CONFIG='{}'\n{each}", config.display())
}

/// The two servers that a watched demo begins with are enough at first, and the load then rises.
fn ease_in(demand: &mut [f64]) {
    for (minute, it) in demand.iter_mut().enumerate() {
        *it = it.min(1.0 + minute.saturating_sub(15) as f64 / 10.0);
    }
}
