//! Metrics that are patchy or very late: the group scales, or says why not.

use tidemark_sim::cloud::{Calls, Effect, Health, NamedFault, Protocol, Site};

use crate::world::{World, scenario, site};

const ONE_MINUTE_WINDOW: &str =
    "preset = 'custom'\nscale_out = [{ metric = 'cpu', above = 70, window = '1m' }]";

#[test]
fn with_half_of_the_reads_failing_each_minute_a_short_window_grows_or_is_stale() {
    let responsive = "preset = 'usage'\nusage = { metric = 'cpu', behavior = 'responsive' }";
    for (servers, toml) in [
        (2, ONE_MINUTE_WINDOW),
        (4, ONE_MINUTE_WINDOW),
        (2, responsive),
    ] {
        let mut world = World::of(site(servers, 0.5), toml);
        world.pass(5);

        world.suffer(NamedFault::ReadsFailInTurn, 15);
        world.set_load(0.95 * servers as f64);
        world.pass(6);

        for _ in 0..8 {
            world.pass(1);
            let has_grown = !world.created().is_empty();
            assert!(has_grown || world.trouble("stale").is_some(), "{toml}");
        }
        world.pass(25);
        assert!(!world.created().is_empty() && world.trouble("stale").is_none());
        assert!(world.count("metrics_went_stale") <= 1);
    }
}

#[test]
fn auto_goes_on_while_the_reads_of_its_two_servers_fail_in_turn() {
    let by_cpu = Site {
        protocol: Protocol::Tcp,
        ..site(2, 0.8)
    };
    let mut world = World::of(by_cpu, "preset = 'auto'");
    world.pass(10);

    world.suffer(NamedFault::ReadsFailInTurn, 30);
    world.pass(3);
    world.set_load(1.9);

    world.pass_until(6, |it| !it.created().is_empty());
    assert!(world.cloud().record().faults_met["reads_fail_in_turn"] >= 4);
}

#[test]
fn metrics_that_are_up_to_15_minutes_late_scale_both_ways_once_and_are_warned_of() {
    for (minutes, protocol) in [
        (9, Protocol::Http),
        (9, Protocol::Tcp),
        (6, Protocol::Tcp),
        (15, Protocol::Tcp),
    ] {
        let site = Site {
            protocol,
            ..site(2, 0.8)
        };
        let world = World::stopped(scenario(site), "rate_cap = 'off'");
        world.fail(Calls::all(), 24 * 60, Effect::LateMetrics(minutes));
        let mut world = world.started();
        world.pass(20);

        world.set_load(1.9);
        world.pass(i64::from(minutes) + 5);
        assert_eq!(world.created().len(), 1, "{minutes} minutes late");
        world.pass(40);

        assert_eq!((world.created().len(), world.overview().counted), (1, 3));
        let warning = world.trouble("metrics_late").unwrap();
        assert!(warning.contains(&minutes.to_string()), "{warning}");
        assert_eq!(world.trouble("stale"), None);

        world.set_load(0.2);
        world.pass_until(i64::from(minutes) + 15, |it| it.overview().size == 2);
    }
}

#[test]
fn the_warning_is_only_for_delays_past_five_minutes_and_ends_with_them() {
    let mut world = World::of(site(2, 0.8), "");

    let warned = [5, 9, 0].map(|minutes| {
        world.fail(Calls::all(), 30, Effect::LateMetrics(minutes));
        world.pass(30);
        world.trouble("metrics_late").is_some()
    });

    assert_eq!(warned, [false, true, false]);
}

#[test]
fn readings_that_stay_provisional_while_reads_fail_in_turn_do_not_hide_the_load() {
    let by_cpu = Site {
        protocol: Protocol::Tcp,
        ..site(4, 2.0)
    };
    let mut world = World::of(by_cpu, "");
    world.suffer(NamedFault::NewestMinuteLow, 60);
    world.suffer(NamedFault::ReadsFailInTurn, 60);
    world.pass(10);

    world.set_load(3.2);

    world.pass_until(10, |it| !it.created().is_empty());
}

#[test]
fn gaps_make_a_metric_stale_while_unhealthy_servers_stand_in() {
    let mut world = World::of(site(4, 1.0), ONE_MINUTE_WINDOW);
    world.pass(5);
    for server in world.overview().servers {
        let mut cloud = world.cloud();
        cloud.set_health(&server.name, Health::Unhealthy).unwrap();
    }
    world.pass(3);
    assert_eq!(world.warnings(), ["brake"]);

    world.suffer(NamedFault::ReadsFailInTurn, 15);

    world.pass_until(5, |it| it.trouble("stale").is_some());
}
