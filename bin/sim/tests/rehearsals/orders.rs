use tidemark_engine::orders::Command;
use tidemark_events::{Mode, Quantity, Span};
use tidemark_query::overview::Progress;
use tidemark_sim::cloud::{Calls, Effect, Health};

use crate::world::{World, scenario, site};

fn scale(size: u32) -> Command {
    Command::Scale {
        size,
        hold: Span::minutes(30),
    }
}

fn freeze(minutes: u32) -> Command {
    Command::Freeze {
        length: Span::minutes(minutes),
    }
}

fn has(progress: Progress) -> impl Fn(&World) -> bool {
    move |world| world.overview().orders[0].progress == progress
}

#[test]
fn a_schedule_has_its_servers_serving_at_its_start_without_metrics_and_across_a_restart() {
    let mut world = World::of(
        site(2, 0.2),
        "schedules = [{ at = '2027-03-01T10:30:00Z', duration = '1h', servers = 5 }]",
    );
    world.fail(
        Calls::to("GET", "/*/*/metrics"),
        60,
        Effect::error(500, "server_error"),
    );
    world.pass(24);
    assert!(world.created().is_empty());

    world.pass(6);
    assert_eq!(
        world.cloud().record().sites["web"].last().unwrap().serving,
        5
    );
    world.pass(1);
    assert_eq!(world.overview().counted, 5);

    world.0.start().unwrap();
    world.pass(64);
    assert_eq!(
        (
            world.count("schedule_started"),
            world.count("removal_started")
        ),
        (1, 0)
    );
    world.pass(1);
    assert_eq!(world.count("removal_started"), 1);
}

#[test]
fn scale_goes_up_and_down_at_once_and_holds_across_a_restart() {
    let mut world = World::of(site(2, 0.2), "");
    world.pass(1);
    world.order(scale(7)).unwrap();
    world.pass_until(7, has(Progress::Done));

    assert_eq!(world.order(scale(4)).unwrap().terms.deletes.len(), 3);
    world.0.start().unwrap();
    world.pass_until(2, has(Progress::Done));
    world.pass(20);
    assert_eq!(world.cloud().targets("web").len(), 4);

    world.order(Command::EndHold).unwrap();
    world.pass_until(6, |world| world.overview().size == 3);
}

#[test]
fn scale_says_when_the_cost_guard_will_cut_it_short() {
    let mut world = World::of(site(2, 0.2), "cost_guard = { servers = 3, within = '1h' }");
    world.pass(1);
    let is_cut = |size| {
        world
            .order(scale(size))
            .unwrap()
            .effect
            .contains("cost_guard")
    };
    assert_eq!([5, 6].map(is_cut), [false, true]);
}

#[test]
fn a_freeze_spares_an_unhealthy_server_and_lets_the_group_grow() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;
    world.order(freeze(40)).unwrap();
    world.set("min = 2");

    world.cloud().set_health(&name, Health::Unhealthy).unwrap();
    world.pass(10);
    assert_eq!(world.overview().size, 3);
    world.cloud().set_health(&name, Health::Healthy).unwrap();
    world.pass(18);
    assert_eq!(
        (world.created().len(), world.count("removal_started")),
        (1, 0)
    );

    world.set_load(2.7);
    world.pass(10);
    assert_eq!(world.overview().counted, 4);
}

#[test]
fn a_freeze_leaves_a_server_off_the_load_balancer_and_restarts_its_deadline() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;
    world.order(freeze(60)).unwrap();
    world.cloud().remove_target("web", &name).unwrap();
    world.cloud().set_health(&name, Health::Unhealthy).unwrap();
    world.pass(20);
    assert_eq!(world.cloud().targets("web").len(), 2);

    world.order(Command::EndFreeze).unwrap();
    world.pass(3);
    assert_eq!(
        (
            world.cloud().targets("web").len(),
            world.count("removal_started")
        ),
        (3, 0)
    );
    world.pass_until(3, |world| world.count("removal_started") == 1);
}

#[test]
fn a_failed_server_in_maintenance_stays_and_gets_a_stand_in() {
    let mut world = World::with_managed(1, "");
    let server = world.created().remove(0).name;
    world.cloud().power_off(&server).unwrap();
    world
        .order(Command::Maintenance { server, on: true })
        .unwrap();
    world.pass(30);
    assert_eq!((world.living().len(), world.overview().counted), (2, 3));
}

fn with_five_outdated(broken: bool) -> World {
    let world = World::stopped(
        scenario(site(2, 0.2)),
        "min = 7\nmax = 7\ntemplate.image_selector = 'app=web'",
    );
    world.publish(false);
    let mut world = world.started();
    world.pass(8);
    world.publish(broken);
    assert_eq!(
        world
            .order(Command::Replace {
                watch: None,
                surge: Quantity::ONE,
                server: None
            })
            .unwrap()
            .terms
            .deletes
            .len(),
        5
    );
    world
}

fn fewest_serving(world: &World) -> u32 {
    world.cloud().record().sites["web"][8..]
        .iter()
        .map(|minute| minute.serving)
        .min()
        .unwrap()
}

#[test]
fn replace_renews_five_servers_without_losing_capacity_also_across_a_crash() {
    let mut world = with_five_outdated(false);
    world.pass(17);
    world.0.start().unwrap();
    world.pass_until(40, has(Progress::Done));

    assert_eq!(
        (
            world.created().len(),
            world.living().len(),
            fewest_serving(&world)
        ),
        (10, 5, 7)
    );
    assert!(
        world
            .overview()
            .servers
            .iter()
            .all(|server| !server.outdated)
    );
}

#[test]
fn replace_stops_at_a_broken_image() {
    let mut world = with_five_outdated(true);
    world.pass_until(20, has(Progress::Failed));
    world.pass(60);
    assert_eq!(
        (
            world.created().len(),
            world.living().len(),
            fewest_serving(&world)
        ),
        (6, 5, 7)
    );
}

#[test]
fn retire_deletes_serving_booting_and_released_servers_and_ends_in_observe() {
    let mut world = World::with_managed(3, "");
    world.set("min = 2\nmax = 3");
    world.pass(5);
    world.set("template.labels.new = 'yes'\nmin = 4\nmax = 9");
    world.pass(1);

    world.order(Command::Retire { keep: false }).unwrap();
    world.pass_until(6, |world| world.overview().mode == Mode::Observe);

    world.0.start().unwrap();
    assert_eq!(
        (
            world.living().len(),
            world.cloud().targets("web").len(),
            world.overview().mode
        ),
        (0, 2, Mode::Observe)
    );
}

#[test]
fn retire_with_keep_leaves_the_servers_serving_without_tidemarks_labels() {
    let mut world = World::with_managed(2, "template.labels.team = 'shop'");
    world.order(Command::Retire { keep: true }).unwrap();
    world.pass(5);

    let overview = world.overview();
    assert_eq!(
        (overview.mode, overview.counted, world.warnings()),
        (Mode::Observe, 4, vec![])
    );
    assert!(overview.servers.iter().all(|server| !server.managed));
    assert!(
        world
            .living()
            .iter()
            .all(|server| server.labels.keys().eq(["team"]))
    );
}

#[test]
fn a_refused_order_says_why_and_leaves_no_event() {
    let mut world = World::of(site(3, 0.2), "");
    world.pass(1);
    let refusal = |command| world.order(command).unwrap_err().to_string();

    assert!(refusal(scale(21)).contains("outside min (2) and max (20)"));
    assert!(refusal(scale(2)).contains("3 servers are your own"));
    assert!(refusal(freeze(0)).contains("from 1m"));
    assert!(
        refusal(Command::Maintenance {
            server: "web1".into(),
            on: true
        })
        .contains("did you mean \"web-1\"")
    );
    assert!(
        refusal(Command::Replace {
            watch: None,
            surge: Quantity::ONE,
            server: Some("web-1".into())
        })
        .contains("your own server")
    );
    for mode in ["paused", "observe"] {
        world.set(&format!("mode = '{mode}'"));
        assert!(refusal(scale(4)).contains(&format!("mode is {mode}")));
    }
    assert_eq!(world.count("order_given"), 0);
}

#[test]
fn a_successor_is_not_asked_for_in_a_minute_that_grows() {
    let mut world = World::with_managed(1, "");
    let server = Some(world.created()[0].name.clone());
    world
        .order(Command::Replace {
            watch: None,
            surge: Quantity::ONE,
            server,
        })
        .unwrap();
    world.set("min = 4");
    world.pass(1);
    assert_eq!(world.count("server_requested"), 2);
    world.pass(1);
    assert_eq!(world.count("server_requested"), 3);
}

#[test]
fn a_freeze_does_not_keep_an_adopted_server_from_its_first_traffic() {
    let mut world = World::with_managed(1, "");
    let name = world.created()[0].name.clone();
    world.cloud().copy_server(&name, "web-copy").unwrap();
    world.pass(2);
    world
        .order(Command::Freeze {
            length: Span::hours(1),
        })
        .unwrap();
    world.order(Command::Adopt).unwrap();
    world.pass(3);
    assert!(
        world
            .cloud()
            .targets("web")
            .iter()
            .any(|(name, _)| name == "web-copy")
    );
}
