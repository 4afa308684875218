//! The brake stops removals, and never relief.

use tidemark_events::Cap;
use tidemark_sim::cloud::{Health, Protocol, Site};

use crate::world::{World, site};

/// Three of four servers are unhealthy, and the fourth has the whole load.
fn one_of_four_serving(protocol: Protocol, load: f64, toml: &str) -> World {
    let site = Site {
        protocol,
        ..site(2, load)
    };
    let mut world = World::of(site, &format!("min = 4\nrate_cap = 'off'\n{toml}"));
    world.pass_until(8, |it| it.overview().counted == 4);
    for server in &world.overview().servers[1..] {
        world
            .cloud()
            .set_health(&server.name, Health::Unhealthy)
            .unwrap();
    }
    world
}

#[test]
fn servers_are_added_beside_the_one_that_still_serves() {
    for (protocol, toml) in [
        (Protocol::Tcp, ""),
        (Protocol::Http, ""),
        (Protocol::Tcp, "preset = 'auto'"),
    ] {
        let mut world = one_of_four_serving(protocol, 1.2, toml);

        world.pass(12);

        assert!(world.serving() >= 2, "{toml} {}", world.timeline());
        assert_eq!(world.count("brake_engaged"), 1);
        let timeline = world.timeline();
        assert!(
            timeline.contains("with the 3 unhealthy that the brake keeps")
                && !timeline.contains("being replaced"),
            "{timeline}"
        );
    }
}

#[test]
fn nothing_is_added_while_the_one_that_serves_copes() {
    let mut world = one_of_four_serving(Protocol::Http, 0.6, "");

    world.pass(30);

    assert_eq!(
        (world.created().len(), world.count("removal_started")),
        (2, 0)
    );
    assert_eq!(world.warnings(), ["brake"]);
}

#[test]
fn unhealthy_servers_count_toward_max_and_the_group_says_so() {
    let mut world = one_of_four_serving(Protocol::Tcp, 1.2, "max = 4");

    world.pass(12);

    let caps: Vec<Cap> = world
        .overview()
        .hold_backs
        .iter()
        .map(|it| it.numbers.cap)
        .collect();
    assert_eq!((world.created().len(), caps), (2, vec![Cap::Max]));
}

#[test]
fn growth_ends_once_a_server_that_was_added_under_the_brake_fails_too() {
    let mut world = one_of_four_serving(Protocol::Tcp, 1.2, "");
    world.pass_until(15, |it| {
        it.created().len() == 3 && it.overview().counted == 2
    });

    let relief = world.created().remove(2).name;
    world
        .cloud()
        .set_health(&relief, Health::Unhealthy)
        .unwrap();
    world.pass(40);

    assert_eq!(
        (world.created().len(), world.count("removal_started")),
        (3, 0)
    );
    assert!(world.trouble("brake").is_some());
}

#[test]
fn a_second_outage_gets_relief_though_it_strikes_a_server_that_relieved_the_first() {
    let mut world = one_of_four_serving(Protocol::Tcp, 1.2, "cooldown = '2h'");
    world.pass_until(15, |it| it.overview().counted == 2);
    let set_all_but_one = |world: &World, health| {
        for server in &world.overview().servers[1..] {
            world.cloud().set_health(&server.name, health).unwrap();
        }
    };
    set_all_but_one(&world, Health::Healthy);
    world.pass(6);
    let bought = world.created().len();

    set_all_but_one(&world, Health::Unhealthy);

    world.pass_until(8, |it| it.created().len() > bought);
    assert_eq!(world.count("brake_engaged"), 2);
}
