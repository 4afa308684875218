//! A rollout of an image that fails after it serves, the way back, and ending a rollout.

use tidemark_engine::orders::Command;
use tidemark_events::{Quantity, Span};
use tidemark_query::overview::Progress;
use tidemark_sim::cloud::{Health, NamedFault};

use crate::world::World;

fn replace(surge: u32) -> Command {
    Command::Replace {
        watch: None,
        surge: Quantity::Servers(surge),
        server: None,
    }
}

fn progress(world: &World) -> Progress {
    let orders = world.overview().orders;
    orders
        .iter()
        .find(|it| it.order == "replace")
        .unwrap()
        .progress
}

/// Two own servers, and four managed ones that are being replaced.
fn rolling_out(snapshot: NamedFault, surge: u32) -> World {
    let world = World::with_managed(4, "");
    world.suffer(snapshot, 1);
    world.set("template.image_selector = 'app=web'");
    world.order(replace(surge)).unwrap();
    world
}

#[test]
fn the_earlier_image_and_replace_bring_good_servers_back_under_the_brake() {
    for surge in [1, 4] {
        let mut world = rolling_out(NamedFault::FailingSnapshot, 4);
        world.pass_until(20, |it| it.trouble("brake").is_some());
        world.pass(1);
        assert_eq!(world.serving(), 2);

        world.set("template.image = 'debian-13'");
        world.order(replace(surge)).unwrap();
        world.pass(40);

        let images: Vec<String> = world.living().into_iter().map(|it| it.image).collect();
        assert_eq!(images, ["debian-13"; 4], "surge {surge}");
        assert_eq!((world.serving(), world.overview().counted), (6, 6));
        assert_eq!(
            (progress(&world), world.trouble("brake")),
            (Progress::Done, None)
        );
    }
}

#[test]
fn a_rollout_fails_when_a_server_that_it_renewed_turns_unhealthy() {
    let mut world = rolling_out(NamedFault::FailingSnapshot, 1);

    world.pass_until(60, |it| progress(it) != Progress::UnderWay);

    assert_eq!(progress(&world), Progress::Failed);
    assert!(world.living().iter().any(|it| it.image == "debian-13"));
}

#[test]
fn a_rollout_pauses_while_a_renewed_server_is_unhealthy_and_goes_on_when_it_recovers() {
    let mut world = rolling_out(NamedFault::GoodSnapshot, 1);
    world.set("heal_after = '30m'");
    world.pass_until(10, |it| it.count("removal_started") == 1);
    let renewed = world.created().remove(4).name;

    world
        .cloud()
        .set_health(&renewed, Health::Unhealthy)
        .unwrap();
    world.pass(20);
    assert!(world.created().len() <= 6, "{}", world.timeline());
    assert_eq!(progress(&world), Progress::UnderWay);

    world.cloud().set_health(&renewed, Health::Healthy).unwrap();
    world.pass_until(30, |it| progress(it) == Progress::Done);
}

#[test]
fn scale_is_taken_straight_after_replace_was_ended() {
    for minutes in [0, 2] {
        let mut world = rolling_out(NamedFault::GoodSnapshot, 1);
        world.pass(minutes);

        world.order(Command::EndReplace).unwrap();
        let hold = Span::hours(1);
        world.order(Command::Scale { size: 8, hold }).unwrap();
        world.pass(10);

        assert_eq!((world.overview().size, world.serving()), (8, 8));
    }
}

#[test]
fn another_replace_is_taken_straight_after_one_was_ended() {
    let mut world = rolling_out(NamedFault::GoodSnapshot, 1);

    world.order(Command::EndReplace).unwrap();
    world.order(replace(4)).unwrap();
    world.pass(15);

    assert_eq!((progress(&world), world.serving()), (Progress::Done, 6));
    assert!(world.living().iter().all(|it| it.image == "good-snapshot"));
}
