//! Faults that the campaign found.

use chrono::TimeDelta;
use tidemark_engine::Phase;
use tidemark_engine::orders::Command;
use tidemark_sim::cloud::{Calls, Effect, Fault, NamedFault, Site, Stage, When};

use crate::world::{World, site};

#[test]
fn a_protected_server_that_never_gets_ready_stops_being_capacity() {
    let world = World::stopped(
        crate::world::scenario(site(2, 0.2)),
        "min = 3\ntemplate.image_selector = 'app=web'",
    );
    world.publish(true);
    let mut world = world.started();
    world.pass(2);
    let name = world.created()[0].name.clone();
    world.cloud().protect(&name, true).unwrap();
    world.publish(false);
    world.pass(5);
    assert_eq!(world.overview().servers[2].phase, Phase::OnItsWay);
    world.pass(20);
    let overview = world.overview();
    assert_eq!(
        (overview.counted, overview.servers[2].phase),
        (3, Phase::Failed)
    );
}

#[test]
fn a_replacement_that_a_cap_withholds_does_not_keep_an_idle_group_large() {
    let mut world = World::with_managed(3, "cost_guard = { servers = 3, within = '24h' }");
    world.set("min = 2");
    let name = world.created()[0].name.clone();
    world.cloud().delete_server(&name).unwrap();
    world.pass(30);
    assert_eq!(
        (world.overview().size, world.overview().hold_backs.len()),
        (2, 0)
    );
}

#[test]
fn a_step_that_is_no_longer_tried_is_not_warned_of_in_place_of_the_reason() {
    let mut world = World::with_managed(1, "");
    world.fail(
        Calls::to("POST", "/load_balancers/*/actions/remove_target"),
        60,
        Effect::Drop(Stage::Before),
    );
    world.set("min = 2");
    world.pass_until(20, |world| world.warnings() == ["step_failing"]);
    let name = world.created()[0].name.clone();
    world.cloud().protect(&name, true).unwrap();
    world.pass(3);
    assert_eq!(world.warnings(), ["protected"]);
}

#[test]
fn two_overlapping_faults_of_one_kind_end() {
    let mut world = World::of(site(2, 0.2), "");
    world.suffer(NamedFault::PrimaryIpQuota, 2);
    world.suffer(NamedFault::PrimaryIpQuota, 4);
    world.pass(5);
    world.set("min = 3");
    world.pass(2);
    assert_eq!(world.created().len(), 1);
}

#[test]
fn a_server_that_is_found_after_its_image_was_replaced_gets_its_firewall_back() {
    let world = World::stopped(
        crate::world::scenario(site(2, 0.2)),
        "template.image_selector = 'app=web'",
    );
    world.publish(false);
    let mut world = world.started();
    world.fail(Calls::to("POST", "/servers"), 3, Effect::Drop(Stage::After));
    let look_ups = Calls {
        query: Some("name=".into()),
        ..Calls::to("GET", "/servers")
    };
    let after_the_first = When {
        skip: 1,
        ..When::between(world.now(), world.now() + TimeDelta::minutes(9))
    };
    world.cloud().inject(Fault {
        calls: look_ups,
        when: after_the_first,
        effect: Effect::Drop(Stage::Before),
    });
    world.set("min = 3");
    world.pass(2);
    world.publish(false);
    world.pass_until(15, |world| world.overview().counted == 3);

    world.suffer(NamedFault::FirewallDetached, 1);
    world.pass(2);

    assert_eq!(world.warnings(), ["firewall_restored"]);
}

#[test]
fn an_own_server_that_can_be_neither_listed_nor_fetched_leaves_the_group() {
    for (load_balancer, toml) in [(true, ""), (false, "members = 'role=web'")] {
        let site = Site {
            load_balancer,
            ..site(3, 0.2)
        };
        let mut world = World::of(site, &format!("min = 3\n{toml}"));
        world.pass(2);

        world.fail(
            Calls::to("GET", "/servers/*"),
            30,
            Effect::error(503, "unavailable"),
        );
        world.cloud().delete_server("web-3").unwrap();
        world.pass(4);

        assert_eq!(
            (world.count("server_left"), world.created().len()),
            (1, 1),
            "{toml}"
        );
    }
}

#[test]
fn a_young_server_in_maintenance_does_not_keep_an_old_one_that_is_not_needed() {
    let mut world = World::with_managed(1, "preset = 'auto'");
    world.set("min = 4");
    world.pass_until(8, |world| world.overview().counted == 4);
    let server = world.created().remove(1).name;

    world
        .order(Command::Maintenance { server, on: true })
        .unwrap();
    world.set("min = 3");
    world.pass(130);

    let deleted: Vec<bool> = world
        .created()
        .iter()
        .map(|it| it.deleted.is_some())
        .collect();
    assert_eq!(deleted, [true, false]);
}
