//! One project of many small groups, whose reads do not all fit the budget.

use chrono::TimeDelta;
use tidemark_sim::cloud::{Load, Scenario, Site};

use crate::world::{World, group_keys, site};

/// The most minutes from a rise to its create call. Each group rises at another point of the
/// polling interval.
fn slowest_reaction(groups: usize, toml: &str) -> i64 {
    let names: Vec<String> = (0..groups).map(|number| format!("shop{number}")).collect();
    let sites = names.iter().map(|name| Site {
        name: name.clone(),
        ..site(2, 0.8)
    });
    let scenario = Scenario {
        sites: sites.collect(),
        record_reads: false,
        ..Scenario::default()
    };
    let mut world = World::stopped(scenario, "");
    let keys = |name: &String| {
        (
            name.as_str().into(),
            group_keys(&format!("load_balancer = '{name}-lb'\n{toml}")),
        )
    };
    world.0.plan.groups = names.iter().map(keys).collect();

    let mut world = world.started();
    world.pass(30);

    let mut rises = Vec::new();
    for name in names.iter().rev().take(10) {
        world.cloud().set_load(name, Load::Constant(1.8)).unwrap();
        rises.push((name, world.now()));
        world.pass(1);
    }
    world.pass(50);
    assert_eq!(world.cloud().record().counters.rate_limited, 0);
    assert_eq!(
        world.count("metrics_went_stale") + world.count("warning_raised"),
        0
    );
    let created = world.created();
    let reaction = |(name, rise): (&String, _)| -> TimeDelta {
        let server = created
            .iter()
            .find(|it| it.labels["tidemark-group"] == *name);
        server.unwrap().created - rise
    };
    let slowest = rises.into_iter().map(reaction).max().unwrap();
    println!("{groups} groups: {} s", slowest.num_seconds());
    (slowest + TimeDelta::seconds(59)).num_minutes()
}

#[test]
fn thirty_five_groups_scale_out_within_eight_minutes() {
    assert!(slowest_reaction(35, "") <= 8);
    assert!(
        slowest_reaction(
            35,
            "preset = 'target'\ntarget = { metric = 'cpu', value = 75 }"
        ) <= 8
    );
}

#[test]
fn a_hundred_groups_scale_out_within_nine_minutes() {
    assert!(slowest_reaction(100, "") <= 9);
}

#[test]
fn what_the_groups_share_is_read_once_at_a_start() {
    let shared_reads = |groups: usize| {
        let names: Vec<String> = (0..groups).map(|number| format!("shop{number}")).collect();
        let scenario = Scenario {
            sites: names.iter().map(|name| Site::named(name)).collect(),
            ..Scenario::default()
        };
        let mut world = World::stopped(scenario, "");
        let keys = |name: &String| {
            let keys = format!("load_balancer = '{name}-lb'\ntemplate.ssh_keys = ['deploy']");
            (name.as_str().into(), group_keys(&keys))
        };
        world.0.plan.groups = names.iter().map(keys).collect();
        let mut world = world.started();
        world.pass(3);
        assert_eq!(world.count("blueprint_resolved"), groups);
        assert_eq!(world.count("tariff_read"), groups);
        let cloud = world.cloud();
        let calls = cloud.record().calls.iter();
        let is_of_servers =
            |path: &str| path.contains("/servers") || path.contains("/load_balancers");
        calls.filter(|it| !is_of_servers(&it.path)).count()
    };
    assert!(shared_reads(1) > 0);
    assert_eq!(shared_reads(40), shared_reads(1));
}
