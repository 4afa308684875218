use tidemark_sim::cloud::Site;

use crate::world::{World, group_keys, site};

#[test]
fn each_of_hetzners_metrics_can_drive_a_group() {
    for metric in ["connections", "network", "bandwidth"] {
        let mut world = World::of(
            site(2, 1.5),
            &format!("preset = 'target'\ntarget = {{ metric = '{metric}', value = 1 }}"),
        );
        world.pass(1);
        assert_eq!(
            world.created().len(),
            1,
            "{metric}: {:?}",
            world.overview().last_decision
        );
    }
}

#[test]
fn memory_is_read_from_each_server() {
    let mut world = World::of(
        site(2, 0.2),
        "preset = 'usage'\nusage.metric = 'memory'\nmetrics.memory.port = 9100",
    );
    for server in ["web-1", "web-2"] {
        world.cloud().set_memory_use(server, 0.8).unwrap();
    }
    world.pass(4);
    assert_eq!(world.created().len(), 1);
}

#[test]
fn a_query_that_cannot_be_asked_is_stale_with_its_cause() {
    let keys = "preset = 'target'\ntarget = { metric = 'queue', value = 5 }\n\
        metrics.queue = { prometheus = 'http://127.1.200.200:9090', query = 'q' }";
    let mut world = World::of(site(2, 0.2), keys);
    world.pass(5);
    assert!(
        world.overview().stale_metrics[0]
            .cause
            .as_ref()
            .unwrap()
            .starts_with("Prometheus: ")
    );
}

#[test]
fn a_group_without_a_load_balancer_deletes_without_waiting_for_the_paid_hour() {
    let mut world = World::of(
        Site {
            load_balancer: false,
            ..site(2, 1.8)
        },
        "members = 'role=web'",
    );
    world.pass_until(10, |world| world.overview().counted == 3);
    world.set_load(0.2);
    world.pass_until(16, |world| world.living().is_empty());
}

#[test]
fn a_reload_with_a_misspelt_load_balancer_changes_nothing() {
    let mut world = World::of(site(2, 0.2), "");
    world.pass(1);
    world
        .0
        .plan
        .groups
        .insert("web".into(), group_keys("load_balancer = 'web-lbb'"));
    assert!(
        world
            .0
            .reload()
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("did you mean")
    );
    assert_eq!(world.count("settings_changed"), 1);
}
