//! The monthly price and the bill, over a month of the real actors.

use chrono::{DateTime, TimeDelta, Utc};
use tidemark_backtest::trace::Trace;
use tidemark_backtest::{Model, Workload};
use tidemark_engine::orders::Command;
use tidemark_events::{Span, Time};
use tidemark_query::cost::{self, By, Cost, Question};
use tidemark_sim::cloud::IPV4_PRICE;
use tidemark_sim::cloud::{Load, Scenario, ServerRecord, Site};

use crate::world::{START, World, scenario, site};

const DAY: i64 = 1440;

fn start() -> DateTime<Utc> {
    START.parse().unwrap()
}

fn wave(days: i64) -> Vec<f64> {
    let (mut noise, turn) = (
        fastrand::Rng::with_seed(14),
        std::f64::consts::TAU / DAY as f64,
    );
    (0..days * DAY)
        .map(|minute| (4.5 + 2.0 * (minute as f64 * turn).sin()) * (0.98 + 0.04 * noise.f64()))
        .collect()
}

fn under_a_wave(days: i64, keys: &str) -> World {
    let load = Load::PerMinute {
        start: start(),
        values: wave(days),
    };
    let scenario = Scenario {
        record_reads: false,
        ..scenario(Site {
            load,
            ..site(2, 0.0)
        })
    };
    World::stopped(scenario, keys).started()
}

fn cost_by(world: &World, by: By) -> Cost {
    let question = Question {
        group: Some("web".into()),
        month: None,
        by: Some(by),
    };
    cost::of(&*world.0.log(), &question).unwrap()
}

fn exists(server: &ServerRecord, at: DateTime<Utc>) -> bool {
    server.created <= at && server.deleted.is_none_or(|deleted| at < deleted)
}

fn a_month_under(keys: &str) {
    let mut world = under_a_wave(30, keys);
    world.pass(30 * DAY);

    let (servers, from, end) = (world.created(), start() + TimeDelta::days(2), world.now());
    let count_at = |minute| {
        servers
            .iter()
            .filter(|it| exists(it, from + TimeDelta::minutes(minute)))
            .count()
    };
    let fewest = (0..28 * DAY).map(count_at).min().unwrap();
    let lasting = servers
        .iter()
        .filter(|it| exists(it, from) && exists(it, end))
        .count();
    assert!(
        fewest > 0 && lasting == fewest,
        "{lasting} of {fewest} lasted"
    );

    let bill: f64 = servers
        .iter()
        .map(|it| {
            [it.price, IPV4_PRICE]
                .map(|price| price.of_hours(it.billed_hours as f64))
                .iter()
                .sum::<f64>()
        })
        .sum();
    assert!((world.overview().cost_this_month.to_f64() - bill).abs() < 1e-6);
    for by in [By::Day, By::Type, By::Cause] {
        let cost = cost_by(&world, by);
        let rows: f64 = cost.rows.iter().map(|it| it.cost.unwrap()).sum();
        assert!(
            (cost.total.unwrap() - bill).abs() < 1e-6 && (rows - bill).abs() < 1e-6,
            "{bill}: {cost:?}"
        );
        assert!(cost.constant_fleet.cost > cost.total && cost.unserved_hours > 0.0);
    }
}

#[test]
#[ignore = "a simulated month; .ci/steps/months.sh runs it"]
fn under_auto_the_oldest_servers_stay_and_the_bill_is_the_clouds() {
    a_month_under("preset = 'auto'");
}

#[test]
#[ignore = "a simulated month; .ci/steps/months.sh runs it"]
fn under_target_the_oldest_servers_stay_and_the_bill_is_the_clouds() {
    a_month_under("preset = 'target'\ntarget = { metric = 'cpu', value = 70 }");
}

#[test]
fn a_week_under_auto_costs_what_the_loop_says_also_across_a_restart() {
    let keys = "preset = 'auto'\nwarm_up = '0s'\nmax = 60";
    let billed = |world: &World| {
        world
            .cloud()
            .record()
            .servers
            .values()
            .map(|it| it.billed_hours as u32)
            .sum::<u32>()
    };
    let mut world = under_a_wave(7, keys);
    world.pass(DAY);
    let first_day = billed(&world);
    world.pass(3 * DAY);
    world.0.start().unwrap();
    world.pass(3 * DAY);

    let demand = wave(7);
    let peak = demand.iter().copied().fold(0.0, f64::max);
    let trace = Trace {
        start: Time::from(start()).minute(),
        load: demand.into_iter().map(Some).collect(),
        notes: Vec::new(),
    };
    let model = Model::standard(&toml::from_str(keys).unwrap()).unwrap();
    let simulated = model
        .run(&Workload::of_trace(&trace, peak, &model.settings))
        .scored()
        .figures
        .billed_hours;
    let real = billed(&world) - first_day;
    assert!(
        real.abs_diff(simulated) * 100 <= simulated * 3,
        "{real} hours against {simulated}"
    );
}

#[test]
fn each_server_is_billed_to_what_asked_for_it() {
    let schedule = "{ at = '2027-03-01T10:10:00Z', duration = '20m', servers = 4 }";
    let mut world = World::with_managed(1, &format!("schedules = [{schedule}]"));
    world.pass(5);
    world
        .order(Command::Scale {
            size: 6,
            hold: Span::minutes(10),
        })
        .unwrap();
    world.order(Command::Drill { attach: false }).unwrap();
    world.pass(10);

    let cost = cost_by(&world, By::Cause);

    let rows: Vec<_> = cost.rows.iter().map(|it| (&*it.name, it.hours)).collect();
    assert_eq!(
        rows,
        [("drill", 1), ("floor", 1), ("order", 2), ("schedule", 1)]
    );
}

#[test]
fn a_price_that_hetzner_did_not_give_is_unknown() {
    let mut world = World::stopped(scenario(site(2, 0.2)), "min = 3");
    world.fail(
        tidemark_sim::cloud::Calls::to("GET", "/pricing"),
        60,
        tidemark_sim::cloud::Effect::error(503, "unavailable"),
    );
    world = world.started();
    world.pass(5);

    let cost = cost_by(&world, By::Type);

    assert_eq!((cost.total, cost.rows[0].cost, cost.hours), (None, None, 1));
}
