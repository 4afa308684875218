//! A group's last 30 days, fetched through the daemon if it runs, and directly otherwise.

use super::place::Place;
use std::mem::ManuallyDrop;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::Utc;
use http::Method;
use serde_json::json;
use tidemark_actors::inspector::{self, Inspector};
use tidemark_actors::{Fetched, Step};
use tidemark_backtest::report::Gathered;
use tidemark_engine::{Group, State};
use tidemark_events::{Minute, Time};
use tidemark_query::words::no_such_group;
use tidemark_query::{recorded, replay};

use super::daemon::RunningGroup;
use super::source::{self, Source};
use super::{Common, output, survey};
use crate::Misuse;
use crate::config::Config;

const MOST_FAILURES_IN_A_ROW: u32 = 5;
const PAUSE_FOR_BUDGET: Duration = Duration::from_secs(10);

pub(in crate::cli) fn gather(name: &str, common: &Common) -> Result<(Group, Gathered)> {
    let place = Place::of(common)?;
    let (log, group, mut gathered) = match place.config() {
        Some(config) if Source::running(config)?.is_none() => {
            let config = Config::load(&common.config)?;
            let (log, state) = survey::known(&config)?;
            // The newest minute is provisional, and would be kept so.
            let until = Time::from(Utc::now()).max(state.at).minute() - 1;
            let (group, gathered) = directly(name, &config, &state, until)?;
            (log, group, gathered)
        }
        _ => {
            let log = Source::at(&place)?.log;
            let state = replay::state(&*log, None)?;
            let group = source::group(&state, name)?.clone();
            let running = RunningGroup::named(name, common)?;
            let step = |step| running.call(Method::POST, "/history", &json!(step));
            (Some(log), group, fetch(state.at.minute() - 1, step)?)
        }
    };
    if let Some(log) = log {
        // Hetzner forgets a deleted server's readings, and the log does not.
        let recorded = recorded::load(&*log, group.name(), gathered.past)?;
        (gathered.past, gathered.logged) = (recorded.load, recorded.servers);
    }
    Ok((group, gathered))
}

fn directly(
    name: &str,
    config: &Config,
    state: &State,
    until: Minute,
) -> Result<(Group, Gathered)> {
    let (name, plan) = (name.into(), &config.plan);
    let keys = plan
        .groups
        .get(&name)
        .ok_or_else(|| Misuse(no_such_group(&name, plan.groups.keys())))?;
    let mut group =
        inspector::as_configured(state, &name, keys, plan).map_err(super::assignment::refusal)?;
    let system = ManuallyDrop::new(actix::System::new());
    let inspector = system.block_on(async {
        let project = &group.settings().project;
        let inspector = Inspector::start(
            project,
            &plan.projects[project],
            &survey::environment(&config.folder)?,
        )
        .map_err(Misuse)?;
        let inventory = inspector
            .inventory(group.settings().load_balancer.is_some())
            .await
            .map_err(survey::explained)?;
        inspector::survey(&mut group, &inventory);
        if let Some(cause) = &group.episodes.inventory_error {
            bail!(Misuse(cause.clone()));
        }
        inspector
            .read_prices(&mut group)
            .await
            .map_err(survey::explained)?;
        Ok(inspector)
    })?;
    let gathered = fetch(until, |step| {
        Ok(system.block_on(inspector.history(&group, &config.data_dir, step)))
    })?;
    Ok((group, gathered))
}

fn fetch(until: Minute, take: impl Fn(Step) -> Result<Fetched>) -> Result<Gathered> {
    let progress = output::progress(100, "Reading Hetzner's history");
    let (mut step, mut failures, mut has_waited) = (Step { until, source: 0 }, 0, false);
    loop {
        match take(step)? {
            Fetched::Whole(gathered) => return Ok(*gathered),
            Fetched::Partly { next, percent } => {
                (step, failures) = (next, 0);
                progress.set_position(percent.into());
            }
            Fetched::NoBudget => {
                if !std::mem::replace(&mut has_waited, true) {
                    progress.suspend(|| {
                        note!(
                            "Waiting for API budget; part of it is kept for other clients. Ctrl-C \
                             loses nothing."
                        )
                    });
                }
                std::thread::sleep(PAUSE_FOR_BUDGET);
            }
            Fetched::Failed { may_pass: true, .. } if failures < MOST_FAILURES_IN_A_ROW => {
                failures += 1;
                std::thread::sleep(Duration::from_millis(250 << failures));
            }
            Fetched::Failed { cause, .. } => {
                bail!("{cause}. What was read so far is kept, so the next run goes on from there")
            }
        }
    }
}
