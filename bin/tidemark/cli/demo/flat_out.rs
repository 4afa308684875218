//! A demo that skips idle time, and is summed up from the simulated cloud's own record.

use std::path::PathBuf;

use anyhow::Result;
use chrono::TimeDelta;
use serde::Serialize;
use tidemark_engine::Group;
use tidemark_engine::size;
use tidemark_events::Time;
use tidemark_sim::cloud::{Cloud, Minute, Record};
use tidemark_sim::rehearsal::Rehearsal;
use tidemark_store::{DiskStore, Durability};

use super::{SITE, commands_to_try};
use crate::cli::output::{sparkline, table};
use crate::cli::{Common, source};
use crate::config::Config;
use crate::service::explained;

#[derive(Serialize)]
struct Summary {
    minutes: usize,
    servers_added: usize,
    servers_removed: usize,
    /// Own servers included.
    billed_hours: u64,
    overloaded_minutes: usize,
    /// Servers that were stopped with a job on them.
    jobs_cut_off: usize,
    days: Vec<Day>,
    config: PathBuf,
    data_dir: PathBuf,
}

#[derive(Serialize)]
struct Day {
    date: String,
    fewest_serving: u32,
    most_serving: u32,
    servers_added: usize,
    servers_removed: usize,
    billed_hours: usize,
    overloaded_minutes: usize,
    #[serde(skip)]
    chart: String,
}

pub fn run(cloud: Cloud, config: Config, minutes: usize, common: &Common) -> Result<()> {
    let store = DiskStore::open(&config.data_dir, Durability::Unsynced)?;
    let mut rehearsal = Rehearsal::new(cloud, config.plan.clone(), store);
    rehearsal
        .start()
        .map_err(|error| explained(error, &config))?;
    for hour in crate::cli::output::progress(minutes.div_ceil(60) as u64, "Simulating")
        .wrap_iter((0..minutes).step_by(60))
    {
        rehearsal.pass(TimeDelta::minutes((minutes - hour).min(60) as i64))?;
    }
    rehearsal.flush()?;
    // Folding the log leaves the snapshots that a daemon would have made along the way.
    let state = tidemark_query::replay::state(&*rehearsal.log(), None)?;
    let group = source::group(&state, SITE)?;
    let summary = summary(rehearsal.cloud.lock().record(), group, minutes, config);
    Ok(common.print(&summary, text)?)
}

fn summary(record: &Record, group: &Group, minutes: usize, config: Config) -> Summary {
    let all = record
        .sites
        .get(SITE)
        .and_then(|all| all.get(..minutes))
        .unwrap_or_default();
    let highest = all.iter().map(|minute| minute.serving).max().unwrap_or(1);
    let days: Vec<Day> = all
        .chunks(1440)
        .map(|minutes| day(record, group, minutes, highest))
        .collect();
    let total = |of: fn(&Day) -> usize| days.iter().map(of).sum();
    Summary {
        minutes,
        servers_added: total(|day| day.servers_added),
        servers_removed: total(|day| day.servers_removed),
        billed_hours: record
            .servers
            .values()
            .map(|server| server.billed_hours)
            .sum(),
        overloaded_minutes: total(|day| day.overloaded_minutes),
        jobs_cut_off: record
            .servers
            .values()
            .filter(|it| it.job_cut_off.is_some())
            .count(),
        days,
        config: config.path,
        data_dir: config.data_dir,
    }
}

/// As in a simulation, off hours are the user's wish and no overload.
fn is_overloaded(group: &Group, minute: &Minute) -> bool {
    minute.demand > minute.serving.into()
        && size::scheduled(group.settings(), Time::from(minute.time).minute())
            .off_hours
            .is_none()
}

fn day(record: &Record, group: &Group, minutes: &[Minute], highest: u32) -> Day {
    let span = minutes[0].time..minutes[0].time + TimeDelta::minutes(minutes.len() as i64);
    let managed = || record.servers.values().filter(|server| !server.own);
    let hours_started = record.servers.values().flat_map(|server| {
        let first = if server.own {
            span.start
        } else {
            server.created
        };
        (0..server.billed_hours as i64).map(move |hour| first + TimeDelta::hours(hour))
    });
    let serving = || minutes.iter().map(|minute| minute.serving);
    Day {
        date: span.start.format("%Y-%m-%d").to_string(),
        fewest_serving: serving().min().unwrap_or(0),
        most_serving: serving().max().unwrap_or(0),
        servers_added: managed()
            .filter(|server| span.contains(&server.created))
            .count(),
        servers_removed: managed()
            .filter(|server| server.deleted.is_some_and(|time| span.contains(&time)))
            .count(),
        billed_hours: hours_started.filter(|time| span.contains(time)).count(),
        overloaded_minutes: minutes
            .iter()
            .filter(|minute| is_overloaded(group, minute))
            .count(),
        chart: sparkline(
            &serving().map(f64::from).collect::<Vec<_>>(),
            highest.into(),
            24,
        ),
    }
}

fn text(summary: &Summary) -> String {
    let row = |day: &Day| {
        let counts = [
            day.servers_added,
            day.servers_removed,
            day.billed_hours,
            day.overloaded_minutes,
        ];
        let range = format!("{} to {}", day.fewest_serving, day.most_serving);
        [day.date.clone(), day.chart.clone(), range]
            .into_iter()
            .chain(counts.map(|count| count.to_string()))
    };
    let days = table(
        &[
            "DAY",
            "SIZE BY HOUR",
            "SERVING",
            "ADDED",
            "REMOVED",
            "HOURS",
            "OVERLOADED",
        ],
        summary.days.iter().map(row),
    );
    let Summary {
        minutes,
        servers_added,
        servers_removed,
        billed_hours,
        overloaded_minutes,
        ..
    } = summary;
    let share = 100.0 * *overloaded_minutes as f64 / (*minutes).max(1) as f64;
    format!(
        "{days}\nServers added:      {servers_added}\nServers removed:    {servers_removed}\n\
         Hours billed:       {billed_hours}\nOverloaded minutes: {overloaded_minutes} of {minutes} ({share:.2}%)\n\n\
         The log is in {}. To read it:\n\n{}",
        summary.data_dir.display(),
        commands_to_try(
            &summary.config,
            &["status", "timeline web", "explain web", "replay --verify"]
        ),
    )
}
