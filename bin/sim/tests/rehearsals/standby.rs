//! Two daemons on a simulated database.

use chrono::TimeDelta;
use tidemark_actors::Role;
use tidemark_sim::cloud::Cloud;
use tidemark_sim::rehearsal::{LEASE, Rehearsal};

use crate::world::{START, World, scenario, site};

fn pair() -> World {
    let plan = World::stopped(scenario(site(2, 0.2)), "").0.plan.clone();
    let cloud = Cloud::new(scenario(site(2, 0.2)), START.parse().unwrap());
    let mut world = World(Rehearsal::with_standby(cloud, plan)).started();
    world.pass(3);
    world
}

fn leader(world: &World) -> Option<usize> {
    world.0.daemon().and(world.0.pair()).map(|it| it.acting())
}

fn twice_the_lease() -> TimeDelta {
    TimeDelta::from_std(2 * LEASE).unwrap()
}

#[test]
fn the_follower_leads_within_twice_the_lease_whenever_the_leader_dies() {
    let mut world = pair();
    for round in 0..20 {
        let before = leader(&world).unwrap();
        world.0.pass(TimeDelta::seconds(round)).unwrap();
        world.0.crash();
        world.0.pass(twice_the_lease()).unwrap();
        assert_eq!(leader(&world), Some(1 - before));
        world.0.start().unwrap();
    }
}

#[test]
fn a_leader_that_thaws_before_its_create_makes_no_call_and_follows() {
    let mut world = pair();
    world
        .0
        .pair()
        .unwrap()
        .freeze_before_a_write(Some(TimeDelta::minutes(1)));
    world.set("min = 3");
    world.pass(8);

    assert_eq!(world.0.pair().unwrap().unleased(), []);
    assert_eq!(
        (
            leader(&world),
            world.created().len(),
            world.overview().counted
        ),
        (Some(1), 1, 3)
    );
    let thawed = world.0.daemon_on(0).unwrap().commands();
    let role = world.0.look(|_| thawed.standing().role);
    assert_eq!(role, Some(Role::Follower));
}

#[test]
fn nobody_acts_while_the_database_is_away_and_then_one_leads() {
    let mut world = pair();
    let until = world.now() + TimeDelta::minutes(10);
    for host in [0, 1] {
        world.0.pair().unwrap().cut_off(host, until);
    }
    world.set_load(1.9);
    world.0.pass(twice_the_lease()).unwrap();
    let calls = world.cloud().record().calls.len();
    world.pass(9);
    assert_eq!(
        (leader(&world), world.cloud().record().calls.len()),
        (None, calls)
    );

    world.pass(10);
    assert_eq!(world.overview().counted, 3);
}
