//! What an order or a change says beforehand is what happens.

use tidemark_actors::{Commands, Declined};
use tidemark_engine::orders::Command;
use tidemark_events::{Event, Quantity, ServerName, Span};

use crate::world::{World, scenario, site, tester};

const OFF_HOURS: &str = "schedules = [{ cron = '0 0 * * *', duration = '23h', max = 3 }]";

fn removed(world: &World) -> Vec<ServerName> {
    let name = |(_, event): (_, Event)| Some(event.server()?.name.clone());
    let removals = world.events("removal_started").into_iter();
    removals.filter_map(name).collect()
}

#[test]
fn the_servers_that_off_hours_take_are_those_that_the_change_named() {
    let mut world = World::with_managed(4, "");
    world.set(OFF_HOURS);
    let named = world.overview().above_max;
    world.pass(5);
    assert_eq!((named.len(), removed(&world)), (3, named));
}

#[test]
fn ending_a_hold_or_a_freeze_in_off_hours_names_the_servers_that_go() {
    let length = Span::hours(9);
    let hold = Command::Scale {
        size: 6,
        hold: length,
    };
    for (begin, end) in [
        (hold, Command::EndHold),
        (Command::Freeze { length }, Command::EndFreeze),
    ] {
        let mut world = World::with_managed(4, "");
        world.order(begin).unwrap();
        world.pass(2);
        world.set(OFF_HOURS);
        world.pass(3);
        assert_eq!(removed(&world), []);

        let given = world.order(end).unwrap();
        world.pass(5);
        assert!(
            given.effect.contains("so 3 servers will be removed"),
            "{}",
            given.effect
        );
        assert_eq!(removed(&world), given.terms.deletes);
    }
}

#[test]
fn a_replace_is_refused_if_a_newer_snapshot_came_after_its_confirmation() {
    let world = World::stopped(
        scenario(site(2, 0.2)),
        "min = 3\ntemplate.image_selector = 'app=web'",
    );
    world.publish(false);
    let mut world = world.started();
    world.pass(8);
    let replace = || Command::Replace {
        watch: None,
        server: None,
        surge: Quantity::ONE,
    };
    let meant = world.publish(false);
    let weigh = async |it: Commands| it.weigh(&"web".into(), &replace(), tester()).await;
    let shown = world.0.with_commands(weigh).unwrap().unwrap();
    assert!(
        shown.effect.contains(&format!("app=web ({meant})")),
        "{}",
        shown.effect
    );

    world.pass(1);
    world.publish(true);
    let order = async |it: Commands| {
        it.order(&"web".into(), replace(), Some(shown.terms), tester())
            .await
    };
    assert!(matches!(
        world.0.with_commands(order).unwrap(),
        Err(Declined::NotNow(_))
    ));
}

#[test]
fn a_hold_back_begins_when_the_group_goes_live_and_ends_when_it_observes() {
    let mut world = World::of(site(2, 6.0), "mode = 'observe'\nmax = 2");
    world.pass(10);
    assert_eq!(world.count("hold_back_started"), 0);
    assert!(
        world.overview().notes[0]
            .text
            .contains("and max (2 of 2 used) withholds")
    );

    world.set("mode = 'live'");
    world.pass(2);
    assert!(world.trouble("held_back").is_some());
    world.set("mode = 'observe'");
    world.pass(2);
    assert_eq!(world.trouble("held_back"), None);
}
