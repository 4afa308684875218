//! A crash or a takeover at each stage of a rollout and of its way back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tidemark_engine::orders::Command;
use tidemark_events::{Event, Hook, Quantity, Span};
use tidemark_sim::rehearsal::Rehearsal;

use crate::releases::{installed, publish, roll_out};
use crate::world::{World, scenario, site};

/// A rollout that passes its first server and then turns back, with a crash at one of its commits.
/// Returns how many of those there were.
fn roll_out_with_a_crash(by_hook: bool, has_standby: bool, crash_at: usize) -> usize {
    let mut world = World::stopped(scenario(site(2, 0.2)), "min = 4").with_hooks(&[Hook::Deploy]);
    if has_standby {
        let cloud = tidemark_sim::cloud::Cloud::new(scenario(site(2, 0.2)), world.now());
        world.0 = Rehearsal::with_standby(cloud, world.0.plan.clone());
    }
    let mut world = world.started();
    world.pass(8);
    let quick = |release: &str, image: Option<u64>| Command::Deploy {
        release: release.into(),
        image: image.map(|it| it.to_string()),
        surge: Quantity::Servers(2),
        watch: Span::minutes(4),
    };
    assert!(roll_out(&mut world, quick("v1", None)).0);
    let bad = (!by_hook).then(|| publish(&world, Some(8)));
    world
        .order(quick(if by_hook { "bad" } else { "v2" }, bad))
        .unwrap();

    let moments = Arc::new(AtomicUsize::new(0));
    let seen = moments.clone();
    world.0.crash_switch.fail_on_commit(move |commit| {
        let is_a_stage = |event: &Event| {
            matches!(
                event,
                Event::RolloutPassed { .. }
                    | Event::RolloutTurnedBack { .. }
                    | Event::ServerRequested { .. }
                    | Event::RemovalStarted { .. }
                    | Event::HookStarted { .. }
                    | Event::HookEnded { .. }
            )
        };
        let strikes = commit.events.iter().any(is_a_stage)
            && seen.fetch_add(1, Ordering::Relaxed) == crash_at;
        strikes.then_some(tidemark_sim::rehearsal::DiskFault::CrashAfter)
    });
    world.pass(75);
    let text = world.overview().orders.remove(0).text;
    assert!(
        text.contains("it turned back") && world.count("rollout_passed") == 2,
        "{crash_at}: {text}\n{}",
        world.timeline()
    );
    assert!(
        installed(&world).iter().all(|it| it == "v1")
            && world.living().iter().all(|it| it.image_id == 201),
        "{crash_at}"
    );
    assert_eq!(world.overview().counted, 4, "{crash_at}");
    moments.load(Ordering::Relaxed)
}

#[test]
fn a_crash_or_a_takeover_at_any_stage_of_a_rollout_and_its_way_back_ends_in_the_same_state() {
    for (by_hook, has_standby) in [(true, false), (true, true), (false, false), (false, true)] {
        let moments = roll_out_with_a_crash(by_hook, has_standby, usize::MAX);
        assert!(moments >= 6, "{moments}");
        (0..moments).for_each(|moment| _ = roll_out_with_a_crash(by_hook, has_standby, moment));
    }
}
