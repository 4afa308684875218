//! The synchronous loop, and `auto` and `tune` on it.

use tidemark_backtest::trace::Trace;
use tidemark_backtest::{Figures, Model, Row, Workload, tune};
use tidemark_events::{Keys, Minute};
use tidemark_sim::cloud::{Load, Site};

use crate::world::{START, World, site};

const DAY: usize = 1440;

fn start() -> Minute {
    tidemark_events::Time::from_rfc3339(START).unwrap().minute()
}

fn model(toml: &str) -> Model {
    Model::standard(&toml::from_str(toml).unwrap()).unwrap()
}

/// The demand is used as it is, not scaled to a peak.
fn rows(toml: &str, demand: &[f64]) -> Vec<Row> {
    let (model, peak) = (model(toml), demand.iter().copied().fold(0.0, f64::max));
    let trace = Trace {
        start: start(),
        load: demand.iter().copied().map(Some).collect(),
        notes: Vec::new(),
    };
    model
        .run(&Workload::of_trace(&trace, peak, &model.settings))
        .rows
}

fn shop(days: u32, peak: f64) -> Vec<f64> {
    Trace::generated(start(), days).demand(peak)
}

fn auto(demand: &[f64]) -> Vec<Row> {
    rows("preset = 'auto'", demand)
}

#[track_caller]
fn assert_near(hours: u32, usual: u32, percent: u32) {
    assert!(
        hours.abs_diff(usual) * 100 <= usual * percent,
        "{hours} hours against {usual}"
    );
}

#[test]
fn a_server_serves_two_minutes_after_its_creation_and_each_started_hour_is_billed() {
    let demand = [[0.5; 10].as_slice(), &[2.1; 65], &[0.5; 120]].concat();
    let rows = rows("", &demand);
    let first = |is_so: fn(&Row) -> bool| rows.iter().position(is_so).unwrap();
    assert_eq!(
        (
            first(|row| row.existing == 3),
            first(|row| row.serving == 3)
        ),
        (13, 15)
    );
    let figures = Figures::of(&rows);
    assert_eq!(
        (
            figures.billed_hours,
            figures.overloaded_minutes,
            figures.additions,
            figures.removals
        ),
        (2 * 4 + 2, 5, 1, 1)
    );
}

#[test]
fn the_loop_and_the_real_actors_bill_the_same_hours() {
    for policy in ["preset = 'balanced'", "preset = 'auto'"] {
        let (demand, keys) = (shop(2, 6.0), format!("{policy}\nwarm_up = '0s'\nmax = 60"));
        let load = Load::PerMinute {
            start: start().start().utc(),
            values: demand.clone(),
        };
        let mut world = World::of(
            Site {
                load,
                ..site(2, 0.0)
            },
            &keys,
        );
        world.pass(DAY as i64);
        let billed = |world: &World| {
            world
                .cloud()
                .record()
                .servers
                .values()
                .map(|it| it.billed_hours as u32)
                .sum::<u32>()
        };
        let first_day = billed(&world);
        world.pass(DAY as i64);
        assert_near(
            Figures::of(&rows(&keys, &demand)[DAY..]).billed_hours,
            billed(&world) - first_day,
            3,
        );
    }
}

#[test]
fn changing_the_future_changes_no_earlier_decision() {
    let (demand, cut) = (shop(3, 16.0), 2 * DAY + 500);
    let altered: Vec<f64> = demand
        .iter()
        .enumerate()
        .map(|(index, it)| if index < cut { *it } else { 16.0 - it })
        .collect();
    let sizes = |demand: &[f64]| {
        auto(demand)
            .iter()
            .map(|row| (row.existing, row.added, row.removed))
            .collect::<Vec<_>>()
    };
    let (one, other) = (sizes(&demand), sizes(&altered));
    assert_eq!(one[..cut], other[..cut]);
    assert_ne!(one[cut..], other[cut..]);
}

#[test]
fn auto_is_cheaper_than_balanced_and_keeps_its_allowance() {
    let demand = shop(4, 20.0);
    let [auto, balanced] = [auto(&demand), rows("", &demand)].map(|rows| Figures::of(&rows[DAY..]));
    assert!(
        auto.billed_hours * 10 < balanced.billed_hours * 8 && auto.overloaded_percent() <= 0.1,
        "{auto:?} {balanced:?}"
    );
}

#[test]
fn auto_is_back_to_normal_a_day_after_a_wild_reading_or_hours_of_nothing() {
    let usual = shop(4, 20.0);
    let last_day = |demand: &[f64]| Figures::of(&auto(demand)[3 * DAY..]);
    for (minutes, value) in [(1, 1e6), (360, 0.0)] {
        let mut demand = usual.clone();
        demand[2 * DAY - minutes..2 * DAY].fill(value);
        assert!(
            auto(&demand)
                .iter()
                .all(|row| (2..=60).contains(&row.serving))
        );
        assert_near(
            last_day(&demand).billed_hours,
            last_day(&usual).billed_hours,
            5,
        );
    }
}

/// A change of server type looks the same to it.
#[test]
fn auto_is_back_to_normal_a_day_after_a_tenfold_step() {
    for (before, after) in [(3.0, 30.0), (30.0, 3.0)] {
        let stepped = [&shop(4, before)[..2 * DAY], &shop(4, after)[2 * DAY..]].concat();
        let [stepped, usual] =
            [stepped, shop(4, after)].map(|demand| Figures::of(&auto(&demand)[3 * DAY..]));
        assert_near(stepped.billed_hours, usual.billed_hours, 25);
        assert!(stepped.overloaded_minutes <= 3, "{stepped:?}");
    }
}

#[test]
fn a_stricter_allowance_buys_more_headroom() {
    let mut random = fastrand::Rng::with_seed(9);
    let demand: Vec<f64> = (0..4 * DAY)
        .map(|_| 8.0 - 1.5 * random.f64().ln())
        .collect();
    let [strict, loose] = [0.1, 2.0].map(|it| {
        Figures::of(
            &rows(
                &format!("preset = 'auto'\nauto = {{ limit = 100, allowance = {it} }}"),
                &demand,
            )[DAY..],
        )
    });
    assert!(
        strict.billed_hours > loose.billed_hours,
        "{strict:?} {loose:?}"
    );
    assert!(
        strict.overloaded_percent() < 0.25 && (0.5..3.0).contains(&loose.overloaded_percent()),
        "{strict:?} {loose:?}"
    );
}

#[test]
fn tune_says_how_much_history_it_needs() {
    let workload = Workload::of_trace(&Trace::generated(start(), 3), 20.0, &model("").settings);
    let why = tune::tune(
        &workload,
        0.1,
        &model(""),
        |keys: &Keys| Model::standard(keys).ok(),
        || (),
    )
    .unwrap_err();
    assert!(why.contains("needs 4 days of load, and has 3"), "{why}");
}
