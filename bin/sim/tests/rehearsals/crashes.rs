use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::world::{World, site};

/// One server's life, with a crash at the given moment before or after a call. Returns how many
/// there were.
fn life(crash_at: usize, toml: &str) -> usize {
    let mut world = World::of(site(1, 0.1), &format!("min = 1\n{toml}"));
    world.pass(1);
    let moments = Arc::new(AtomicUsize::new(0));
    let seen = moments.clone();
    let mut last_poll = std::collections::BTreeSet::new();
    world.0.crash_switch.crash_on_call(move |request, stage| {
        // The minutely polls are all alike, so each kind takes part once.
        let path = request.uri().path();
        let is_poll = path.ends_with("metrics")
            || path == "/v1/load_balancers"
            || request.uri().to_string().contains("sort=id");
        (!is_poll || last_poll.insert(format!("{path}{stage:?}")))
            && seen.fetch_add(1, Ordering::Relaxed) == crash_at
    });

    world.set("min = 2");
    world.pass_until(10, |world| world.overview().counted == 2);
    world.set("min = 1\nmax = 1");
    world.pass(60);

    let crashes = usize::from(crash_at < moments.load(Ordering::Relaxed));
    let outcome = (
        world.created().len(),
        world.living().len(),
        world.cloud().targets("web").len(),
    );
    assert_eq!(
        (
            outcome,
            world.overview().servers.len(),
            world.count("daemon_started")
        ),
        ((1, 0, 1), 1, 1 + crashes),
        "{crash_at}"
    );
    let server = world.created().remove(0);
    assert!(
        server.attachments[0].detached < server.shutdown && server.billed_hours == 1,
        "{crash_at}: {server:?}"
    );
    moments.load(Ordering::Relaxed)
}

fn survives_every_crash(toml: &str) {
    let moments = life(usize::MAX, toml);
    assert!(moments > 40);
    (0..moments).for_each(|moment| _ = life(moment, toml));
}

#[test]
fn a_crash_before_or_after_any_call_leaves_no_orphan_no_double_and_no_target() {
    survives_every_crash("");
}

#[test]
fn nor_does_one_around_a_probe() {
    survives_every_crash(
        "ready = { port = 80, path = '/ready' }\ndrain = { port = 80, path = '/drain' }",
    );
}
