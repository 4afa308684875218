//! Hooks that fail, hang and are cut off, on the simulated clock.

use chrono::TimeDelta;
use tidemark_events::Hook::{self, AfterDelete, BeforeCreate, BeforeRemove, BeforeServe};
use tidemark_sim::cloud::NamedFault;
use tidemark_sim::rehearsal::{HookFault, HookRecord};

use crate::world::{World, scenario, site};

const ALL: [Hook; 4] = [BeforeCreate, BeforeServe, BeforeRemove, AfterDelete];

fn with_hooks(toml: &str) -> World {
    World::stopped(scenario(site(2, 0.2)), toml)
        .with_hooks(&ALL)
        .started()
}

fn spoil(world: &World, hook: Hook, fault: HookFault, minutes: i64) {
    let until = world.now() + TimeDelta::minutes(minutes);
    world.0.hooks.lock().faults.push((hook, fault, until));
}

fn runs(world: &World, hook: Hook) -> Vec<HookRecord> {
    let script = world.0.hooks.lock();
    script
        .runs
        .iter()
        .filter(|it| it.hook == hook)
        .cloned()
        .collect()
}

#[test]
fn a_server_that_is_taken_back_runs_before_serve_again() {
    let mut world = with_hooks("min = 3");
    for range in ["min = 2\nmax = 2", "min = 3\nmax = 3", "min = 2\nmax = 2"] {
        world.pass(8);
        world.set(range);
    }
    world.pass(60);
    let order: Vec<Hook> = world.0.hooks.lock().runs.iter().map(|it| it.hook).collect();
    assert_eq!(
        order,
        [
            BeforeCreate,
            BeforeServe,
            BeforeRemove,
            BeforeServe,
            BeforeRemove,
            AfterDelete
        ]
    );
    assert_eq!(
        runs(&world, AfterDelete)[0].facts["TIDEMARK_SERVER_ID"],
        world.created()[0].id.to_string()
    );
}

#[test]
fn while_before_create_fails_nothing_is_bought_and_the_group_says_why() {
    let mut world = with_hooks("");
    spoil(&world, BeforeCreate, HookFault::Fails, 10);
    world.set("min = 3");
    world.pass(9);
    let (code, text) = world.worst_trouble();
    assert!(
        code == "held_back" && text.contains("before_create hook failed with exit code 3"),
        "{text}"
    );
    assert!(world.created().is_empty() && runs(&world, BeforeCreate).len() >= 8);
    let timeline = world.timeline();
    assert!(
        timeline.matches("add 1 server").count() <= 2 && timeline.lines().count() < 20,
        "{timeline}"
    );
    world.pass_until(3, |world| world.created().len() == 1);
}

#[test]
fn a_server_whose_before_serve_fails_never_joins_and_goes_at_its_deadline() {
    let mut world = with_hooks("readiness_deadline = '6m'");
    spoil(&world, BeforeServe, HookFault::Fails, 60);
    world.set("min = 3");
    world.pass(5);
    assert_eq!(world.warnings(), ["hook_failing"]);
    world.pass(7);

    let first = world.created().remove(0);
    assert!(first.attachments.is_empty() && first.deleted.is_some());
    let timeline = world.timeline();
    assert!(
        timeline.contains("waits for its before_serve hook"),
        "{timeline}"
    );
    assert!(
        timeline.contains("in time (its before_serve hook failed with exit code 3)"),
        "{timeline}"
    );
}

#[test]
fn a_hook_that_hangs_delays_no_other_server_and_runs_again_after_its_timeout() {
    let mut world = with_hooks("min = 3");
    spoil(&world, BeforeServe, HookFault::Hangs, 4);
    world.pass(4);
    world.set("min = 4");
    world.pass_until(7, |world| world.overview().counted == 3);
    assert!(world.created()[0].attachments.is_empty());

    world.pass_until(8, |world| world.overview().counted == 4);
    assert!(world.timeline().contains("was killed at its timeout"));
}

#[test]
fn a_hook_that_a_crash_cuts_off_runs_again() {
    for hook in ALL {
        let mut world = with_hooks("min = 3\nmax = 3\ndrain = { port = 80, path = '/drain' }");
        while runs(&world, hook).is_empty() {
            world.0.pass(TimeDelta::seconds(4)).unwrap();
            if world.overview().counted == 3 && world.overview().floor == 3 {
                world.set("min = 2\nmax = 2");
            }
        }
        world.0.start().unwrap();
        world.pass(1);
        let outcomes: Vec<bool> = runs(&world, hook)
            .iter()
            .map(|it| it.succeeded.is_some())
            .collect();
        assert_eq!(outcomes, [false, true], "{hook}");
    }
}

#[test]
fn a_removal_waits_for_before_remove_no_longer_than_the_drain_window() {
    let mut world = with_hooks("min = 3\ndrain_window = '4m'");
    world.pass(8);
    spoil(&world, BeforeRemove, HookFault::Fails, 60);
    world.set("min = 2\nmax = 2");
    world.pass(10);

    let waited =
        world.created()[0].attachments[0].detached.unwrap() - runs(&world, BeforeRemove)[0].started;
    assert!((239..245).contains(&waited.num_seconds()), "{waited}");
}

#[test]
fn after_delete_runs_whoever_deleted_the_server_and_is_given_up_after_an_hour() {
    let mut world = with_hooks("min = 3");
    world.pass(8);
    spoil(&world, AfterDelete, HookFault::Fails, 300);
    let name = world.created().remove(0).name;
    world.cloud().delete_server(&name).unwrap();
    world.pass(90);

    let tries = runs(&world, AfterDelete);
    let tried_for = tries[tries.len() - 1].started - tries[0].started;
    assert!((59..=61).contains(&tried_for.num_minutes()) && tries.len() > 50);
    let (code, text) = world.worst_trouble();
    assert!(
        code == "hook_failing" && text.contains("no longer tried"),
        "{text}"
    );
}

#[test]
fn a_log_that_tells_of_hooks_runs_none_that_the_file_lacks() {
    let mut world = with_hooks("min = 3");
    spoil(&world, BeforeServe, HookFault::Hangs, 60);
    world.pass(4);
    world.0.plan.hooks.clear();
    world.0.start().unwrap();
    world.pass_until(5, |world| world.overview().counted == 3);
    assert_eq!(world.0.hooks.lock().runs.len(), 2);
}

#[test]
fn after_delete_runs_for_each_name_whose_before_create_ran_and_that_got_no_server() {
    for is_out_of_stock in [true, false] {
        let mut world = with_hooks("");
        match is_out_of_stock {
            true => world.suffer(NamedFault::NoStock, 5),
            false => spoil(&world, BeforeCreate, HookFault::Fails, 5),
        }

        world.set("min = 3");
        world.pass(15);

        let names = |hook| {
            let mut names: Vec<String> =
                runs(&world, hook).into_iter().map(|it| it.server).collect();
            names.dedup();
            names
        };
        let mut without_a_server = names(BeforeCreate);
        assert_eq!(without_a_server.pop(), Some(world.created().remove(0).name));
        assert!(!without_a_server.is_empty());
        assert_eq!(names(AfterDelete), without_a_server);
    }
}
