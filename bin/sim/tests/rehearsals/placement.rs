//! One choice's trouble is its own, and an image that does not boot gives way to the last that did.

use chrono::TimeDelta;
use tidemark_actors::hooks::Hooks;
use tidemark_events::Hook;
use tidemark_sim::cloud::{NamedFault, Snapshot, Stock};
use tidemark_sim::rehearsal::HookFault;

use crate::world::{World, scenario, site};

fn from_snapshots(toml: &str, fallback: &str) -> (World, u64) {
    let mut world = World::stopped(scenario(site(2, 0.2)), toml);
    let template = format!("template = {{ image_selector = 'app=web', fallback = [{fallback}] }}");
    let keys = world.0.plan.groups.get_mut(&"web".into()).unwrap();
    keys.0.extend(
        toml::from_str::<tidemark_events::Keys>(&template)
            .unwrap()
            .0,
    );
    let image = world.publish(false);
    (world.started(), image)
}

fn choices(world: &World) -> Vec<String> {
    let each = world.created().into_iter();
    each.map(|it| format!("{} {}", it.server_type, it.location))
        .collect()
}

#[test]
fn after_two_failed_boots_the_earlier_image_is_used_until_another_is_published() {
    let (mut world, good) = from_snapshots("min = 3\nreadiness_deadline = '5m'", "");
    world.pass(8);
    let broken = world.publish(true);
    world.set("min = 4");
    world.pass_until(30, |world| world.overview().counted == 4);
    world.pass(30);
    let images = |world: &World| {
        world
            .created()
            .iter()
            .map(|it| it.image_id)
            .collect::<Vec<_>>()
    };
    assert_eq!(images(&world), [good, broken, broken, good]);
    assert_eq!(world.warnings(), ["image_rolled_back"]);
    assert!(world.overview().servers.iter().all(|it| !it.outdated));

    let mended = world.publish(false);
    world.set("min = 5");
    world.pass(8);
    assert_eq!(images(&world)[4..], [mended]);
    assert!(world.warnings().is_empty());
}

#[test]
fn an_image_that_outgrows_the_first_types_disk_goes_to_the_fallback() {
    let (mut world, _) = from_snapshots("", "{ server_type = 'cx33' }");
    world.pass(2);
    world.suffer(NamedFault::LargeSnapshot, 1);
    world.set("min = 3");
    world.pass(8);
    assert_eq!(choices(&world), ["cx33 fsn1"]);
    let (code, text) = world.worst_trouble();
    assert!(
        code == "placement" && text.contains("needs a disk of 60 GB"),
        "{text}"
    );
    assert_eq!(world.count("placement_refused"), 0);
}

#[test]
fn fallbacks_with_no_image_or_in_another_network_zone_are_passed_over() {
    let fallbacks = "{ server_type = 'cax11' }, { location = 'ash' }, { location = 'nbg1' }";
    let (mut world, _) = from_snapshots("", fallbacks);
    world
        .cloud()
        .set_stock("cx23", "fsn1", Stock::SoldOut)
        .unwrap();
    world.set("min = 3");
    world.pass(8);
    assert_eq!(choices(&world), ["cx23 nbg1"]);
    let texts: String = world
        .overview()
        .warnings
        .into_iter()
        .map(|it| it.text)
        .collect();
    assert!(
        texts.contains("no available arm snapshot") && texts.contains("us-east"),
        "{texts}"
    );

    world.cloud().publish_snapshot(Snapshot {
        labels: [("app".into(), "web".into())].into(),
        arm: true,
        ..Snapshot::default()
    });
    world.set("min = 4");
    world.pass(8);
    assert_eq!(choices(&world)[1], "cax11 fsn1");
}

#[test]
fn a_location_where_servers_do_not_start_costs_one_server() {
    let (mut world, _) = from_snapshots("", "{ location = 'nbg1' }");
    world.suffer(NamedFault::LocationFails, 120);
    world.set("min = 3");
    world.pass_until(12, |world| world.overview().counted == 3);
    assert_eq!(world.warnings(), ["placement"]);
    world.set("min = 4");
    world.pass(8);
    assert_eq!(choices(&world), ["cx23 fsn1", "cx23 nbg1", "cx23 nbg1"]);
}

#[test]
fn lack_of_stock_is_named_alone_with_a_next_step_while_the_rate_cap_is_unused() {
    let world = World::stopped(scenario(site(2, 4.0)), "");
    world.suffer(NamedFault::NoStock, 60);
    let mut world = world.started();
    world.pass(1);
    let mut said = String::new();
    for _ in 0..20 {
        let troubles = world.overview().troubles;
        let [only] = &troubles[..] else {
            panic!("{troubles:?}")
        };
        assert!(
            only.text.contains("lack of stock") && !only.text.contains("frees"),
            "{only:?}"
        );
        assert!(only.next_step.contains("add a fallback"));
        said += &only.text;
        world.pass(1);
    }
    assert!(said.contains("tried again at"));
}

#[test]
fn a_template_that_a_create_found_unusable_is_looked_up_again_within_minutes() {
    let (mut world, _) = from_snapshots("", "");
    world.pass(2);
    world.suffer(NamedFault::LargeSnapshot, 1);
    world.set("min = 3");
    world.pass(2);
    assert_eq!(world.worst_trouble().0, "settings");

    world.publish(false);
    world.pass_until(7, |world| world.created().len() == 1);
}

#[test]
fn a_failing_hook_is_not_blamed_on_the_image() {
    let (mut world, _) = from_snapshots("min = 3\nreadiness_deadline = '5m'", "");
    world.pass(8);
    let newest = world.publish(false);
    let hooks = Hooks {
        commands: [(Hook::BeforeServe, vec!["deploy".into()])].into(),
        timeout: Hooks::USUAL_TIMEOUT,
    };
    world.0.plan.hooks.insert("web".into(), hooks);
    let fault = (
        Hook::BeforeServe,
        HookFault::Fails,
        world.now() + TimeDelta::minutes(25),
    );
    world.0.hooks.lock().faults.push(fault);
    world.0.start().unwrap();
    world.set("min = 4");
    world.pass_until(45, |world| world.overview().counted == 4);
    let later = &world.created()[1..];
    assert!(later.len() > 2 && later.iter().all(|it| it.image_id == newest));
}
