//! New servers get their addresses from the user's pool of Primary IPs.

use tidemark_events::Cap;
use tidemark_sim::cloud::{Calls, Effect, Fault, PrimaryIp, When};

use crate::world::{World, scenario, site};

fn with_pool(addresses: &[PrimaryIp], min: u32) -> (World, Vec<u64>) {
    let world = World::stopped(
        scenario(site(2, 0.2)),
        &format!("min = {min}\ntemplate.primary_ips = 'pool=egress'"),
    );
    let ids = addresses
        .iter()
        .map(|it| world.cloud().add_primary_ip(it.clone()))
        .collect();
    (world, ids)
}

fn egress() -> PrimaryIp {
    PrimaryIp::in_pool("egress")
}

#[test]
fn two_addresses_make_two_servers_and_a_freed_one_is_used_again() {
    let (world, ids) = with_pool(&[egress(), egress(), PrimaryIp::in_pool("other")], 5);
    let mut world = world.started();
    world.pass(10);
    assert_eq!(world.living().len(), 2);
    let held = world.overview().hold_backs.remove(0);
    assert_eq!(held.numbers.cap, Cap::PrimaryIps);
    assert!(
        held.text
            .contains("the pool \"pool=egress\" has no free address in fsn1"),
        "{}",
        held.text
    );

    let first = world.living().remove(0);
    world.cloud().delete_server(&first.name).unwrap();
    world.pass(5);
    assert_eq!(world.living().pop().unwrap().primary_ip, first.primary_ip);
    assert!(
        world
            .created()
            .iter()
            .all(|it| ids[..2].contains(&it.primary_ip.unwrap()))
    );
    assert_eq!(world.cloud().record().primary_ips.len(), 3);
}

#[test]
fn an_address_that_is_taken_after_the_list_is_passed_over_for_the_next() {
    let (world, ids) = with_pool(&[egress(), egress()], 3);
    let (calls, effect) = (
        Calls::to("POST", "/servers"),
        Effect::error(422, "primary_ip_assigned"),
    );
    world.cloud().inject(Fault {
        calls,
        when: When::times(1),
        effect,
    });
    let mut world = world.started();
    world.pass(5);
    assert_eq!(world.living()[0].primary_ip, Some(ids[1]));
    assert_eq!(world.count("create_refused"), 0);
}

#[test]
fn an_address_that_would_go_with_its_server_is_never_used() {
    let (world, ids) = with_pool(
        &[
            PrimaryIp {
                auto_delete: true,
                ..egress()
            },
            egress(),
        ],
        4,
    );
    let mut world = world.started();
    world.pass(5);
    assert_eq!(
        world
            .living()
            .iter()
            .map(|it| it.primary_ip)
            .collect::<Vec<_>>(),
        [Some(ids[1])]
    );
    assert!(world.trouble("settings").unwrap().contains("auto_delete"));
}
