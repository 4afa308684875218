//! What scarce stock costs, for a folder of traces. `docs/internals/benchmarks.md` has the command and the method.

use std::error::Error;
use std::path::{Path, PathBuf};

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::json;
use tidemark_actors::Plan;
use tidemark_backtest::trace::{Hints, Trace};
use tidemark_sim::cloud::{Cloud, Load, Record, Scenario, Site, Stock};
use tidemark_sim::rehearsal::{Rehearsal, Wire};
use tidemark_store::MemoryStore;

type Failure = Box<dyn Error + Send + Sync>;

const SEEDS: u64 = 5;
const MOST_MINUTES: usize = 14 * 1440;
const CHEAP_A_MONTH: f64 = 5.49;
const DEAR_TIMES: f64 = 4.18;
/// The mean lengths of a time in stock, and of a time out of it.
const MEAN_MINUTES: [f64; 2] = [120.0, 360.0];

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// Hetzner lists both types at one price, so age alone decides, as in release 0.2.
    BlindToPrice,
    DearestFirst,
    Exchanging,
}

struct Outcome {
    bill: f64,
    overloaded_percent: f64,
    refused_a_day: f64,
}

fn main() -> Result<(), Failure> {
    let folder = std::env::args().nth(1).ok_or("name a folder of traces")?;
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder)?
        .flatten()
        .map(|it| it.path())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "csv"));
    paths.sort();
    println!(
        "| Trace | Blind to price | Dearest first | With exchanges | Overloaded without, with | Refused a day |"
    );
    println!("|---|---|---|---|---|---|");
    let rows = paths
        .par_iter()
        .map(|path| row(path))
        .collect::<Result<Vec<_>, _>>()?;
    let column = |index: usize| rows.iter().map(move |it| it[index]);
    for (path, row) in paths.iter().zip(&rows) {
        print_row(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
            *row,
        );
    }
    let [blind, dearest, exchanging] = [0, 1, 2].map(|it| geometric_mean(column(it)));
    print_row(
        "all",
        [
            blind,
            dearest,
            exchanging,
            mean(column(3)),
            mean(column(4)),
            column(5).fold(0.0, f64::max),
        ],
    );
    Ok(())
}

fn print_row(name: &str, [blind, dearest, exchanging, without, with, refused]: [f64; 6]) {
    println!(
        "| {name} | {blind:.2} | {dearest:.2} | {exchanging:.2} | {without:.3}%, {with:.3}% | {refused:.0} |"
    );
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    mean(values.map(f64::ln)).exp()
}

fn row(path: &Path) -> Result<[f64; 6], Failure> {
    let trace = Trace::read(path, &Hints::default())?;
    let always_in_stock = run(&trace, Rule::Exchanging, None)?.bill;
    let runs = |rule| {
        (0..SEEDS)
            .map(|seed| run(&trace, rule, Some(seed)))
            .collect::<Result<Vec<_>, _>>()
    };
    let (blind, dearest, exchanging) = (
        runs(Rule::BlindToPrice)?,
        runs(Rule::DearestFirst)?,
        runs(Rule::Exchanging)?,
    );
    let ratio = |all: &[Outcome]| geometric_mean(all.iter().map(|it| it.bill / always_in_stock));
    let overloaded = |all: &[Outcome]| mean(all.iter().map(|it| it.overloaded_percent));
    let refused = exchanging
        .iter()
        .map(|it| it.refused_a_day)
        .fold(0.0, f64::max);
    Ok([
        ratio(&blind),
        ratio(&dearest),
        ratio(&exchanging),
        overloaded(&dearest),
        overloaded(&exchanging),
        refused,
    ])
}

/// With no seed, the first choice is always in stock.
fn run(trace: &Trace, rule: Rule, seed: Option<u64>) -> Result<Outcome, Failure> {
    let mut values = trace.demand(20.0);
    values.truncate(MOST_MINUTES);
    // Each run lies within one calendar month, and keeps its trace's time of day.
    let start = "2027-03-01T00:00:00Z".parse::<DateTime<Utc>>()?
        + TimeDelta::minutes(trace.start.0.rem_euclid(7 * 1440) + 3 * 1440);
    let end = start + TimeDelta::minutes(values.len() as i64);
    let site = Site {
        own_servers: 0,
        max_targets: 1000,
        load: Load::PerMinute { start, values },
        ..Site::default()
    };
    let scenario = Scenario {
        sites: vec![site],
        record_reads: false,
        terse_lists: true,
        ..Scenario::default()
    };
    let mut cloud = Cloud::new(scenario, start);
    let listed_times = if rule == Rule::BlindToPrice {
        1.0
    } else {
        DEAR_TIMES
    };
    cloud.set_monthly_price("cpx22", CHEAP_A_MONTH * listed_times)?;

    let keys = json!({
        "mode": "live", "load_balancer": "web-lb", "min": 2, "max": 60, "preset": "auto", "auto": { "limit": 100 },
        "cost_guard": "off",
        "template": {
            "image": "debian-13", "server_type": "cx23", "location": "fsn1",
            "fallback": [{ "server_type": "cpx22" }], "keep_fallbacks": rule != Rule::Exchanging,
        },
    });
    let plan = Plan {
        projects: [("default".into(), Wire::project())].into(),
        groups: [("web".into(), keys.into())].into(),
        ..Plan::default()
    };
    let mut rehearsal = Rehearsal::new(cloud, plan, MemoryStore::default());
    rehearsal.start()?;

    let mut random = Rng::with_seed(seed.unwrap_or(0));
    for is_out in [false, true].into_iter().cycle() {
        let is_listed = random.bool();
        let stock = match (is_out && seed.is_some(), is_listed) {
            (false, true) => Stock::Available,
            (false, false) => Stock::AvailableUnlisted,
            (true, true) => Stock::SoldOutUnlisted,
            (true, false) => Stock::SoldOut,
        };
        rehearsal.cloud.lock().set_stock("cx23", "fsn1", stock)?;
        let minutes = -MEAN_MINUTES[usize::from(is_out)] * (1.0 - random.f64()).ln();
        rehearsal.pass(TimeDelta::seconds((minutes * 60.0) as i64).min(end - rehearsal.now()))?;
        if rehearsal.now() >= end {
            break;
        }
    }
    Ok(score(
        rehearsal.cloud.lock().record(),
        start + TimeDelta::days(1),
        end,
    ))
}

/// The bill is in hours of the cheap type. Each server is charged 624 of 730 hours at most.
fn score(record: &Record, from: DateTime<Utc>, until: DateTime<Utc>) -> Outcome {
    let hours = (until - from).num_minutes() as f64 / 60.0;
    let mut bill = 0.0;
    for server in record.servers.values() {
        let starts = (0..).map(|hour| server.created + TimeDelta::hours(hour));
        let started = starts
            .take_while(|it| *it < server.deleted.unwrap_or(until))
            .filter(|it| *it >= from)
            .count();
        let times = if server.server_type == "cx23" {
            1.0
        } else {
            DEAR_TIMES
        };
        bill += times * (started as f64).min(hours * 624.0 / 730.0);
    }
    let minutes = record.sites["web"].iter().filter(|it| it.time >= from);
    let overloaded = minutes
        .filter(|it| it.demand > f64::from(it.serving))
        .count();
    let refused = record
        .calls
        .iter()
        .filter(|it| it.time >= from && it.status == Some(412))
        .count();
    Outcome {
        bill,
        overloaded_percent: overloaded as f64 / hours / 0.6,
        refused_a_day: refused as f64 * 24.0 / hours,
    }
}
