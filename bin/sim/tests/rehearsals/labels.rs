//! An estate whose load balancer and firewall both go by the label `role=web`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::Span;
use tidemark_sim::cloud::{
    Calls, Effect, NamedFault, Scenario, ServerRecord, Site, Stage, Targeting,
};

use crate::world::{World, scenario, site};

const LABELLED: &str =
    "template.labels = { role = 'web', team = 'shop' }\nready = { port = 80, path = '/ready' }";

fn estate() -> Scenario {
    let site = Site {
        targeting: Targeting::LabelSelector,
        firewall_by_label: true,
        ..site(2, 0.2)
    };
    Scenario {
        selector_lag: Duration::from_secs(40),
        ..scenario(site)
    }
}

fn with_one_managed() -> World {
    let mut world = World::stopped(estate(), &format!("min = 3\n{LABELLED}")).started();
    world.pass_until(10, |world| world.overview().counted == 3);
    world
}

/// Terraform has detached the firewall, and the selector has taken the server over.
fn with_one_that_has_its_firewall_by_label() -> World {
    let mut world = with_one_managed();
    let name = the_server(&world).name;
    world.cloud().detach_firewall(&name).unwrap();
    world.pass(2);
    let server = the_server(&world);
    assert!(!server.firewall_by_id && server.unprotected.len() == 1);
    world
}

fn the_server(world: &World) -> ServerRecord {
    let [server] = &world.created()[..] else {
        panic!("{:?}", world.created())
    };
    server.clone()
}

fn writes_to(world: &World, ending: &str) -> usize {
    let cloud = world.cloud();
    cloud
        .record()
        .calls
        .iter()
        .filter(|it| it.path.ends_with(ending))
        .count()
}

/// Returns how many moments there were to crash at.
fn life(crash_at: usize) -> usize {
    let mut world = World::stopped(estate(), LABELLED).started();
    world.pass(1);
    let moments = Arc::new(AtomicUsize::new(0));
    let seen = moments.clone();
    world.0.crash_switch.crash_on_call(move |request, _| {
        let uri = request.uri().to_string();
        let is_poll =
            uri.contains("/metrics") || uri.contains("sort=id") || uri.contains("/load_balancers?");
        !is_poll && seen.fetch_add(1, Ordering::Relaxed) == crash_at
    });

    world.set("min = 3");
    world.pass_until(12, |world| world.overview().counted == 3);
    world.set("min = 2\nmax = 2");
    world.pass(60);

    let server = the_server(&world);
    let [attachment] = &server.attachments[..] else {
        panic!("{crash_at}: {server:?}")
    };
    let (booted, drained) = (TimeDelta::seconds(105), TimeDelta::minutes(1));
    assert!(
        attachment.attached >= server.created + booted,
        "{crash_at}: {server:?}"
    );
    assert!(
        attachment.detached.unwrap() + drained <= server.shutdown.unwrap(),
        "{crash_at}: {server:?}"
    );
    assert!(
        server.unprotected.is_empty() && server.deleted.is_some(),
        "{crash_at}: {server:?}"
    );
    assert_eq!(writes_to(&world, "_target"), 0, "{crash_at}");
    assert_eq!(writes_to(&world, "_resources"), 0, "{crash_at}");
    assert!(world.warnings().is_empty(), "{crash_at}");
    moments.load(Ordering::Relaxed)
}

#[test]
fn a_server_joins_and_leaves_by_label_and_is_never_open_whichever_call_a_crash_meets() {
    let moments = life(usize::MAX);
    assert!(moments > 50, "{moments}");
    (0..moments).for_each(|moment| _ = life(moment));
}

#[test]
fn a_server_is_taken_back_by_its_label_and_keeps_the_users_own() {
    let mut world = with_one_managed();
    let mut labels = the_server(&world).labels;
    labels.insert("backup".into(), "nightly".into());
    let name = the_server(&world).name;
    world.cloud().relabel(&name, labels).unwrap();

    world.set("min = 2\nmax = 2");
    world.pass(5);
    let released = the_server(&world);
    assert!(!released.labels.contains_key("role") && released.firewall_by_id);
    assert!(released.labels.contains_key("backup") && released.labels.contains_key("team"));

    world.set("min = 3\nmax = 3");
    world.pass_until(8, |world| world.overview().counted == 3);
    let back = the_server(&world);
    assert!(back.labels.contains_key("backup") && back.unprotected.is_empty());
}

#[test]
fn the_label_stays_on_while_the_firewall_cannot_be_attached() {
    let mut world = with_one_that_has_its_firewall_by_label();
    let calls = Calls::to("POST", "/firewalls/*/actions/apply_to_resources");
    world.fail(calls, 10, Effect::FailAction("apply_firewall".into()));
    world.set("min = 2\nmax = 2");
    world.pass(9);
    assert!(the_server(&world).labels.contains_key("role"));
    assert_eq!(world.warnings(), ["step_failing"]);

    world.pass(6);
    let server = the_server(&world);
    assert!(!server.labels.contains_key("role") && server.unprotected.len() == 1);
}

#[test]
fn an_answer_that_the_firewall_is_attached_already_does_not_prove_it_applied() {
    let mut world = with_one_that_has_its_firewall_by_label();
    let calls = Calls::to("POST", "/firewalls/*/actions/apply_to_resources");
    let already = Effect::Error {
        status: 422,
        code: "firewall_already_applied".into(),
        stage: Stage::After,
    };
    world.fail(calls, 3, already);

    world.set("min = 2\nmax = 2");
    world.pass(8);

    let server = the_server(&world);
    assert!(!server.labels.contains_key("role") && server.unprotected.len() == 1);
}

#[test]
fn a_detached_firewall_is_back_with_the_next_read_and_is_warned_of() {
    let mut world = with_one_managed();
    world.set("min = 2\nmax = 2");
    world.pass(5);
    world
        .order(Command::Freeze {
            length: Span::minutes(10),
        })
        .unwrap();
    world.suffer(NamedFault::FirewallDetached, 1);
    world.pass(2);

    let [open] = &the_server(&world).unprotected[..] else {
        panic!()
    };
    assert!(open.until.unwrap() - open.from <= TimeDelta::seconds(70));
    assert_eq!(world.warnings(), ["firewall_restored"]);
}

#[test]
fn a_server_whose_shutdown_and_delete_are_refused_gets_its_firewall_back() {
    let mut world = with_one_managed();
    let path = format!("/servers/{}", the_server(&world).id);
    let locked = || Effect::error(423, "locked");
    world.fail(
        Calls::to("POST", &format!("{path}/actions/shutdown")),
        120,
        locked(),
    );
    world.fail(Calls::to("DELETE", &path), 120, locked());
    world.set("min = 2\nmax = 2");
    world.pass_until(70, |world| world.count("shutdown_requested") == 1);

    let name = the_server(&world).name;
    world.cloud().detach_firewall(&name).unwrap();
    world.pass(2);
    assert_eq!(world.count("firewalls_restored"), 1);
    assert!(the_server(&world).shutdown.is_none());
}

#[test]
fn a_firewall_that_its_labels_bring_throughout_is_never_attached_by_id() {
    let site = Site {
        firewall_by_label: true,
        ..site(2, 0.2)
    };
    let mut world = World::of(site, &format!("min = 3\n{LABELLED}"));
    world.pass(8);
    let server = the_server(&world);
    assert!(server.firewalls.is_empty() && server.unprotected.is_empty());
    assert_eq!(
        (
            writes_to(&world, "apply_to_resources"),
            writes_to(&world, "add_target")
        ),
        (0, 1)
    );
}

#[test]
fn a_slow_selector_costs_no_server_and_shortens_no_drain() {
    let world = World::stopped(
        estate(),
        &format!("min = 3\nreadiness_deadline = '5m'\n{LABELLED}"),
    );
    world.suffer(NamedFault::SlowSelectors, 300);
    let mut world = world.started();
    world.pass(15);
    assert_eq!(world.warnings(), ["selector_lagging"]);
    world.pass_until(15, |world| world.overview().counted == 3);

    world.order(Command::Retire { keep: false }).unwrap();
    world.pass(26);
    let server = the_server(&world);
    assert!(
        server.attachments[0].detached.unwrap() + TimeDelta::minutes(1) <= server.shutdown.unwrap()
    );
    assert!(server.deleted.is_some() && server.unprotected.is_empty());
}

#[test]
fn a_label_that_a_deploy_takes_off_stays_off_until_the_freeze_ends() {
    let mut world = with_one_managed();
    world
        .order(Command::Freeze {
            length: Span::minutes(10),
        })
        .unwrap();
    let ServerRecord {
        name, mut labels, ..
    } = the_server(&world);
    labels.remove("role");
    world.cloud().relabel(&name, labels).unwrap();

    world.pass(8);
    let server = the_server(&world);
    assert!(!server.labels.contains_key("role") && server.firewall_by_id);
    world.pass_until(10, |world| world.overview().counted == 3);
    assert_eq!(world.created().len(), 1);
}

#[test]
fn a_server_that_loses_all_its_labels_gets_its_firewall_back_and_a_stand_in() {
    let mut world = with_one_managed();
    let name = the_server(&world).name;
    world.cloud().relabel(&name, Default::default()).unwrap();
    world.pass(15);

    let stripped = world.created().remove(0);
    assert!(stripped.labels.is_empty() && stripped.firewall_by_id);
    assert_eq!((world.overview().counted, world.created().len()), (3, 2));
}

#[test]
fn a_server_that_is_kept_keeps_its_place_and_its_firewall() {
    let mut world = with_one_managed();
    world.order(Command::Retire { keep: true }).unwrap();
    world.pass(3);
    let server = the_server(&world);
    assert_eq!(Vec::from_iter(server.labels.keys()), ["role", "team"]);
    assert!(server.unprotected.is_empty() && world.cloud().targets("web").len() == 3);
}

#[test]
fn a_serving_server_keeps_its_firewall_by_id_with_no_further_call() {
    let mut world = with_one_managed();
    let lists = writes_to(&world, "/firewalls");
    world.pass(60);
    let server = the_server(&world);
    assert!(server.firewall_by_id && server.unprotected.is_empty());
    assert_eq!(writes_to(&world, "_resources"), 0);
    assert!(lists > 0 && writes_to(&world, "/firewalls") == lists);
    assert!(world.warnings().is_empty() && world.count("step_failed") == 0);
}

#[test]
fn the_firewall_stays_while_the_change_of_labels_keeps_failing() {
    let mut world = with_one_that_has_its_firewall_by_label();
    let calls = Calls::to("PUT", "/servers/*");
    world.fail(calls, 15, Effect::error(500, "server_error"));
    world.set("min = 2\nmax = 2");
    world.pass(20);

    let server = the_server(&world);
    assert!(world.count("step_failed") > 5 && !server.labels.contains_key("role"));
    assert_eq!(writes_to(&world, "_resources"), 1);
    assert!(server.firewall_by_id && server.unprotected.len() == 1);
}

#[test]
fn a_firewall_that_comes_by_label_is_waited_for() {
    let site = Site {
        firewall_by_label: true,
        ..site(2, 0.2)
    };
    let quick = Scenario {
        boot_time: Duration::from_secs(4),
        app_start_time: Duration::ZERO,
        firewall_lag: Duration::from_secs(40),
        ..scenario(site)
    };
    // The second names no firewall, so only the label tells that one is to come.
    for keys in ["", "template.firewalls = []"] {
        let keys = format!("min = 3\n{LABELLED}\n{keys}");
        let mut world = World::stopped(quick.clone(), &keys).started();
        world.pass_until(8, |world| world.overview().counted == 3);
        let server = the_server(&world);
        assert!(server.attachments[0].attached >= server.created + TimeDelta::seconds(40));
        assert_eq!(writes_to(&world, "_resources"), 0);
    }
}
