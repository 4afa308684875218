use tidemark_sim::cloud::{Calls, Effect, MetricsFault, Protocol, Site, Stage};

use crate::world::{World, site};

fn metrics(fault: MetricsFault, server: Option<&str>) -> Effect {
    Effect::Metrics {
        fault,
        server: server.map(Into::into),
    }
}

/// `stale` is the number of metrics that go stale.
fn removes_nothing_through(calls: Calls, effect: Effect, stale: usize) {
    let mut world = World::with_managed(2, "");
    world.fail(calls, 38, effect);
    world.pass(8);
    world.set("min = 2");

    for _ in 0..30 {
        world.pass(1);
        assert!(world.overview().scale_in_blocked.is_some());
    }
    assert_eq!(
        (
            world.count("removal_started"),
            world.overview().stale_metrics.len()
        ),
        (0, stale)
    );

    world.pass(12);
    assert!(world.count("removal_started") > 0);
    assert_eq!(
        ["metrics_went_stale", "metrics_restored"].map(|kind| world.count(kind)),
        [stale; 2]
    );
}

#[test]
fn an_idle_group_removes_nothing_through_502s() {
    removes_nothing_through(
        Calls::to("GET", "/*/*/metrics"),
        Effect::Bare {
            status: 502,
            stage: Stage::Before,
        },
        2,
    );
}

#[test]
fn an_idle_group_removes_nothing_through_nan() {
    removes_nothing_through(Calls::all(), metrics(MetricsFault::NotANumber, None), 2);
}

#[test]
fn an_idle_group_removes_nothing_while_one_server_has_empty_series() {
    removes_nothing_through(
        Calls::all(),
        metrics(MetricsFault::EmptyValues, Some("web-2")),
        1,
    );
}

#[test]
fn an_idle_group_removes_nothing_while_every_third_minute_is_missing() {
    removes_nothing_through(
        Calls::all(),
        metrics(MetricsFault::MissingEveryNthMinute(3), None),
        2,
    );
}

#[test]
fn an_idle_group_removes_nothing_on_answers_with_another_step() {
    removes_nothing_through(Calls::all(), metrics(MetricsFault::Step(120), None), 2);
}

#[test]
fn requests_still_add_a_server_while_server_metrics_fail() {
    let mut world = World::of(site(2, 1.8), "");
    world.fail(
        Calls::to("GET", "/servers/*/metrics"),
        60,
        Effect::error(500, "server_error"),
    );

    world.pass(10);

    assert_eq!(world.overview().counted, 3);
    assert!(
        world.overview().stale_metrics[0]
            .held_back
            .contains("requests can still add servers")
    );
}

#[test]
fn a_preset_scales_in_behind_a_tcp_service() {
    let mut world = World::of(
        Site {
            protocol: Protocol::Tcp,
            ..site(2, 1.8)
        },
        "",
    );
    world.pass(10);
    world.set_load(0.2);

    world.pass(60);

    assert_eq!(
        (
            world.created().len(),
            world.living().len(),
            world.count("metrics_went_stale")
        ),
        (1, 0, 0)
    );
}
