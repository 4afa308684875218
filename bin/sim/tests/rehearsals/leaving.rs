use tidemark_engine::orders::Command;
use tidemark_sim::cloud::Labels;

use crate::world::{World, scenario, site};

fn with_a_released_server(toml: &str) -> (World, String) {
    let mut world = World::with_managed(1, toml);
    world.set("min = 2");
    world.pass_until(15, |world| world.count("server_released") == 1);
    let name = world.created().remove(0).name;
    (world, name)
}

#[test]
fn returning_load_takes_a_released_server_back() {
    let (mut world, _) = with_a_released_server("");
    world.set_load(1.8);
    world.pass(70);
    assert_eq!(
        (
            world.created().len(),
            world.count("server_taken_back"),
            world.overview().counted
        ),
        (1, 1, 3)
    );
}

#[test]
fn a_server_with_a_drain_probe_finishes_its_work_and_goes_without_waiting() {
    let (mut world, _) = with_a_released_server("drain = { port = 80, path = '/drain' }");
    world.pass(3);
    let server = world.created().remove(0);
    assert!(
        (server.shutdown.unwrap() - server.drain_called.unwrap()).num_seconds() >= 30
            && server.deleted.is_some()
    );
}

#[test]
fn a_protected_server_stays_until_the_protection_is_lifted() {
    let (mut world, name) = with_a_released_server("");
    world.cloud().protect(&name, true).unwrap();
    world.pass(70);
    assert_eq!(
        (world.created()[0].shutdown, world.warnings()),
        (None, vec!["protected"])
    );
    world.cloud().protect(&name, false).unwrap();
    world.pass_until(60, |world| world.living().is_empty());
}

#[test]
fn labels_are_checked_again_just_before_the_delete() {
    let (mut world, name) = with_a_released_server("");
    world.pass_until(60, |world| world.created()[0].shutdown.is_some());
    world.cloud().relabel(&name, Labels::new()).unwrap();
    world.pass(70);
    assert_eq!(
        (world.living().len(), world.warnings()),
        (1, vec!["relabelled"])
    );
}

#[test]
fn a_copy_of_a_managed_server_is_never_touched_and_stops_the_group() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;
    world.cloud().copy_server(&name, "copy").unwrap();
    world.pass(1);
    let writes = world.cloud().record().counters.writes;

    for keys in ["min = 2", "min = 5"] {
        world.set(keys);
        world.pass(70);
    }
    assert_eq!(world.cloud().record().counters.writes, writes);
    assert!(
        world.overview().warnings[0]
            .text
            .starts_with("copy: labelled for this group with this log's id")
    );

    world.cloud().delete_server("copy").unwrap();
    world.pass_until(8, |world| world.overview().counted == 5);
}

#[test]
fn after_a_lost_data_folder_the_group_stops_until_its_servers_are_adopted() {
    let mut earlier = World::with_managed(2, "");
    earlier.0.crash();
    let mut world = World::stopped(scenario(site(2, 0.2)), "");
    world.0.cloud = earlier.0.cloud.clone();
    let mut world = world.started();
    world.pass(70);
    assert!(
        world.living().len() == 2
            && world.overview().warnings[0]
                .text
                .contains("another log's id")
    );

    world.order(Command::Adopt).unwrap();

    world.pass_until(90, |world| world.living().is_empty());
    assert!(world.warnings().is_empty());
}

#[test]
fn a_freeze_keeps_a_released_server_but_not_one_that_was_told_to_finish() {
    for (keys, last_step, living) in [
        ("", "server_released", 1),
        ("drain = { port = 80, path = '/drain' }", "drain_called", 0),
    ] {
        let mut world = World::with_managed(1, keys);
        world.set("min = 2");
        world.pass_until(20, |world| world.count(last_step) == 1);
        world
            .order(tidemark_engine::orders::Command::Freeze {
                length: tidemark_events::Span::hours(2),
            })
            .unwrap();
        world.pass(70);
        assert_eq!(world.living().len(), living, "{keys}");
    }
}
