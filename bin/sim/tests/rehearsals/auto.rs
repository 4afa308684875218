//! `auto` through the real actors.

use tidemark_events::{Basis, Forecast, Headroom};
use tidemark_query::audit::{self, Moment};
use tidemark_sim::cloud::{NamedFault, Protocol, Site};

use crate::world::{World, site};

const AUTO: &str = "preset = 'auto'";

fn forecast(world: &World) -> Forecast {
    world
        .overview()
        .last_decision
        .unwrap()
        .forecast
        .clone()
        .unwrap()
}

#[test]
fn a_new_group_aims_at_two_thirds_until_it_has_read_the_last_week() {
    for protocol in [Protocol::Http, Protocol::Tcp] {
        let mut world = World::of(
            Site {
                protocol,
                ..site(4, 2.0)
            },
            AUTO,
        );
        world.pass(1);
        assert_eq!(
            (forecast(&world).headroom_from, forecast(&world).needs),
            (Headroom::TooLittleHistory, 4)
        );
        world.pass(2);
        assert_eq!((forecast(&world).days, forecast(&world).needs), (4, 3));
        let reasons = audit::explain(&*world.0.log(), &"web".into(), Moment::Latest)
            .unwrap()
            .forecast
            .join("\n");
        assert!(
            reasons.contains("a level of 2.00") && reasons.contains("it follows "),
            "{reasons}"
        );
        world.0.start().unwrap();
        world.pass(3);
        assert_eq!(world.count("history_read"), 1);
    }
}

#[test]
fn requests_show_the_load_behind_a_pinned_cpu() {
    let mut world = World::of(
        Site {
            requests_per_server: 80.0,
            ..site(2, 1.0)
        },
        AUTO,
    );
    world.pass(5);
    world.set_load(8.0);
    world.pass(2);
    assert_eq!(
        (forecast(&world).basis, forecast(&world).load.to_f64()),
        (Basis::Requests, 8.0)
    );
    assert!(world.overview().size >= 9);
}

#[test]
fn on_a_pinned_cpu_alone_it_grows_until_the_load_shows() {
    let mut world = World::of(
        Site {
            protocol: Protocol::Tcp,
            ..site(2, 1.0)
        },
        AUTO,
    );
    world.pass(5);
    world.set_load(8.0);
    world.pass(2);
    assert_eq!(forecast(&world).basis, Basis::PinnedCpu);
    world.pass_until(25, |world| world.overview().counted >= 9);
    world.pass(130);
    assert!(
        (9..=10).contains(&world.overview().size),
        "{:?}",
        forecast(&world)
    );
}

#[test]
fn surplus_servers_serve_until_their_hour_is_nearly_over_and_then_go_together() {
    let mut world = World::with_managed(3, AUTO);
    world.set("min = 2");
    world.pass(46);
    assert_eq!(world.overview().counted, 5);
    world.pass(7);
    assert!(
        world
            .created()
            .iter()
            .all(|server| server.deleted.is_some() && server.billed_hours == 1)
    );
    let chosen: Vec<_> = world
        .events("removal_started")
        .into_iter()
        .map(|(at, _)| at)
        .collect();
    assert_eq!(chosen, [chosen[0]; 3]);
}

#[test]
fn it_never_shrinks_on_missing_data() {
    let mut world = World::with_managed(3, AUTO);
    world.set("min = 2");
    world.suffer(NamedFault::EmptyMetrics, 130);
    world.pass(130);
    assert_eq!(
        (world.overview().size, world.count("removal_started")),
        (5, 0)
    );
    assert!(world.overview().scale_in_blocked.is_some());
    world.pass(60);
    assert_eq!(world.overview().size, 2);
}

#[test]
fn a_fivefold_crowd_is_met_at_once_and_not_twice_over() {
    let mut world = World::of(site(2, 1.4), AUTO);
    world.pass(30);

    world.set_load(7.0);
    world.pass(2);
    assert!(world.overview().size >= 8);

    world.pass(50);
    assert!(2 + world.created().len() <= 10, "{}", world.created().len());
}

#[test]
fn it_sizes_the_group_for_a_query() {
    let query = "{ prometheus = 'http://127.0.0.1:1/prometheus', query = 'sum(waiting_jobs{site=\"web\"})' }";
    let mut world = World::of(
        site(2, 2.0),
        &format!("{AUTO}\nmetrics.jobs = {query}\nauto = {{ metric = 'jobs', limit = 20 }}"),
    );

    world.pass(6);

    // 80 jobs, and half as much again while it has no history.
    assert_eq!(
        (forecast(&world).basis, world.overview().size),
        (Basis::Metric, 6)
    );
    assert!(
        world
            .overview()
            .summary
            .contains("jobs under 20 per server")
    );
}

#[test]
fn a_load_balancers_metric_is_learnt_from_hetzners_history() {
    let mut world = World::of(
        site(2, 1.0),
        &format!("{AUTO}\nauto = {{ metric = 'requests', limit = 150 }}"),
    );

    world.pass(4);

    assert_eq!(
        (forecast(&world).days > 0, forecast(&world).needs),
        (true, 4)
    );
}

#[test]
fn after_a_gap_of_days_it_is_careful_again() {
    let mut world = World::of(site(4, 2.0), AUTO);
    world.pass(5);
    assert_ne!(forecast(&world).headroom_from, Headroom::TooLittleHistory);

    world.0.crash();
    world.pass(3 * 1440);
    world.0.start().unwrap();
    world.pass(5);

    assert_eq!(forecast(&world).headroom_from, Headroom::TooLittleHistory);
}
