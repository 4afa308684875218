//! The user's own proxy, fed by the `route` hook.

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::{DrillStep, Hook};
use tidemark_sim::cloud::{Calls, Effect, Health, NamedFault, Site};
use tidemark_sim::rehearsal::HookFault;

use crate::world::{World, scenario, site};

pub const ROUTED: &str = "members = 'role=web'\nready = { port = 80, path = '/ready' }";

pub fn routed(own: usize, toml: &str, hooks: &[Hook]) -> World {
    let site = Site {
        load_balancer: false,
        ..site(own, 0.2)
    };
    World::stopped(scenario(site), &format!("{ROUTED}\n{toml}"))
        .with_hooks(hooks)
        .started()
}

/// Two own servers and two managed ones.
fn with_four() -> World {
    let mut world = routed(2, "min = 4", &[Hook::Route]);
    world.pass_until(10, |it| it.overview().counted == 4);
    world
}

fn in_proxy(world: &World) -> usize {
    world.cloud().proxy("web").map_or(0, |it| it.len())
}

fn spoil_the_hook(world: &World, fault: HookFault, minutes: i64) {
    let until = world.now() + TimeDelta::minutes(minutes);
    world
        .0
        .hooks
        .lock()
        .faults
        .push((Hook::Route, fault, until));
}

#[test]
fn a_proxy_that_lost_its_state_has_every_server_back_within_two_minutes() {
    let mut world = with_four();
    let applied = world.count("route_applied");
    world.cloud().set_proxy("web", Vec::new()).unwrap();
    world.pass(2);
    assert_eq!(
        (in_proxy(&world), world.count("route_applied")),
        (4, applied)
    );
}

#[test]
fn a_released_server_is_taken_back_by_load_and_otherwise_goes_as_its_hour_ends() {
    let mut world = with_four();
    world.set("min = 2");
    world.pass_until(30, |it| it.count("server_released") == 2);
    assert_eq!((in_proxy(&world), world.living().len()), (2, 2));

    world.set_load(1.7);
    world.pass_until(10, |it| in_proxy(it) == 3);
    world.pass_until(40, |it| it.living().len() == 1);
    let gone = world
        .created()
        .into_iter()
        .find(|it| it.deleted.is_some())
        .unwrap();
    assert!((55..60).contains(&(gone.deleted.unwrap() - gone.created).num_minutes()));
    assert_eq!(
        (world.created().len(), world.count("server_taken_back")),
        (2, 1)
    );
}

#[test]
fn while_the_hook_fails_nothing_in_the_proxy_is_stopped_and_nothing_is_bought_twice() {
    for fault in [HookFault::Fails, HookFault::FailsLate, HookFault::Hangs] {
        let mut world = with_four();
        spoil_the_hook(&world, fault, 150);
        world.pass(3);
        assert_eq!(world.worst_trouble().0, "route_failing", "{fault:?}");
        world.set("min = 5");
        world.pass(60);
        assert_eq!(world.created().len(), 3);
        assert!(
            world.overview().servers[4]
                .waiting_for
                .as_ref()
                .unwrap()
                .contains("route hook")
        );

        world.order(Command::Retire { keep: false }).unwrap();
        world.pass(80);
        assert!(
            world
                .created()
                .iter()
                .all(|it| it.shutdown.is_none() && it.deleted.is_none()),
            "{fault:?}"
        );
        world.pass_until(25, |it| it.living().is_empty());
        assert_eq!(in_proxy(&world), 2);
    }
}

#[test]
fn a_server_that_fails_its_probe_leaves_the_list_and_is_healed() {
    let mut world = with_four();
    let sick = world.living().remove(0).name;
    world.cloud().set_health(&sick, Health::Unhealthy).unwrap();
    world.pass(2);
    assert_eq!(in_proxy(&world), 3);
    world.pass(12);
    assert_eq!(
        (
            in_proxy(&world),
            world.created().len(),
            world.living().len()
        ),
        (4, 3, 2)
    );
}

#[test]
fn neither_an_outage_nor_failed_reads_take_a_server_off_the_list() {
    let mut world = routed(
        0,
        "min = 3\ntemplate.server_type = 'cx23'\ntemplate.location = 'fsn1'",
        &[Hook::Route],
    );
    world.pass_until(10, |it| it.overview().counted == 3);
    let runs = world.0.hooks.lock().runs.len();
    world.suffer(NamedFault::SharedOutage, 20);
    world.pass(25);
    world.fail(Calls::all(), 20, Effect::error(503, "unavailable"));
    world.pass(25);
    let hooks = world.0.hooks.lock();
    assert!(hooks.runs[0].listed.is_empty());
    assert!(
        hooks.runs.len() > runs + 40 && hooks.runs[runs..].iter().all(|it| it.listed.len() == 3)
    );
}

#[test]
fn a_hook_that_is_added_later_is_given_the_servers_that_serve_already() {
    let mut world = routed(2, "min = 4", &[]);
    world.pass(10);
    let mut world = world.with_hooks(&[Hook::Route]).started();
    world.pass(5);
    assert!(
        world
            .0
            .hooks
            .lock()
            .runs
            .iter()
            .all(|it| it.listed.len() == 4)
    );
    assert_eq!((world.overview().counted, in_proxy(&world)), (4, 4));
}

#[test]
fn in_observe_mode_only_a_drill_that_attaches_runs_the_hook() {
    let mut world = routed(2, "mode = 'observe'", &[Hook::Route]);
    world.pass(3);
    assert_eq!(world.cloud().proxy("web"), None);
    world.order(Command::Drill { attach: true }).unwrap();
    world.pass_until(30, |it| it.count("drill_ended") == 1);
    let steps = world.overview().drill.unwrap().steps;
    assert!(
        steps.iter().all(|it| it.ok) && steps.iter().any(|it| it.name == DrillStep::Attach),
        "{steps:?}"
    );
    assert_eq!(
        (world.created()[0].in_proxy.len(), in_proxy(&world)),
        (1, 2)
    );
}
