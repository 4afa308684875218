use tidemark_events::Cap;
use tidemark_sim::cloud::{Calls, Effect, NamedFault, Site, Snapshot, Stock, Targeting};

use crate::world::{World, scenario, site};

#[test]
fn a_new_server_with_a_public_address_gets_the_seeds_firewall() {
    let world = World::with_managed(1, "");
    let of_seed = world.cloud().server("web-1").unwrap().firewalls.clone();
    assert!(!of_seed.is_empty());
    assert_eq!(world.created().remove(0).firewalls, of_seed);
}

#[test]
fn a_new_server_gets_the_whole_template_and_the_seeds_values() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("init.yaml"), "#cloud-config\n").unwrap();
    let template = "min = 3\n[template]\nimage_selector = 'app=web'\nssh_keys = ['deploy']\nplacement_group = 'web'\n\
        labels.team = 'shop'\nuser_data_file = 'init.yaml'\npublic_ipv4 = false";
    let mut world = World::stopped(
        scenario(Site {
            server_type: "cx33".into(),
            ..site(2, 0.2)
        }),
        template,
    );
    world.0.folder = folder.path().into();
    world.publish(false);
    world.pass(1);
    let newest = world.publish(false);
    let mut world = world.started();

    world.pass_until(8, |world| world.overview().counted == 3);

    let (new, seed) = (
        world.created().remove(0),
        world.cloud().server("web-1").unwrap().clone(),
    );
    assert_eq!(
        (new.server_type, new.location, new.networks),
        (seed.server_type, seed.location, seed.networks)
    );
    // It has no public interface for the seed's firewall to guard.
    assert!(new.firewalls.is_empty());
    assert_eq!(
        (new.image_id, new.ssh_keys.len(), &*new.labels["team"]),
        (newest, 1, "shop")
    );
    assert_eq!(
        (
            new.user_data.as_deref(),
            world.overview().servers[2].public_ipv4
        ),
        (Some("#cloud-config\n"), None)
    );
    assert!(new.placement_group.is_some());
}

#[test]
fn a_template_that_cannot_work_is_refused_before_anything_is_bought() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("big.yaml"), [b'#'; 32 * 1024 + 1]).unwrap();
    let refusal = |template: &str| {
        let site = Site {
            targeting: Targeting::LabelSelector,
            ..site(2, 0.2)
        };
        let mut world = World::stopped(scenario(site), &format!("min = 3\n[template]\n{template}"));
        world.0.folder = folder.path().into();
        world.cloud().publish_snapshot(Snapshot {
            arm: true,
            labels: [("app".into(), "arm".into())].into(),
            ..Snapshot::default()
        });
        let refusal = world.0.start().unwrap_err().to_string();
        assert_eq!(
            (world.cloud().record().counters.writes, world.0.log().head()),
            (0, 0)
        );
        refusal
    };
    for (template, words) in [
        (
            "user_data_file = 'big.yaml'",
            "template.user_data_file: big.yaml is over",
        ),
        ("image_selector = 'app=arm'", "same architecture"),
        ("labels.team = 'a b'", "template.labels.team"),
        (
            "labels.role = 'web'\npublic_ipv4 = false",
            "would never list a new server",
        ),
        (
            "networks = []\nuse_private_ip = true",
            "template.networks: web-lb is in none",
        ),
        ("firewalls = ['wep']", "did you mean \"web\""),
    ] {
        assert!(refusal(template).contains(words), "{}", refusal(template));
    }
}

#[test]
fn with_one_free_target_and_a_need_of_ten_one_server_is_bought() {
    let mut world = World::of(
        Site {
            max_targets: 3,
            ..site(2, 9.0)
        },
        "rate_cap = 'off'",
    );
    world.pass(30);
    assert_eq!(
        (
            world.created().len(),
            world.overview().hold_backs[0].numbers.cap
        ),
        (1, Cap::TargetLimit)
    );
}

#[test]
fn a_retired_type_falls_back() {
    let mut world = World::of(
        site(2, 0.2),
        "min = 3\ntemplate.fallback = [{ server_type = 'cpx22' }]",
    );
    world
        .cloud()
        .set_stock("cx23", "fsn1", Stock::Retired)
        .unwrap();
    world.pass(3);
    assert_eq!(world.created()[0].server_type, "cpx22");
}

#[test]
fn a_server_quota_is_reported_as_a_quota() {
    let mut world = World::of(site(2, 0.2), "min = 3");
    world.cloud().set_server_quota(Some(2));
    world.pass(3);
    assert_eq!(world.overview().hold_backs[0].numbers.cap, Cap::Quota);
}

#[test]
fn an_unknown_error_is_reported_without_a_tight_loop() {
    let mut world = World::of(site(2, 0.2), "min = 3");
    world.fail(
        Calls::to("POST", "/servers"),
        60,
        Effect::error(400, "never_heard_of"),
    );
    world.pass(59);
    assert!(format!("{:?}", world.overview().notices()).contains("never"));
    assert!(world.cloud().record().counters.writes <= 10);
}

#[test]
fn a_managed_server_is_put_back_on_a_replaced_load_balancer_or_when_its_target_vanishes() {
    let mut world = World::with_managed(1, "");
    let name = world.created().remove(0).name;

    world.cloud().replace_load_balancer("web").unwrap();
    world.pass(6);
    world.cloud().remove_target("web", &name).unwrap();
    world.pass(6);

    assert_eq!(
        (
            world.created().len(),
            world.created()[0].attachments.len(),
            world.overview().counted
        ),
        (1, 3, 3)
    );
}

#[test]
fn a_vanished_seed_keeps_its_values_and_is_a_warning() {
    let mut world = World::of(
        Site {
            server_type: "cx33".into(),
            ..site(2, 0.2)
        },
        "seed = 'web-1'",
    );
    world.pass(2);
    world.cloud().delete_server("web-1").unwrap();
    world.pass(3);
    assert_eq!(
        (&*world.created()[0].server_type, world.warnings()),
        ("cx33", vec!["seed_lost"])
    );
}

#[test]
fn a_create_that_is_being_retried_prolongs_no_other_hold_back() {
    let mut world = World::of(site(2, 3.0), "max = 3\nrate_cap = 'off'");
    world.fail(
        Calls::to("POST", "/servers"),
        30,
        Effect::error(503, "unavailable"),
    );
    world.pass_until(5, |world| !world.overview().hold_backs.is_empty());
    world.set("max = 9");
    world.pass(2);
    assert!(world.overview().hold_backs.is_empty() && world.created().is_empty());
}

#[test]
fn a_server_whose_start_failed_goes_at_the_next_decision() {
    let mut world = World::stopped(scenario(site(2, 0.2)), "min = 3");
    world.suffer(NamedFault::StartFails, 2);
    world = world.started();
    world.pass(8);
    assert!(world.events("removal_started")[0].0.0 - world.events("start_failed")[0].0.0 <= 60);
}
