use tidemark_sim::cloud::{Health, NamedFault, Site};

use crate::world::{World, site};

#[test]
fn a_managed_server_that_fails_is_replaced_once() {
    let mut world = World::with_managed(1, "");
    let sick = world.created().remove(0).name;
    world.cloud().set_health(&sick, Health::Unhealthy).unwrap();

    world.pass(3);
    assert_eq!(world.created().len(), 1);
    world.pass(30);

    assert_eq!((world.created().len(), world.overview().counted), (2, 3));
    assert!(world.cloud().server(&sick).is_none());
}

#[test]
fn a_failed_own_server_stays_and_gets_a_stand_in_within_max() {
    for (max, stand_ins) in [(3, 0), (4, 1)] {
        let mut world = World::of(site(3, 0.2), &format!("min = 3\nmax = {max}"));
        world.pass(1);
        world.cloud().power_off("web-2").unwrap();
        world.pass(15);
        assert_eq!(
            (world.created().len(), world.warnings()),
            (stand_ins, vec!["server_failed"])
        );
    }
}

#[test]
fn unknown_health_starts_no_healing() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;
    world.cloud().set_health(&name, Health::Unknown).unwrap();
    world.pass(30);
    assert_eq!(
        (world.created().len(), world.count("removal_started")),
        (1, 0)
    );
}

#[test]
fn a_managed_server_that_someone_deletes_is_recorded_and_replaced() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;
    world.cloud().delete_server(&name).unwrap();
    world.pass(8);
    assert_eq!(
        (
            world.count("server_deleted"),
            world.living().len(),
            world.overview().counted
        ),
        (1, 1, 3)
    );
}

#[test]
fn failed_servers_are_removed_one_at_a_time() {
    let mut world = World::with_managed(4, "");
    for server in &world.created()[..2] {
        world
            .cloud()
            .set_health(&server.name, Health::Unhealthy)
            .unwrap();
    }
    world.pass(20);
    let removals = world.events("removal_started");
    assert!(removals[1].0 >= world.events("server_deleted")[0].0);
    assert_eq!((world.created().len(), world.overview().counted), (6, 6));
}

#[test]
fn a_shared_outage_of_an_idle_group_adds_and_removes_nothing() {
    let mut world = World::with_managed(3, "");
    let names: Vec<String> = world
        .overview()
        .servers
        .iter()
        .map(|server| server.name.to_string())
        .collect();
    names
        .iter()
        .for_each(|name| world.cloud().set_health(name, Health::Unhealthy).unwrap());
    world.pass(20);
    assert_eq!(world.warnings(), ["brake"]);

    for name in &names {
        world.cloud().set_health(name, Health::Healthy).unwrap();
        world.pass(1);
    }
    world.pass(20);

    assert_eq!(
        (
            world.created().len(),
            world.count("removal_started"),
            world.overview().counted
        ),
        (3, 0, 5)
    );
    assert_eq!(
        ["brake_engaged", "brake_lifted"].map(|kind| world.count(kind)),
        [1, 1]
    );
}

#[test]
fn servers_that_fail_from_overload_get_help() {
    let mut world = World::of(
        Site {
            overload_fails_health: true,
            ..site(3, 1.5)
        },
        "min = 3",
    );
    world.pass(5);
    world.set_load(4.5);
    world.pass(40);
    assert!(world.overview().counted >= 6, "{:?}", world.overview());
    assert_eq!(
        (world.count("brake_engaged"), world.count("removal_started")),
        (1, 0)
    );
}

#[test]
fn half_an_hour_of_api_outage_just_after_a_create_deletes_nothing() {
    let mut world = World::of(site(2, 0.2), "min = 3");
    world.pass_until(2, |world| !world.created().is_empty());
    world.suffer(NamedFault::ApiOutage, 30);
    world.pass(38);
    assert_eq!(
        (
            world.created().len(),
            world.count("removal_started"),
            world.overview().counted
        ),
        (1, 0, 3)
    );
}

#[test]
fn a_server_that_is_not_healthy_by_its_deadline_is_deleted_and_asked_for_again() {
    let mut world = World::of(
        site(2, 0.2),
        "min = 3\nready = { port = 80, path = '/never' }",
    );
    world.pass(15);
    assert_eq!(world.count("removal_started"), 0);
    world.pass(6);
    let created = world.created();
    assert!(
        created.len() == 2 && created[0].deleted.is_some() && created[0].attachments.is_empty()
    );
}

#[test]
fn a_failed_server_that_is_leaving_makes_room_under_max_for_its_replacement() {
    let mut world = World::with_managed(1, "max = 3");
    let name = world.created()[0].name.clone();
    world.cloud().set_health(&name, Health::Unhealthy).unwrap();
    world.pass(6);
    assert_eq!(
        world.events("removal_started")[0].0,
        world.events("server_requested")[1].0
    );
}

/// No rule and no floor asks for a server, so a hold-back can only be a replacement. Also names a
/// managed server.
fn with_the_cost_guard_spent() -> (World, String) {
    let world = World::with_managed(2, "cost_guard = { servers = 2, within = '24h' }");
    world.set_load(1.4);
    world.set("min = 2");
    let name = world.created()[0].name.clone();
    (world, name)
}

#[test]
fn an_own_server_that_recovers_stands_in_for_no_lost_managed_one() {
    let (mut world, name) = with_the_cost_guard_spent();
    world.cloud().delete_server(&name).unwrap();
    for health in [Health::Unhealthy, Health::Healthy] {
        world.cloud().set_health("web-1", health).unwrap();
        world.pass(7);
    }
    assert_eq!(
        (
            world.count("server_failed"),
            world.overview().hold_backs.len()
        ),
        (1, 1)
    );
}

#[test]
fn a_failed_server_is_still_owed_after_it_has_left() {
    let (mut world, name) = with_the_cost_guard_spent();
    world.cloud().set_health(&name, Health::Unhealthy).unwrap();
    world.pass(15);
    assert_eq!(
        (world.living().len(), world.overview().hold_backs.len()),
        (1, 1)
    );
}

#[test]
fn a_server_whose_probe_keeps_it_from_rejoining_the_load_balancer_is_healed() {
    let mut world = World::with_managed(1, "ready = { port = 80, path = '/ready' }");
    world.suffer(NamedFault::ReadyAnswers400, 6);
    world.cloud().replace_load_balancer("web").unwrap();
    world.pass(2);
    assert_eq!(world.warnings(), ["not_ready"]);

    world.pass_until(15, |world| world.overview().counted == 3);
    assert!(world.created()[0].deleted.is_some());
}

#[test]
fn under_the_brake_new_servers_that_overload_keeps_unhealthy_count_toward_the_load() {
    let overloaded = Site {
        overload_fails_health: true,
        ..site(2, 0.2)
    };
    let mut world = World::of(overloaded, "rate_cap = 'off'");
    world.pass(2);
    world.suffer(NamedFault::SharedOutage, 60);
    // Three servers are under 90% at this load, and still past the threshold.
    world.set_load(2.55);
    world.pass(20);
    assert_eq!(world.overview().size, 4);
}
