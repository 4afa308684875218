//! Locations, placement groups and address families.

use tidemark_sim::cloud::{Scenario, Site, Stock};

use crate::world::{World, scenario, site};

const SPREAD: &str = "template.locations = ['fsn1', 'NBG1']";

fn staying_in(world: &World) -> [usize; 2] {
    let servers = world.overview().servers;
    ["fsn1", "nbg1"].map(|location| {
        let here = servers
            .iter()
            .filter(|it| it.location.as_deref() == Some(location));
        here.filter(|it| it.phase.to_string() != "leaving").count()
    })
}

#[test]
fn own_servers_count_and_scale_in_keeps_the_balance() {
    let mut world = World::with_managed(6, SPREAD);
    assert_eq!(staying_in(&world), [4, 4]);

    world.set("min = 4");
    for size in (4..8).rev() {
        world.pass_until(20, |world| world.overview().size == size);
        let [first, second] = staying_in(&world);
        assert!(first.abs_diff(second) <= 1, "{first} and {second}");
    }
}

#[test]
fn a_location_out_of_stock_is_passed_over_and_filled_first_once_it_has_stock() {
    let mut world = World::of(site(2, 0.2), SPREAD);
    world
        .cloud()
        .set_stock("cx23", "nbg1", Stock::SoldOutUnlisted)
        .unwrap();
    world.set("min = 4");
    world.pass(8);
    assert_eq!(staying_in(&world), [4, 0]);
    assert_eq!(world.warnings(), ["placement"]);

    world
        .cloud()
        .set_stock("cx23", "nbg1", Stock::Available)
        .unwrap();
    world.set("min = 7");
    world.pass(8);
    assert_eq!(staying_in(&world), [4, 3]);
}

#[test]
fn locations_in_two_network_zones_are_refused() {
    let mut world = World::stopped(
        scenario(site(2, 0.2)),
        "template.locations = ['fsn1', 'ash']",
    );
    let refusal = world.0.start().unwrap_err().to_string();
    assert!(
        refusal.contains("template.locations") && refusal.contains("us-east"),
        "{refusal}"
    );
}

#[test]
fn placement_groups_fill_in_turn_and_then_a_server_is_created_outside() {
    let small = Scenario {
        placement_group_limit: 2,
        ..scenario(site(2, 0.2))
    };
    let mut world = World::stopped(
        small,
        "min = 7\ntemplate.placement_group = ['web', 'web-2']",
    )
    .started();
    world.pass(8);

    let mut groups: Vec<_> = world
        .created()
        .iter()
        .map(|it| it.placement_group)
        .collect();
    groups.sort();
    assert_eq!(groups, [None, Some(601), Some(601), Some(602), Some(602)]);
    assert_eq!(world.warnings(), ["placement_groups_full"]);
    assert!(world.overview().servers.iter().all(|it| !it.outdated));
}

#[test]
fn each_address_family_follows_the_template_or_else_the_seed() {
    let addresses = |seeds_ipv4, toml: &str| {
        let site = Site {
            public_ipv4: seeds_ipv4,
            private_targets: true,
            ..site(2, 0.2)
        };
        let mut world = World::of(site, &format!("min = 3\n{toml}"));
        world.pass_until(8, |world| world.overview().counted == 3);
        let server = world.created().remove(0);
        assert!(server.unprotected.is_empty());
        (server.public_ipv4, server.public_ipv6)
    };
    assert_eq!(addresses(false, ""), (false, true));
    assert_eq!(
        addresses(true, "template.public_ipv4 = false"),
        (false, false)
    );
    assert_eq!(
        addresses(
            true,
            "template = { public_ipv4 = false, public_ipv6 = true }"
        ),
        (false, true)
    );
    assert_eq!(
        addresses(true, "template.public_ipv6 = false"),
        (true, false)
    );
}
