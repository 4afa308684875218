//! A release goes to one server first, and a bad one turns back.

use std::time::Duration;

use chrono::TimeDelta;
use tidemark_actors::Declined;
use tidemark_engine::orders::Command;
use tidemark_events::{Hook, Quantity, Span};
use tidemark_query::overview::Progress;
use tidemark_sim::cloud::{Health, ServerRecord, Snapshot};
use tidemark_sim::rehearsal::HookFault;

use crate::world::{World, scenario, site};

fn deploy(release: &str, image: Option<u64>) -> Command {
    Command::Deploy {
        release: release.into(),
        image: image.map(|it| it.to_string()),
        surge: Quantity::ONE,
        watch: Span::minutes(10),
    }
}

pub fn publish(world: &World, fails_after_minutes: Option<u64>) -> u64 {
    let labels = [("app".into(), "web".into())].into();
    let fails_after = fails_after_minutes.map(|it| Duration::from_secs(it * 60));
    world.cloud().publish_snapshot(Snapshot {
        labels,
        fails_after,
        ..Snapshot::default()
    })
}

/// Returns whether it succeeded, and what the overview says of it.
#[track_caller]
fn follow(world: &mut World) -> (bool, String) {
    let ended = world.count("renewal_ended");
    world.pass_until(150, |it| it.count("renewal_ended") > ended);
    world.pass(1);
    let view = world
        .overview()
        .orders
        .into_iter()
        .find(|it| it.order != "scale")
        .unwrap();
    (view.progress == Progress::Done, view.text)
}

#[track_caller]
pub fn roll_out(world: &mut World, command: Command) -> (bool, String) {
    world.order(command).unwrap();
    follow(world)
}

fn with_the_hook(toml: &str) -> World {
    let mut world = World::stopped(scenario(site(2, 0.2)), &format!("min = 4\n{toml}"))
        .with_hooks(&[Hook::Deploy])
        .started();
    world.pass(8);
    world
}

fn of_image(world: &World, image: u64) -> Vec<ServerRecord> {
    world
        .created()
        .into_iter()
        .filter(|it| it.image_id == image)
        .collect()
}

pub fn installed(world: &World) -> Vec<String> {
    let last = |server: &ServerRecord| {
        server
            .releases
            .last()
            .map(|it| it.1.clone())
            .unwrap_or_default()
    };
    world
        .cloud()
        .living_servers()
        .into_iter()
        .map(last)
        .collect()
}

fn reached(world: &World, release: &str) -> usize {
    let cloud = world.cloud();
    cloud
        .record()
        .servers
        .values()
        .filter(|it| it.releases.iter().any(|it| it.1 == release))
        .count()
}

#[track_caller]
fn assert_never_fewer_than(world: &World, serving: u32) {
    let cloud = world.cloud();
    let mut once_full = cloud.record().sites["web"]
        .iter()
        .skip_while(|it| it.serving < serving);
    assert!(once_full.all(|it| it.serving >= serving));
}

#[test]
fn an_image_that_fails_after_five_minutes_reaches_one_server_and_the_earlier_one_is_back() {
    let mut world = World::with_managed(3, "");
    let bad = publish(&world, Some(5));
    world.order(deploy("v2", Some(bad))).unwrap();
    world.pass(4);
    world.set("min = 7");
    let (has_succeeded, text) = follow(&mut world);

    assert!(
        !has_succeeded
            && text.contains("it turned back, since")
            && text.contains("has not stayed healthy"),
        "{text}"
    );
    assert_eq!(of_image(&world, bad).len(), 1);
    assert_eq!(world.overview().settings["template"]["image"], "debian-13");
    world.pass(5);
    assert_eq!((world.living().len(), of_image(&world, 201).len()), (5, 5));
    assert_never_fewer_than(&world, 5);
}

#[test]
fn an_image_that_fails_after_its_first_server_has_passed_is_taken_off_every_server() {
    let mut world = World::with_managed(3, "");
    let bad = publish(&world, Some(20));
    let (has_succeeded, text) = roll_out(&mut world, deploy("v2", Some(bad)));
    assert!(!has_succeeded && text.contains("it turned back"), "{text}");
    world.pass(5);
    assert!(of_image(&world, bad).len() > 1 && world.living().iter().all(|it| it.image_id == 201));
    assert_eq!(world.overview().counted, 5);
}

#[test]
fn a_good_image_replaces_the_managed_servers_and_those_added_meanwhile() {
    let mut world = World::with_managed(2, "");
    let good = publish(&world, None);
    let given = world.order(deploy("v2", Some(good))).unwrap();
    assert!(
        given
            .effect
            .contains("your own web-1 and web-2 will not be changed"),
        "{}",
        given.effect
    );
    world.pass(3);
    world.set("min = 5");
    assert_eq!(follow(&mut world), (true, "v2 is deployed".into()));

    assert!(world.living().len() == 3 && world.living().iter().all(|it| it.image_id == good));
    let releases: Vec<_> = world
        .overview()
        .servers
        .into_iter()
        .map(|it| it.release)
        .collect();
    assert_eq!(
        releases,
        [
            None,
            None,
            Some("v2".into()),
            Some("v2".into()),
            Some("v2".into())
        ]
    );
    assert_never_fewer_than(&world, 4);
}

#[test]
fn replace_with_a_watch_keeps_the_newest_snapshot_from_new_servers_once_it_has_failed() {
    let world = World::stopped(
        scenario(site(2, 0.2)),
        "min = 4\ntemplate.image_selector = 'app=web'",
    );
    let good = publish(&world, None);
    let mut world = world.started();
    world.pass(8);
    let bad = publish(&world, Some(5));
    let replace = Command::Replace {
        server: None,
        surge: Quantity::ONE,
        watch: Some(Span::minutes(10)),
    };
    assert!(!roll_out(&mut world, replace).0);
    world.set("min = 6");
    world.pass(10);
    assert_eq!(
        (of_image(&world, bad).len(), of_image(&world, good).len()),
        (1, 4)
    );
}

#[test]
fn a_release_by_hook_ends_on_own_arriving_and_released_servers() {
    let mut world = with_the_hook("cooldown = '2h'");
    assert!(roll_out(&mut world, deploy("v1", None)).0);
    world.set("min = 2");
    let scale = |size| Command::Scale {
        size,
        hold: Span::hours(3),
    };
    world.order(scale(3)).unwrap();
    world.pass_until(5, |it| it.count("server_released") == 1);
    world.order(deploy("v2", None)).unwrap();
    world.pass(10);
    world.order(scale(6)).unwrap();
    assert!(follow(&mut world).0);

    assert_eq!(installed(&world), ["v2"; 6]);
    assert_eq!(world.count("server_taken_back"), 1);
    assert!(world.created().iter().all(|it| it.deleted.is_none()));
}

#[test]
fn a_bad_release_by_hook_reaches_one_server_and_is_undone() {
    let mut world = with_the_hook("");
    assert!(roll_out(&mut world, deploy("v1", None)).0);
    let (has_succeeded, text) = roll_out(&mut world, deploy("bad", None));
    assert!(!has_succeeded && text.contains("it turned back"), "{text}");
    world.pass(8);
    assert_eq!(
        (reached(&world, "bad"), installed(&world)),
        (1, vec!["v1".to_owned(); 4])
    );
    assert_eq!(world.overview().release.unwrap(), "v1");
}

#[test]
fn a_first_release_has_no_way_back_and_a_way_back_that_fails_stops() {
    let mut world = with_the_hook("");
    let fail_for = |world: &World, minutes| {
        let until = world.now() + TimeDelta::minutes(minutes);
        world
            .0
            .hooks
            .lock()
            .faults
            .push((Hook::Deploy, HookFault::Fails, until));
    };
    fail_for(&world, 2);
    let (_, text) = roll_out(&mut world, deploy("v0", None));
    assert!(
        text.contains(
            "failed with exit code 3, and there is no earlier release or image to return to"
        ),
        "{text}"
    );
    assert_eq!(world.overview().release, None);

    assert!(roll_out(&mut world, deploy("v1", None)).0);
    fail_for(&world, 20);
    let (_, text) = roll_out(&mut world, deploy("v2", None));
    assert!(text.contains("turning back failed too"), "{text}");
    assert_eq!(world.count("removal_started"), 0);
}

#[test]
fn a_second_deploy_says_what_it_cuts_short_and_a_release_is_printable() {
    let mut world = with_the_hook("");
    world.order(deploy("v1", None)).unwrap();
    world.pass(3);
    let second = world.order(deploy("v2 ü'\"", None)).unwrap();
    assert!(
        second.effect.contains("this cuts short the rollout of v1"),
        "{}",
        second.effect
    );
    assert!(follow(&mut world).0);
    assert_eq!(installed(&world), ["v2 ü'\""; 4]);
    for release in ["", " ", "a\nb", "\u{1b}[31m", "\u{202e}", &"v".repeat(201)] {
        assert!(
            matches!(
                world.order(deploy(release, None)),
                Err(Declined::Invalid(_))
            ),
            "{release:?}"
        );
    }
}

#[test]
fn with_no_managed_server_one_is_bought_to_try_the_release_on() {
    let mut world = World::of(site(2, 0.2), "");
    world.pass(3);
    let (good, bad) = (publish(&world, None), publish(&world, Some(5)));
    assert!(roll_out(&mut world, deploy("v1", Some(good))).0);
    assert_eq!(of_image(&world, good).len(), 1);
    world.pass(90);
    assert_eq!(world.overview().servers.len(), 2);

    let (passed, text) = roll_out(&mut world, deploy("v2", Some(bad)));

    assert!(!passed && text.contains("it turned back"), "{text}");
    world.set("min = 5");
    world.pass(10);
    assert_eq!(
        (of_image(&world, bad).len(), world.overview().counted),
        (1, 5)
    );
}

#[test]
fn the_way_back_leaves_own_servers_that_the_bad_release_never_reached() {
    let mut world = with_the_hook("");
    let image = publish(&world, None);
    assert!(roll_out(&mut world, deploy("v1", Some(image))).0);

    assert!(!roll_out(&mut world, deploy("bad", None)).0);

    let record = world.cloud().record().clone();
    let mut own = record.servers.values().take(2);
    assert!(own.all(|it| it.releases.is_empty()));
}

#[test]
fn a_rollout_with_no_way_back_is_a_trouble_until_the_next() {
    let mut world = with_the_hook("");
    let is_warned_of = |world: &World| {
        let troubles = world.overview().troubles;
        troubles.iter().any(|it| it.code == "rollout_failed")
    };
    assert!(!roll_out(&mut world, deploy("bad", None)).0);
    assert!(is_warned_of(&world));
    assert!(roll_out(&mut world, deploy("v1", None)).0);
    assert!(!is_warned_of(&world));
}

#[test]
fn the_way_back_passes_over_the_image_of_a_rollout_that_was_cut_short() {
    let mut world = World::of(site(2, 0.2), "min = 4");
    world.pass(8);
    let [first, second] = [(); 2].map(|()| publish(&world, None));
    assert!(roll_out(&mut world, deploy("v1", Some(first))).0);
    world.order(deploy("v2", Some(second))).unwrap();
    world.pass(6);
    let bad = publish(&world, Some(5));
    world.order(deploy("v3", Some(bad))).unwrap();

    assert!(!follow(&mut world).0);

    let template = &world.overview().settings["template"];
    assert_eq!(template["image"], first.to_string());
}

#[test]
fn a_server_that_failed_on_its_way_and_joins_after_all_has_the_current_release() {
    let mut world = World::stopped(scenario(site(2, 0.2)), "min = 2\nmax = 3")
        .with_hooks(&[Hook::BeforeServe, Hook::Deploy])
        .started();
    world.pass(3);
    assert!(roll_out(&mut world, deploy("v1", None)).0);
    let fault = (
        Hook::BeforeServe,
        HookFault::Fails,
        world.now() + TimeDelta::hours(2),
    );
    world.0.hooks.lock().faults.push(fault);
    world.set("min = 3");
    world.pass(4);
    let server = world.created()[0].name.clone();
    world
        .order(Command::Maintenance { server, on: true })
        .unwrap();
    world.pass(20);
    assert_eq!(world.count("server_failed"), 1);

    assert!(roll_out(&mut world, deploy("v2", None)).0);
    world.pass(120);

    assert_eq!(world.overview().counted, 3);
    assert_eq!(installed(&world), ["v2"; 3]);
}

#[test]
fn a_server_of_the_earlier_image_that_got_the_bad_release_by_hook_goes_on_the_way_back() {
    let mut world = with_the_hook("");
    assert!(roll_out(&mut world, deploy("v1", None)).0);
    let image = publish(&world, None);
    world.order(deploy("v2", Some(image))).unwrap();
    world.pass_until(10, |it| it.overview().orders[0].text.contains("watching"));
    world.pass(8);
    // Two servers are made with the earlier image, and are still on their way when the first watch passes.
    world.set("min = 7");
    world.pass_until(20, |it| of_image(it, image).len() == 3);
    let has_v2 = |it: &ServerRecord| it.releases.last().is_some_and(|it| it.1 == "v2");
    let is_waiting = |it: &ServerRecord| it.image_id == 201 && has_v2(it) && it.shutdown.is_none();
    assert!(
        world.living().iter().any(is_waiting),
        "{}",
        world.timeline()
    );

    // Its successor cannot serve before the rollout turns back.
    let fault = (
        Hook::Deploy,
        HookFault::Fails,
        world.now() + TimeDelta::minutes(6),
    );
    world.0.hooks.lock().faults.push(fault);
    let first = of_image(&world, image).remove(0).name;
    world.cloud().set_health(&first, Health::Unhealthy).unwrap();
    assert!(!follow(&mut world).0);
    world.pass(10);

    assert!(!world.living().iter().any(has_v2), "{}", world.timeline());
}
