use std::time::Duration;

use tidemark_sim::cloud::{Calls, Effect, Pool, Scenario, Site, Stage};

use crate::world::{World, group_keys, scenario, site};

fn general_calls(world: &mut World, minutes: i64) -> u64 {
    let before = world.cloud().record().counters.general_pool;
    world.pass(minutes);
    world.cloud().record().counters.general_pool - before
}

fn calls_in_the_first_hour(servers: usize) -> (u64, u32) {
    let mut world = World::of(site(servers, servers as f64 / 2.0), "max = 250");
    let calls = general_calls(&mut world, 60);
    assert_eq!(world.count("metrics_went_stale"), 0);
    println!("{servers} servers: {calls} general-pool calls in the first hour");
    (
        calls,
        world
            .0
            .daemon()
            .unwrap()
            .views
            .project(&"default".into())
            .intervals
            .servers,
    )
}

#[test]
fn no_budget_is_shown_until_hetzner_has_answered() {
    let limit = |world: &World| {
        world
            .0
            .daemon()
            .unwrap()
            .views
            .running
            .levels(&"default".into())
            .map(|it| it.general.limit)
    };
    let mut world = World::of(site(2, 1.0), "");
    world.pass(2);
    world.0.crash();
    world.fail(Calls::all(), 5, Effect::Drop(Stage::Before));
    let mut world = world.started();
    world.pass(4);
    assert_eq!(limit(&world), None);
    world.pass(3);
    assert_eq!(limit(&world), Some(3600));
}

#[test]
fn twenty_five_servers_cost_at_most_1700_calls_an_hour() {
    let (calls, interval) = calls_in_the_first_hour(25);
    assert!(
        calls <= 1700 && interval == 1,
        "{calls} calls, every {interval} minutes"
    );
}

#[test]
fn two_hundred_servers_stay_within_three_quarters_of_the_limit() {
    let (calls, interval) = calls_in_the_first_hour(200);
    assert!(
        calls <= 2700 && interval == 6,
        "{calls} calls, every {interval} minutes"
    );
}

#[test]
fn a_raised_limit_is_seen_and_ends_the_stretching() {
    let mut world = World::of(site(200, 100.0), "max = 250");
    world.pass(3);
    assert_eq!(world.warnings(), ["polling_stretched"]);
    world.cloud().set_rate_limit(Pool::General, 7200);
    world.pass(3);
    assert!(world.warnings().is_empty());
}

#[test]
fn sixteen_servers_are_read_at_a_time_and_the_load_balancer_does_not_wait_for_them() {
    let mut world = World::of(site(25, 12.0), "max = 25");
    world.pass(2);
    world.fail(
        Calls::to("GET", "/servers/*/metrics"),
        1,
        Effect::Delay(Duration::from_secs(5)),
    );
    let before = world.cloud().record().calls.len();
    world.pass(1);

    let calls = world.cloud().record().calls[before..].to_vec();
    let at = |second, of: &str| {
        let reads = calls
            .iter()
            .filter(|call| call.path.starts_with(of) && call.path.ends_with("/metrics"));
        reads
            .filter(|call| call.time.timestamp() % 60 == second)
            .count()
    };
    assert_eq!(
        [
            at(20, "/v1/servers"),
            at(25, "/v1/servers"),
            at(20, "/v1/load_balancers")
        ],
        [16, 9, 1]
    );
}

#[test]
fn a_cost_guard_of_two_creates_two_of_ten_and_logs_one_episode() {
    let mut world = World::of(
        site(2, 9.0),
        "rate_cap = 'off'\ncost_guard = { servers = 2, within = '1h' }",
    );
    world.pass(40);
    assert_eq!(
        (world.created().len(), world.count("hold_back_started")),
        (2, 1)
    );
    assert!(world.count("hold_back_changed") <= 2);
}

#[test]
fn under_the_reserve_it_polls_once_a_minute_and_still_creates_and_deletes() {
    let mut world = World::with_managed(1, "");
    world.cloud().hold_pool(Pool::General, Some(100));
    world.pass(2);
    assert_eq!(general_calls(&mut world, 10), 10);

    world.set("min = 4");
    world.pass_until(12, |world| world.overview().counted == 4);
    world.set("min = 2\nmax = 2");
    world.pass_until(65, |world| world.living().is_empty());

    assert_eq!(
        (world.created().len(), world.count("rate_limit_hit")),
        (2, 0)
    );
}

#[test]
fn a_429_pauses_the_project_until_the_pool_is_past_the_reserve() {
    let mut world = World::with_managed(1, "");
    world.cloud().hold_pool(Pool::General, Some(0));
    world.pass(1);
    let decided = world.count("decided");
    assert_eq!(general_calls(&mut world, 10), 10);

    world.cloud().hold_pool(Pool::General, None);
    world.pass(2);
    assert_eq!(
        (world.count("decided"), world.warnings()[0]),
        (decided, "budget_spent")
    );
    assert!(world.warnings().contains(&"not_deciding"));
    world.pass(4);

    assert!(world.count("decided") > decided);
    let counts = [
        "rate_limit_hit",
        "rate_limit_cleared",
        "server_deleted",
        "server_left",
    ]
    .map(|kind| world.count(kind));
    assert_eq!((counts, world.overview().counted), ([1, 1, 0, 0], 3));
}

fn two_groups() -> World {
    let sites = vec![
        site(13, 6.0),
        Site {
            name: "api".into(),
            ..site(13, 6.0)
        },
    ];
    let mut world = World::stopped(
        Scenario {
            sites,
            ..scenario(Site::default())
        },
        "",
    );
    world
        .0
        .plan
        .groups
        .insert("api".into(), group_keys("load_balancer = 'api-lb'"));
    world
}

#[test]
fn the_interval_follows_all_of_a_projects_groups() {
    let mut world = two_groups().started();
    world.pass(3);
    assert_eq!(
        world
            .0
            .daemon()
            .unwrap()
            .views
            .project(&"default".into())
            .intervals
            .servers,
        2
    );
}

#[test]
fn max_servers_binds_groups_that_decide_in_the_same_second() {
    let mut world = two_groups();
    world
        .0
        .plan
        .projects
        .values_mut()
        .for_each(|project| project.max_servers = Some(29));
    world
        .0
        .plan
        .groups
        .values_mut()
        .for_each(|keys| _ = keys.0.insert("min".into(), 15.into()));
    let mut world = world.started();

    world.pass(5);

    assert_eq!(world.created().len(), 3);
}

#[test]
fn each_project_has_a_budget_of_its_own() {
    let mut world = two_groups();
    let projects = &mut world.0.plan.projects;
    projects.insert(
        "strict".into(),
        tidemark_actors::ProjectPlan {
            reserve: 3000,
            ..projects[&"default".into()].clone()
        },
    );
    for (keys, project) in world.0.plan.groups.values_mut().zip(["strict", "default"]) {
        keys.0.insert("project".into(), project.into());
    }
    let mut world = world.started();
    world.cloud().hold_pool(Pool::General, Some(1000));

    world.pass(10);

    let api = world
        .0
        .daemon()
        .unwrap()
        .views
        .overview(&"api".into())
        .unwrap();
    assert_eq!(
        (
            world.overview().stale_metrics.len(),
            api.stale_metrics.len()
        ),
        (0, 2)
    );
}
