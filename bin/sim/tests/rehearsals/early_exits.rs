//! Runners that switch themselves off without having taken a job.

use std::time::Duration;

use tidemark_events::Cap;
use tidemark_sim::cloud::NamedFault;

use crate::workers::{BY_PROBE, queue, work, workers};
use crate::world::World;

/// Each is off 1.4 minutes after its creation.
fn failing_runners(toml: &str, minutes: i64) -> World {
    let world = workers(None, &format!("ephemeral = true\n{toml}"));
    world.cloud().set_boot_time(Duration::from_secs(60));
    world.suffer(NamedFault::RunnersExitEarly, minutes);
    queue(&world, 20);
    world
}

fn backs_off(world: &World) -> bool {
    let hold_backs = world.overview().hold_backs;
    hold_backs
        .iter()
        .any(|it| it.numbers.cap == Cap::FailedBoots)
        && world.trouble("held_back").is_some()
}

#[test]
fn they_are_bought_ever_more_rarely_and_the_group_says_why() {
    for busy in [BY_PROBE, ""] {
        let mut world = failing_runners(busy, 600);

        world.pass(40);

        // Two rounds of two, and then one after each of 5 and 10 minutes, and perhaps 20.
        let billed: u64 = world.created().iter().map(|it| it.billed_hours).sum();
        assert!(billed <= 7, "{billed} hours");
        assert!(backs_off(&world) && world.count("server_exited_early") >= 3);
        let before = world.created().len();
        world.pass(120);
        assert!((3..=5).contains(&(world.created().len() - before)));
    }
}

#[test]
fn a_restart_does_not_end_the_back_off() {
    let mut world = failing_runners(BY_PROBE, 600);
    world.pass_until(15, backs_off);
    let before = world.created().len();

    world.0.start().unwrap();
    world.pass(2);

    assert_eq!((world.created().len(), backs_off(&world)), (before, true));
}

#[test]
fn the_group_grows_again_once_a_runner_stays_up() {
    let mut world = failing_runners(BY_PROBE, 15);
    world.pass_until(15, backs_off);

    world.pass_until(40, |it| it.overview().counted == 2);

    assert_eq!((world.serving(), backs_off(&world)), (2, false));
}

#[test]
fn runners_that_were_seen_with_a_short_job_are_replaced_at_once() {
    let mut world = workers(
        None,
        &format!("ephemeral = true\nwarm_up = '0s'\n{BY_PROBE}"),
    );
    queue(&world, 10);

    for round in 1..=5 {
        world.pass_until(5, |it| it.created().len() == round && it.serving() == 1);
        let name = world.created().remove(round - 1).name;
        work(&world, &name, 1);
        world.pass(1);
        world.cloud().power_off(&name).unwrap();
        world.pass(1);
    }

    assert_eq!(
        (world.count("server_exited_early"), backs_off(&world)),
        (0, false)
    );
}
