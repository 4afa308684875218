//! Faults that must end in the right behaviour, or in a message with the cause and the next step.

use tidemark_engine::orders::Command;
use tidemark_events::{Keys, Quantity, Span};
use tidemark_settings::change::Request;
use tidemark_sim::cloud::{Calls, Effect, Health, NamedFault, Site};
use tidemark_sim::rehearsal::Wire;

use crate::world::{World, group_keys, site, tester};

fn edit_file(world: &mut World, toml: &str) {
    world.0.plan.groups.insert("web".into(), group_keys(toml));
}

#[test]
fn a_lone_server_that_fails_its_health_check_from_overload_gets_company() {
    for (load, protocol_counts) in [(1.5, true), (3.2, false)] {
        let lone = Site {
            overload_fails_health: true,
            ..site(1, 0.2)
        };
        let policy = if protocol_counts {
            ""
        } else {
            "preset = 'target'\ntarget = { metric = 'cpu', value = 75 }"
        };
        let mut world = World::of(lone, &format!("min = 2\n{policy}"));
        world.pass(8);
        world.set("min = 1");
        world.cloud().delete_server("web-1").unwrap();
        world.pass(2);

        world.set_load(load);
        world.pass(3);
        assert!(
            world.warnings().contains(&"overloaded"),
            "{:?}",
            world.warnings()
        );
        world.pass_until(40, |world| f64::from(world.overview().counted) > load);
        assert_eq!(world.count("removal_started"), 0);
    }
}

#[test]
fn a_server_whose_health_stays_unknown_is_not_healed_and_is_warned_of() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;

    world.cloud().set_health(&name, Health::Unknown).unwrap();
    world.pass(4);
    assert!(world.warnings().is_empty());
    world.pass(3);

    assert_eq!(world.warnings(), ["health_unknown"]);
    assert_eq!(world.count("removal_started"), 0);
}

#[test]
fn a_lone_server_that_is_broken_and_idle_is_still_healed() {
    let mut world = World::of(site(1, 0.2), "min = 2");
    world.pass(8);
    world.set("min = 1");
    world.cloud().delete_server("web-1").unwrap();
    let lone = world.created().remove(0).name;
    world.cloud().set_health(&lone, Health::Unhealthy).unwrap();
    world.pass_until(5, |world| world.count("removal_started") == 1);
}

#[test]
fn a_server_that_is_switched_off_is_healed_under_the_brake() {
    let mut world = World::with_managed(2, "");
    world.suffer(NamedFault::SharedOutage, 60);
    let off = world.created().remove(0).name;
    world.cloud().power_off(&off).unwrap();
    world.pass(30);
    assert!(world.warnings().contains(&"brake"));
    let deleted: Vec<_> = world
        .created()
        .into_iter()
        .filter(|it| it.deleted.is_some())
        .collect();
    assert_eq!(
        (deleted.len(), &deleted[0].name, world.living().len()),
        (1, &off, 2)
    );
}

#[test]
fn a_delete_that_is_locked_for_good_holds_up_no_other_healing() {
    let mut world = World::with_managed(2, "");
    let other = world.created().remove(0).name;
    world.suffer(NamedFault::DeleteLocked, 600);
    world.suffer(NamedFault::ServerFails, 600);
    world.pass(20);
    assert_eq!(world.warnings(), ["step_failing"]);

    world.cloud().set_health(&other, Health::Unhealthy).unwrap();
    world.pass_until(8, |world| world.living().iter().all(|it| it.name != other));
}

#[test]
fn a_rival_for_the_budget_is_named_with_the_calls_that_are_left() {
    let mut world = World::of(site(2, 0.8), "");
    world.pass(5);
    world.suffer(NamedFault::RivalSpendsBudget, 20);
    world.pass(10);
    let (code, text) = world.worst_trouble();
    assert_eq!(code, "budget_spent");
    for words in [
        "another tool",
        "19 of 3600 calls are left",
        "Since 2027-03-01 10:05",
        "Next: slow down",
    ] {
        assert!(text.contains(words), "{text}");
    }
    world.pass(20);
    assert!(world.overview().troubles.is_empty());
}

#[test]
fn the_answer_of_a_ready_probe_is_in_the_timeline_and_in_the_removal() {
    let mut world = World::of(
        site(2, 0.2),
        "min = 3\nready = { port = 80, path = '/ready' }",
    );
    world.suffer(NamedFault::ReadyAnswers400, 60);
    world.pass(5);
    assert_eq!(world.warnings(), ["not_ready"]);
    world.pass(13);
    let timeline = world.timeline();
    assert!(
        timeline.contains("is not ready: its ready probe, GET /ready on port 80, answered 400"),
        "{timeline}"
    );
    assert!(timeline.contains("in time (its ready probe"), "{timeline}");
}

#[test]
fn a_server_that_never_passes_its_health_check_is_removed_with_the_load_balancers_detail() {
    let mut world = World::of(site(2, 0.2), "");
    let broken = world.publish(true);
    world.set(&format!("min = 3\ntemplate.image = '{broken}'"));
    world.pass(19);
    assert!(
        world.timeline().contains("unexpected_http_status 503"),
        "{}",
        world.timeline()
    );
}

#[test]
fn a_deleted_server_that_is_still_listed_is_ignored() {
    let mut world = World::with_managed(1, "");
    world.suffer(NamedFault::DeletedStillListed, 120);
    world.set("min = 2\nmax = 2");
    world.pass_until(60, |world| world.count("server_deleted") == 1);
    world.pass(5);
    world.set("min = 3\nmax = 3");
    world.pass(8);
    assert_eq!(
        (world.count("strangers_seen"), world.overview().counted),
        (0, 3)
    );
}

#[test]
fn a_group_with_managed_servers_cannot_be_moved_by_any_route() {
    let mut world = World::with_managed(1, "project = 'default'");
    world
        .0
        .plan
        .projects
        .insert("other".into(), Wire::project());
    // A failed read must not lift the guard.
    world.fail(
        Calls::to("GET", "/load_balancers"),
        60,
        Effect::error(503, "unavailable"),
    );
    world.pass(2);
    for change in [
        "project = 'other'",
        "project = 'default'\nload_balancer = 'other-lb'",
    ] {
        let patch = Request::Patch(toml::from_str::<Keys>(change).unwrap());
        let set = async |commands: tidemark_actors::Commands| {
            commands.change(&"web".into(), patch, tester(), None).await
        };
        assert!(world.0.with_commands(set).unwrap().is_err(), "{change}");

        edit_file(&mut world, &format!("min = 3\n{change}"));
        assert!(world.0.reload().unwrap().is_err(), "{change}");
        let refusal = world.0.start().unwrap_err().to_string();
        assert!(
            refusal.contains("while the group has managed servers"),
            "{refusal}"
        );
        edit_file(&mut world, "min = 3\nproject = 'default'");
        world.0.start().unwrap();
    }
    let id = world.cloud().load_balancer_id("web").unwrap();
    world.set(&format!("load_balancer = '{id}'"));
    world.set("load_balancer = 'web-lb'");
    assert_eq!(
        (world.created().len(), world.count("server_deleted")),
        (1, 0)
    );
}

#[test]
fn a_group_that_is_out_of_the_file_is_forgotten_with_its_last_managed_server() {
    let mut world = World::with_managed(1, "");
    let keys = world.0.plan.groups.remove(&"web".into()).unwrap();
    world.0.reload().unwrap().unwrap();
    assert_eq!(world.warnings(), ["not_in_file"]);
    let last = world.created().remove(0).name;
    world.cloud().delete_server(&last).unwrap();
    world.pass(2);
    assert!(world.0.daemon().unwrap().views.group_names().is_empty());

    world.0.plan.groups.insert("web".into(), keys);
    world.0.reload().unwrap().unwrap();
    world.pass_until(8, |world| world.overview().counted == 3);
    let decisions = world.count("decided");
    world.pass(5);
    assert_eq!(world.count("decided"), decisions + 5);
}

#[test]
fn a_file_that_conflicts_with_an_earlier_set_starts_on_the_settings_in_force() {
    let mut world = World::of(site(2, 0.2), "");
    world.set("max = 3");
    edit_file(&mut world, "min = 4");
    world.0.start().unwrap();
    world.pass(2);
    let (code, text) = world.worst_trouble();
    assert!(
        code == "file_conflict" && text.contains("min (4) is above max (3)"),
        "{text}"
    );
    assert_eq!(world.overview().floor, 2);

    world.set("max = 6");
    world.0.reload().unwrap().unwrap();
    assert_eq!((world.overview().floor, world.warnings()), (4, vec![]));
}

#[test]
fn scale_down_removes_the_named_server_however_near_the_end_of_its_paid_hour() {
    // At each of these, the choice of a moment later would be the other server.
    for seconds in (54 * 60..57 * 60).step_by(25) {
        let mut world = World::with_managed(1, "");
        world.set("min = 4");
        world.pass(8);
        world
            .order(Command::Scale {
                size: 4,
                hold: Span::hours(2),
            })
            .unwrap();
        world.set("min = 2");
        let then = world.created()[0].created + chrono::TimeDelta::seconds(seconds);
        let wait = then - world.now();
        world.0.pass(wait).unwrap();

        let given = world
            .order(Command::Scale {
                size: 3,
                hold: Span::hours(1),
            })
            .unwrap();
        world.pass(2);
        let removed: Vec<_> = world
            .events("removal_started")
            .iter()
            .map(|it| it.1.server().unwrap().name.clone())
            .collect();
        assert_eq!(removed, given.terms.deletes, "{seconds}");
        assert!(given.effect.contains("cuts short the hold"));
    }
}

#[test]
fn scale_up_names_the_cap_before_the_size() {
    let scale = Command::Scale {
        size: 6,
        hold: Span::minutes(30),
    };
    let mut full = World::of(
        Site {
            max_targets: 3,
            ..site(2, 0.2)
        },
        "",
    );
    full.pass(1);
    let effect = full.order(scale.clone()).unwrap().effect;
    assert!(
        effect.starts_with("the load balancer's target limit")
            && effect.contains("will be 3 instead of 6"),
        "{effect}"
    );

    let spent = World::with_managed(1, "monthly_ceiling = 0.001");
    let effect = spent.order(scale).unwrap().effect;
    assert!(
        effect.starts_with("the monthly ceiling") && effect.contains("will be 3 instead of 6"),
        "{effect}"
    );
}

#[test]
fn a_replace_can_be_stopped() {
    let mut world = World::with_managed(3, "");
    world.set("template.image = 'ubuntu-24.04'");
    world.pass(1);
    world
        .order(Command::Replace {
            watch: None,
            surge: Quantity::ONE,
            server: None,
        })
        .unwrap();
    world.pass_until(8, |world| world.count("removal_started") == 1);
    world.order(Command::EndReplace).unwrap();
    world.pass(20);
    assert_eq!(world.created().len(), 4);
    assert!(
        world.overview().orders[0]
            .text
            .contains("an order ended it")
    );
}

#[test]
fn growth_at_a_pinned_cpu_is_not_in_vain_and_the_advice_names_the_cap() {
    let mut world = World::of(site(2, 8.0), "");
    world.pass(15);
    let advice: Vec<_> = world.overview().advice.iter().map(|it| it.code).collect();
    assert_eq!(advice, ["slowed_by_cap"]);

    world.set("cost_guard = 'off'");
    assert_eq!(world.overview().advice.len(), 1);

    world.set("rate_cap = 'off'");
    assert!(world.overview().advice.is_empty());
}
