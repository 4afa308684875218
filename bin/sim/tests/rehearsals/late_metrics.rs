//! Sources that deliver late, revise their newest minute, or stop.

use tidemark_events::{Event, Time};
use tidemark_query::audit::{self, Moment};
use tidemark_sim::cloud::{
    Calls, Effect, MetricsFault, NamedFault, PROMETHEUS_PATH, Site, jobs_query,
};

use crate::world::{World, scenario, site};

const FOR_GOOD: i64 = 24 * 60;

fn suffering(effects: &[Effect], toml: &str) -> World {
    let world = World::stopped(scenario(site(2, 0.8)), toml);
    for effect in effects {
        world.fail(Calls::all(), FOR_GOOD, effect.clone());
    }
    let mut world = world.started();
    world.pass(5);
    world
}

fn delays(world: &World) -> Vec<u32> {
    world
        .overview()
        .delays
        .iter()
        .map(|it| it.minutes)
        .collect()
}

fn scales_both_ways(world: &mut World, delay: i64) {
    world.set_load(1.9);
    world.pass_until(4 + delay, |world| !world.created().is_empty());
    world.pass(20);
    world.set_load(0.2);
    world.pass_until(70, |world| world.overview().size == 2);
    assert_eq!(world.count("metrics_went_stale"), 0);
}

#[test]
fn a_source_that_is_up_to_five_minutes_late_scales_both_ways_and_its_delay_is_shown() {
    for minutes in [2, 4, 5] {
        let mut world = suffering(&[Effect::LateMetrics(minutes)], "");
        assert_eq!(delays(&world), [minutes; 2]);
        scales_both_ways(&mut world, minutes.into());
    }
}

#[test]
fn a_newest_minute_that_reads_low_is_left_out_of_the_windows() {
    for late in [0, 3] {
        let effects = [Effect::NewestMinuteLow, Effect::LateMetrics(late)];
        let mut world = suffering(&effects, "");
        assert_eq!(delays(&world), [late + 1; 2]);
        scales_both_ways(&mut world, i64::from(late) + 1);
    }
}

#[test]
fn auto_reacts_no_later_than_the_delay_makes_it() {
    let reaction = |effects: &[Effect]| {
        let mut world = suffering(effects, "preset = 'auto'");
        world.pass(30);
        world.set_load(1.9);
        world.pass_until(30, |world| !world.created().is_empty())
    };
    let on_time = reaction(&[]);
    assert!(reaction(&[Effect::NewestMinuteLow]) <= on_time + 1);
    assert!(reaction(&[Effect::LateMetrics(4)]) <= on_time + 4);
    println!("{on_time}");
}

#[test]
fn a_source_that_is_over_15_minutes_late_is_stale_and_says_how_old_its_newest_minute_is() {
    let mut world = suffering(&[Effect::LateMetrics(16)], "");
    world.pass(25);
    let (code, text) = world.worst_trouble();
    assert!(
        code == "stale" && text.contains("nothing newer than 10:13"),
        "{text}"
    );
}

#[test]
fn a_source_that_was_on_time_and_stops_is_stale_in_three_minutes_and_removes_nothing() {
    let mut world = World::with_managed(2, "");
    world.set("min = 2\ncooldown = '4m'");
    // Each minute it is a minute later, so its newest point stands still.
    for late in 1..=20 {
        world.fail(Calls::all(), 1, Effect::LateMetrics(late));
        world.pass(1);
        assert_eq!(
            world.overview().stale_metrics.len(),
            if late < 3 { 0 } else { 2 },
            "{late}"
        );
    }
    assert!(delays(&world).is_empty());
    assert_eq!(world.count("removal_started"), 0);
}

#[test]
fn as_the_delay_changes_each_explanation_shows_the_minutes_that_its_window_held() {
    let mut world = World::of(site(2, 1.0), "");
    for late in [0, 3, 5, 1, 4, 0, 2] {
        world.fail(Calls::all(), 12, Effect::LateMetrics(late));
        world.pass(12);
        let it = audit::explain(&*world.0.log(), &"web".into(), Moment::Latest).unwrap();
        let held: Vec<_> = it.scale_out.rules[0]
            .figures
            .iter()
            .map(|figure| (it.minute.0 - figure.minute.0, figure.value.is_some()))
            .collect();
        let late = i64::from(late);
        assert_eq!(held, [(late + 2, true), (late + 1, true), (late, true)]);
    }
}

#[test]
fn after_hours_of_downtime_a_metric_is_stale_since_its_last_figure() {
    let mut world = World::of(site(2, 0.8), "");
    world.pass(10);
    let stopped = Time::from(world.now()).minute();
    world.0.crash();
    world.pass(5 * 60);
    world.fail(
        Calls::all(),
        10,
        Effect::Metrics {
            fault: MetricsFault::NoSeries,
            server: None,
        },
    );
    let mut world = world.started();
    world.pass(2);
    let Event::MetricsWentStale { since, cause, .. } = &world.events("metrics_went_stale")[0].1
    else {
        panic!()
    };
    assert_eq!((*since, cause.is_some()), (stopped, true));
}

#[test]
fn an_answer_that_prometheus_marks_as_partial_is_missing() {
    let keys = format!(
        "preset = 'target'\ntarget = {{ metric = 'jobs', value = 20 }}\n\
         metrics.jobs = {{ prometheus = 'http://127.0.0.1:1{PROMETHEUS_PATH}', query = '{}' }}",
        jobs_query("web", false)
    );
    let mut world = World::of(site(2, 1.9), &keys);
    world.pass(20);
    assert_eq!(world.overview().size, 4);
    world.suffer(NamedFault::PartialQuery, 60);
    world.pass(40);
    assert_eq!(world.count("removal_started"), 0);
    assert!(world.worst_trouble().1.contains("partial"));
}

#[test]
fn ip_targets_keep_their_share_of_the_load_balancers_totals() {
    let mut world = World::of(
        Site {
            ip_targets: 2,
            ..site(2, 2.0)
        },
        "",
    );
    world.pass(10);
    let overview = world.overview();
    let requests = &overview.last_decision.unwrap().scale_out[1];
    assert_eq!(requests.mean.unwrap().to_string(), "250");
    assert_eq!((overview.size, overview.notes[0].code), (2, "ip_targets"));
}
