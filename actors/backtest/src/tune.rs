//! Searches settings on the earlier days of a history, and checks the winner on the later ones.

use crate::bill;
use crate::constant::{self, ConstantFleet};
use crate::outlook::cents;
use serde::Serialize;
use serde_json::{Value, json};
use tidemark_events::{Keys, Settings};
use tidemark_settings::change::patched;

use super::{Model, Run, SETTLING_MINUTES, Score, Workload};
use crate::parallel;

/// One to settle, two to search, and one to hold out.
pub const LEAST_DAYS: usize = 4;

#[derive(Debug, Serialize)]
pub struct Trial {
    /// What to change.
    pub settings: Keys,
    pub searched: Score,
    pub held_out: Score,
    /// Both together, as `simulate` prints them.
    pub whole: Score,
    /// Of those days, in money. Null without prices.
    pub cost: Option<f64>,
    #[serde(skip)]
    pub run: Run,
}

#[derive(Debug, Serialize)]
pub struct Tuning {
    pub allowance_percent: f64,
    pub tried: usize,
    pub current: Trial,
    /// The cheapest within the allowance on the searched days, or else the least overloaded there.
    pub best: Trial,
    /// The smallest within the allowance on all scored days, with its bill in hours' worth.
    pub constant_fleet: ConstantFleet,
    pub within_allowance_when_searched: bool,
    pub within_allowance_when_held_out: bool,
    /// So many minutes hide their load that the two verdicts mean nothing.
    pub is_unverifiable: bool,
}

/// Each names every limit that it depends on, so that it means the same wherever it is pasted.
pub fn candidates(allowance_percent: f64, settings: &Settings) -> Vec<Keys> {
    match settings.queue {
        Some(_) => queue_candidates(),
        None => cpu_candidates(allowance_percent),
    }
}

/// `per_server` is a fact about the workers, so it is not searched.
fn queue_candidates() -> Vec<Keys> {
    let mut all = Vec::new();
    for spare in [0, 1, 2, 3, 4, 6, 8, 12] {
        for delay in ["0s", "1m", "2m", "5m"] {
            all.push(
                json!({ "preset": "queue", "queue": { "spare": spare, "delay": delay } }).into(),
            );
        }
    }
    all
}

fn cpu_candidates(allowance_percent: f64) -> Vec<Keys> {
    let paced = |policy: Value, cooldown: &str| {
        patched(
            &policy.into(),
            &json!({ "rate_cap": "off", "cooldown": cooldown }).into(),
        )
    };
    let presets =
        ["balanced", "conservative", "aggressive"].map(|preset| json!({ "preset": preset }));
    let targets = (20..=90)
        .step_by(5)
        .map(|value| json!({ "preset": "target", "target": { "metric": "cpu", "value": value } }));
    let rules = presets
        .into_iter()
        .chain(targets)
        .flat_map(|policy| ["5m", "15m", "45m"].map(|it| paced(policy.clone(), it)));
    let autos = [70, 80, 90, 95, 100].into_iter().flat_map(|limit| {
        [0.25, 0.5, 1.0].map(|share| {
            let allowance =
                ((allowance_percent * share * 1000.0).round() / 1000.0).clamp(0.001, 10.0);
            paced(
                json!({ "preset": "auto", "auto": { "limit": limit, "allowance": allowance } }),
                "0s",
            )
        })
    });
    rules.chain(autos).collect()
}

/// `model` applies a candidate, and `tick` is called after each. The winner is held against
/// `current`. The error says how much history is needed.
pub fn tune(
    workload: &Workload,
    allowance_percent: f64,
    current: &Model,
    model: impl Fn(&Keys) -> Option<Model> + Sync,
    tick: impl Fn() + Sync,
) -> Result<Tuning, String> {
    let known = workload.demand.iter().flatten().count();
    if known < LEAST_DAYS * 1440 {
        let days = (known as f64 / 144.0).floor() / 10.0;
        return Err(format!(
            "tune needs {LEAST_DAYS} days of load, and has {days}: one to settle, two to search \
             and one to check"
        ));
    }
    let scored = workload.demand.len() - SETTLING_MINUTES;
    let split = workload.demand.len() - (scored / 3 / 1440).max(1) * 1440;
    let run_on = |model: &Model, settings: &Keys| {
        let run = model.run(workload);
        let cost = model.cost(&run.servers, SETTLING_MINUTES..run.rows.len());
        let (searched, held_out) = (
            run.score(SETTLING_MINUTES..split),
            run.score(split..run.rows.len()),
        );
        Trial {
            settings: settings.clone(),
            searched,
            held_out,
            whole: run.scored(),
            cost: cost.map(cents),
            run,
        }
    };
    let trial = |settings: &Keys| Some(run_on(&model(settings)?, settings));
    let all = candidates(allowance_percent, &current.settings);
    let searched = parallel::map(&all, |settings| {
        let searched = trial(settings).map(|trial| trial.searched);
        tick();
        searched
    });
    let is_within = |it: &Score| it.figures.overloaded_percent() <= allowance_percent;
    let rank = |it: &Score| {
        (
            if is_within(it) {
                0
            } else {
                it.figures.overloaded_minutes
            },
            (it.bill * 100.0) as u64,
        )
    };
    let best = all
        .iter()
        .zip(searched)
        .filter_map(|(settings, it)| Some((settings, it?)))
        .min_by_key(|(_, it)| rank(it));
    let best = best
        .and_then(|(settings, _)| trial(settings))
        .ok_or("no setting is valid")?;
    let demand = workload.demand[SETTLING_MINUTES..]
        .iter()
        .flatten()
        .copied();
    let least = model(&Keys::default()).map_or(1, |it| it.settings.min.max(it.own));
    let servers = constant::smallest(
        demand,
        (scored as f64 * allowance_percent / 100.0) as usize,
        least,
    );
    let cost = cents(bill::of(
        &constant::lifetimes(servers),
        &[bill::an_hours_worth()],
        SETTLING_MINUTES..workload.demand.len(),
    ));
    Ok(Tuning {
        constant_fleet: ConstantFleet {
            servers,
            cost,
            is_cheaper: cost < best.whole.bill,
        },
        allowance_percent,
        tried: all.len(),
        is_unverifiable: workload.understated_minutes as f64 * 100.0
            > allowance_percent * known as f64,
        within_allowance_when_searched: is_within(&best.searched),
        within_allowance_when_held_out: is_within(&best.held_out),
        current: run_on(current, &Keys::default()),
        best,
    })
}
