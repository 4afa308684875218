//! Steps that keep up: percentages, and renewing several servers at a time.

use tidemark_engine::orders::Command;
use tidemark_events::Quantity;
use tidemark_query::overview::Progress;

use crate::world::{World, site};

const QUICK: &str = "min = 4\nrequests_per_server = 500\nscale_in_step = '50%'\nrate_cap = { servers = '100%', within = '2m' }";

fn serving(world: &World) -> Vec<u32> {
    world.cloud().record().sites["web"]
        .iter()
        .map(|it| it.serving)
        .collect()
}

#[test]
fn a_crowd_is_served_in_minutes_and_the_group_comes_down_in_few_steps() {
    let mut world = World::of(site(4, 1.0), QUICK);
    world.pass(15);
    world.set_load(8.9);
    world.pass_until(12, |world| serving(world).last() == Some(&12));

    world.pass(20);
    world.set_load(1.0);
    world.pass_until(26, |world| world.overview().size == 4);
    let sizes: Vec<u32> = serving(&world)
        .chunk_by(|one, other| one == other)
        .map(|run| run[0])
        .collect();
    assert_eq!(sizes[..4], [4, 8, 12, 6]);
}

#[test]
fn only_as_many_go_as_pass_every_test_together() {
    let mut world = World::of(site(2, 3.3), "min = 10\nscale_in_step = 8");
    world.pass(15);
    world.set("min = 2");
    world.pass_until(15, |world| world.overview().size < 10);

    // Four servers would be at 82.5%, and the limit is 90% of 75.
    let decision = world.overview().last_decision.unwrap();
    assert_eq!((decision.removed.len(), decision.headroom[0].fewer), (5, 5));
}

#[test]
fn a_surge_of_three_renews_six_servers_in_two_turns_and_capacity_never_falls() {
    let mut world = World::with_managed(6, "max = 8");
    world.set("template.image = 'ubuntu-24.04'");
    let before = serving(&world).len();
    let given = world
        .order(Command::Replace {
            watch: None,
            server: None,
            surge: Quantity::Servers(3),
        })
        .unwrap();
    assert!(given.effect.contains("3 at a time"), "{}", given.effect);

    world.pass_until(16, |world| {
        world.overview().orders[0].progress == Progress::Done
    });
    let during = &serving(&world)[before..];
    assert_eq!(
        (during.iter().min(), during.iter().max()),
        (Some(&8), Some(&11))
    );
    assert!(
        world.living().len() == 6 && world.living().iter().all(|it| it.image == "ubuntu-24.04")
    );
}
