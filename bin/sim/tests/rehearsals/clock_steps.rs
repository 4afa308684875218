//! What a step of the clock must leave as it was, also while the step is on its way into the log.

use std::sync::mpsc;
use std::time::Duration;

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::{Event, Span};
use tidemark_sim::cloud::{Calls, Effect};
use tidemark_sim::rehearsal::DiskFault;

use crate::clocks::{DAY, set_host_ahead, without_date};
use crate::world::{World, scenario, site, tester};

fn on_the_hosts_clock(toml: &str) -> World {
    let world = World::stopped(scenario(site(2, 0.2)), toml);
    without_date(&world);
    world.started()
}

#[track_caller]
fn assert_auto_kept_what_it_learnt(world: &World) {
    let judged = |(_, event)| match event {
        Event::Decided(it) => Some(it.forecast.as_ref()?.forecasts_judged),
        _ => None,
    };
    let judged: Vec<u32> = world
        .events("decided")
        .into_iter()
        .filter_map(judged)
        .collect();
    assert!(
        judged.is_sorted() && judged.last() > Some(&720),
        "{judged:?}"
    );
    assert!(world.count("clock_stepped") > 0);
}

#[test]
fn auto_keeps_what_it_has_learnt_when_hetzners_date_steps_by_32_seconds() {
    for seconds in [32, -32] {
        let mut world = World::of(site(2, 0.8), "preset = 'auto'");
        world.pass(30);

        world.fail(Calls::all(), 15, Effect::DateAhead(seconds));
        world.pass(30);

        assert_auto_kept_what_it_learnt(&world);
    }
}

#[test]
fn auto_keeps_what_it_has_learnt_when_the_hosts_clock_steps() {
    for seconds in [90, -600] {
        let mut world = on_the_hosts_clock("preset = 'auto'");
        world.pass(30);

        set_host_ahead(&world, seconds);
        world.pass(15);

        assert_auto_kept_what_it_learnt(&world);
    }
}

/// The host jumps a day ahead. The store loses the step's event five times, and `then` follows.
fn step_unlogged(world: &mut World, then: Option<DiskFault>) {
    let (sender, losses) = mpsc::channel();
    let mut faults = [DiskFault::RequestLost; 5].into_iter().chain(then);
    world.0.crash_switch.fail_on_commit(move |commit| {
        let fault = commit.steps_the_clock().then(|| faults.next())??;
        // Only the first loss is waited for.
        _ = sender.send(());
        Some(fault)
    });
    set_host_ahead(world, DAY);
    let has_stepped = (0..120).any(|_| {
        world.0.pass(TimeDelta::seconds(1)).unwrap();
        losses.try_recv().is_ok()
    });
    assert!(has_stepped && world.count("clock_stepped") == 0);
}

#[test]
fn a_step_that_is_not_logged_yet_ends_no_drain() {
    // The drain is polled every 5 seconds, so one of these polls it while the step is unlogged.
    for seconds_left in 1..=5 {
        let mut world = on_the_hosts_clock(
            "min = 3\ndrain_window = '10m'\ndrain = { port = 80, path = '/drain' }",
        );
        world.pass(8);
        let name = world.created().remove(0).name;
        world
            .cloud()
            .give_job(&name, Duration::from_secs(3600))
            .unwrap();
        world.order(Command::Retire { keep: false }).unwrap();
        world.0.pass(TimeDelta::seconds(60 - seconds_left)).unwrap();

        step_unlogged(&mut world, None);
        world.pass(12);

        let server = world.created().remove(0);
        let drained = server.shutdown.unwrap() - server.drain_called.unwrap();
        assert!(drained >= TimeDelta::minutes(10), "{drained}");
    }
}

#[test]
fn a_command_that_waits_for_a_step_ends_when_the_log_fails() {
    let mut world = on_the_hosts_clock("");
    world.pass(2);
    step_unlogged(&mut world, Some(DiskFault::Error));

    let freeze = Command::Freeze {
        length: Span::minutes(20),
    };
    let outcome = world.0.with_commands(async |commands| {
        commands.order(&"web".into(), freeze, None, tester()).await
    });

    assert!(outcome.is_some_and(|it| it.is_err()) && world.0.crash_switch.take_disk_error());
}
