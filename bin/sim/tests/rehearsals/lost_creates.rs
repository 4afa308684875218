//! A server whose create got no answer is found by the server list.

use chrono::TimeDelta;
use tidemark_sim::cloud::{Health, NamedFault};

use crate::world::{World, site};

/// The server exists, and asking for it by name fails for so long.
fn with_a_lost_create(look_ups_fail: TimeDelta) -> (World, String) {
    let mut world = World::of(site(2, 0.2), "");
    world.pass(2);
    world.suffer(NamedFault::LostCreateAnswer, 2);
    // The next decision is 20 seconds away.
    let (now, until) = (
        world.now(),
        world.now() + TimeDelta::seconds(20) + look_ups_fail,
    );
    world
        .cloud()
        .start_fault(NamedFault::LookUpsFail, now, Some(until));
    world.set("min = 3");
    world.pass_until(2, |it| !it.created().is_empty());
    let name = world.created().remove(0).name;
    (world, name)
}

#[track_caller]
fn assert_serves(world: &World, name: String) {
    let targets = world.cloud().targets("web");
    assert!(targets.contains(&(name, Health::Healthy)), "{targets:?}");
    assert_eq!((world.created().len(), world.overview().counted), (1, 3));
    assert!(world.cloud().record().faults_met["look_up_fails"] > 0);
}

#[test]
fn it_is_found_and_serves_beside_a_labelled_clone() {
    for restarts in [false, true] {
        let (mut world, name) = with_a_lost_create(TimeDelta::seconds(90));

        world.suffer(NamedFault::LabelledClone, 1);
        if restarts {
            world.0.start().unwrap();
        }
        world.pass(20);

        assert_serves(&world, name);
        assert_eq!(world.warnings(), ["strangers"]);
    }
}

#[test]
fn it_is_found_and_serves_while_look_ups_go_on_failing() {
    let (mut world, name) = with_a_lost_create(TimeDelta::hours(1));

    world.pass(10);

    assert_serves(&world, name);
}

#[test]
fn it_gets_its_firewall_back_beside_a_labelled_clone() {
    let (mut world, name) = with_a_lost_create(TimeDelta::seconds(90));
    world.suffer(NamedFault::LabelledClone, 1);
    world.pass(3);

    world.cloud().detach_firewall(&name).unwrap();
    world.pass(2);

    assert!(world.created()[0].firewall_by_id);
}
