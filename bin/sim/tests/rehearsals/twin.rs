//! A second writer: a daemon on a copy of the data folder, or one that has taken the log over.

use std::sync::Arc;

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::Span;
use tidemark_sim::cloud::{Cloud, NamedFault};
use tidemark_sim::rehearsal::{DiskFault, Rehearsal};
use tidemark_store::{Batch, MemoryStore, SharedStore, Store, commits};

use crate::world::{World, scenario, site};

fn on_a_copy(world: &World) -> World {
    let copy = MemoryStore::default();
    for commit in commits(&*world.0.log(), 1) {
        let batch = Batch::of_one(Default::default(), commit.unwrap());
        drop(copy.append(Arc::new(batch)));
    }
    let unused = Cloud::new(scenario(site(0, 0.0)), world.now());
    let mut twin = Rehearsal::new(unused, world.0.plan.clone(), copy);
    twin.cloud = world.0.cloud.clone();
    World(twin).started()
}

fn pass_both(one: &mut World, other: &mut World, minutes: i64) {
    for _ in 0..minutes * 12 {
        one.0.pass(TimeDelta::seconds(5)).unwrap();
        other.0.pass(TimeDelta::zero()).unwrap();
    }
}

#[test]
fn a_daemon_on_a_copy_of_the_data_folder_is_noticed_and_nothing_is_removed_until_adopt() {
    let mut world = World::with_managed(1, "");
    let mut twin = on_a_copy(&world);
    world.set("min = 2");
    world
        .order(Command::Scale {
            size: 2,
            hold: Span::minutes(5),
        })
        .unwrap();
    pass_both(&mut world, &mut twin, 15);
    assert_eq!(world.worst_trouble().0, "another_controller");

    let detached = world.count("server_detached");
    pass_both(&mut world, &mut twin, 60);
    assert_eq!(
        (world.count("server_detached"), world.living().len()),
        (detached, 1)
    );

    twin.0.crash();
    world.order(Command::Adopt).unwrap();
    world.pass_until(61, |world| world.living().is_empty());
    assert!(world.warnings().is_empty());
}

#[test]
fn a_suspicion_that_arises_during_a_retirement_can_be_ended() {
    let mut world = World::with_managed(1, "drain_window = '5m'");
    world.suffer(NamedFault::TargetsPutBack, 20);
    world.order(Command::Retire { keep: false }).unwrap();
    world.pass_until(15, |world| world.count("warning_raised") == 1);
    assert_eq!(world.living().len(), 1);
    world.order(Command::Adopt).unwrap();
    assert_eq!(world.count("warning_cleared"), 1);
}

#[test]
fn a_released_server_that_was_put_back_is_drained_again_before_its_shutdown() {
    // Without a wait, no inventory comes between the detach and the shutdown.
    let mut world = World::with_managed(1, "drain_window = '35s'");
    world.suffer(NamedFault::TargetsPutBack, 1);
    world.0.pass(TimeDelta::seconds(35)).unwrap();
    world.order(Command::Retire { keep: false }).unwrap();
    world.pass_until(6, |world| world.living().is_empty());
    let server = world.created().remove(0);
    assert_eq!(server.attachments.len(), 2);
    assert!(
        server.attachments[1].detached < server.shutdown,
        "{server:?}"
    );
}

#[test]
fn a_daemon_whose_log_was_taken_over_writes_and_buys_nothing_more() {
    let store = MemoryStore::default();
    let plan = World::stopped(scenario(site(2, 0.2)), "").0.plan.clone();
    let cloud = Cloud::new(scenario(site(2, 0.2)), crate::world::START.parse().unwrap());
    let mut world = World(Rehearsal::new(cloud, plan, store.clone())).started();
    world.pass(3);

    drop(store.claim("another".into(), std::time::Duration::ZERO));
    let head = store.log().head();
    world.set_load(1.9);
    world.pass(10);
    assert_eq!((world.0.log().head(), world.created().len()), (head, 0));
}

#[test]
fn an_append_whose_answer_is_lost_is_written_once() {
    for fault in [DiskFault::RequestLost, DiskFault::AnswerLost] {
        let mut world = World::of(site(2, 1.8), "");
        let mut is_lost = false;
        world.0.crash_switch.fail_on_commit(move |commit| {
            let buys = commit
                .events
                .iter()
                .any(|it| it.kind() == "server_requested");
            (buys && !std::mem::replace(&mut is_lost, true)).then_some(fault)
        });
        world.pass(8);
        assert_eq!(world.0.crash_switch.fired().len(), 1);
        assert_eq!(
            (world.count("server_requested"), world.created().len()),
            (1, 1)
        );
    }
}

#[test]
fn deleted_servers_that_stay_listed_are_no_sign_of_another_controller() {
    let mut world = World::with_managed(8, "");
    world.suffer(NamedFault::DeletedStillListed, 15);

    for server in &world.created()[..3] {
        world.cloud().delete_server(&server.name).unwrap();
        world.pass(2);
    }

    assert!(world.count("step_failed") >= 3);
    assert_eq!(world.trouble("another_controller"), None);
}
