//! A finished runner gets a new name and a clean disk, within the hour that is paid for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tidemark_engine::orders::Command;
use tidemark_events::{DrillStep, Hook};
use tidemark_sim::cloud::{Calls, Effect, Scenario};

use crate::queues::{enqueue, queue_scenario, stopped_on_a_queue};
use crate::workers::BY_PROBE;
use crate::world::World;

const REBUILD: &str = "/servers/*/actions/rebuild";

fn runners(scenario: Scenario, toml: &str) -> World {
    let keys = format!("preset = 'queue'\nephemeral = true\nreuse = true\n{BY_PROBE}\n{toml}");
    let world = stopped_on_a_queue(scenario, &keys);
    world
        .with_hooks(&[Hook::BeforeCreate, Hook::AfterDelete])
        .started()
}

/// Its one server has done a job, and is off.
fn with_one_finished(scenario: Scenario, toml: &str) -> World {
    let mut world = runners(scenario, toml);
    enqueue(&world, 1, 200);
    world.pass(8);
    assert_eq!(world.overview().servers[0].stage, Some("finished"));
    world
}

fn names_given_to(world: &World, hook: Hook) -> BTreeSet<String> {
    let hooks = world.0.hooks.lock();
    let runs = hooks.runs.iter().filter(|it| it.hook == hook);
    runs.map(|it| it.server.clone()).collect()
}

/// Once all jobs are done and the last paid hour is over.
#[track_caller]
fn assert_ends_clean(world: &mut World) {
    world.pass_until(80, |it| it.living().is_empty());
    world.pass(2);
    for server in world.created() {
        let names: BTreeSet<_> = server.rebuilds.iter().map(|it| &it.name).collect();
        assert!(
            server.used_disk_started.is_none() && server.job_cut_off.is_none(),
            "{server:?}"
        );
        assert!(
            names.len() == server.rebuilds.len() && server.rebuilds.iter().all(|it| it.was_off),
            "{server:?}"
        );
    }
    assert!(
        world
            .cloud()
            .record()
            .queued
            .iter()
            .all(|it| it.began.is_some())
    );
    assert!(
        names_given_to(world, Hook::BeforeCreate)
            .is_subset(&names_given_to(world, Hook::AfterDelete))
    );
}

#[test]
fn five_jobs_in_an_hour_get_five_disks_and_names_for_one_paid_hour() {
    for rebuild_leaves_off in [false, true] {
        let scenario = Scenario {
            rebuild_leaves_off,
            ..queue_scenario(true)
        };
        let mut world = runners(scenario, "cost_guard = { servers = 1, within = '1h' }");

        for _ in 0..5 {
            enqueue(&world, 1, 200);
            world.pass(8);
        }

        assert_ends_clean(&mut world);
        let [server] = &world.created()[..] else {
            panic!("{:?}", world.created())
        };
        assert_eq!(
            (
                server.billed_hours,
                server.rebuilds.len(),
                server.jobs.len()
            ),
            (1, 4, 5)
        );
        assert_eq!(names_given_to(&world, Hook::BeforeCreate).len(), 5);
    }
}

/// Returns how many moments there were.
fn reuse_with_a_crash(crash_at: usize) -> usize {
    let mut world = with_one_finished(queue_scenario(true), "");
    let moments = Arc::new(AtomicUsize::new(0));
    let seen = moments.clone();
    world.0.crash_switch.crash_on_call(move |request, _| {
        let path = request.uri().path();
        let is_of_the_server = path.starts_with("/v1/servers/") || path.starts_with("/v1/actions");
        is_of_the_server && seen.fetch_add(1, Ordering::Relaxed) == crash_at
    });

    enqueue(&world, 1, 200);
    world.pass(3);
    let passed = moments.load(Ordering::Relaxed);

    assert!(
        world.living().len() == 1 && world.overview().servers.len() == 1,
        "{crash_at}: {}",
        world.timeline()
    );
    assert_eq!(*world.overview().servers[0].name, *world.living()[0].name);
    assert_ends_clean(&mut world);
    passed
}

#[test]
fn a_crash_before_or_after_any_call_leaves_one_server_under_one_name() {
    let moments = reuse_with_a_crash(usize::MAX);
    assert!(moments >= 12, "{moments}");
    (0..moments).for_each(|moment| _ = reuse_with_a_crash(moment));
}

#[test]
fn a_lost_answer_makes_no_second_rebuild() {
    let mut world = with_one_finished(queue_scenario(true), "");
    world.fail(
        Calls::to("POST", REBUILD),
        10,
        Effect::Drop(tidemark_sim::cloud::Stage::After),
    );

    enqueue(&world, 1, 200);

    assert_ends_clean(&mut world);
    assert_eq!(
        (world.created().len(), world.created()[0].rebuilds.len()),
        (1, 1)
    );
}

#[test]
fn a_rebuild_that_fails_ends_in_a_delete_and_the_job_gets_another_server() {
    let mut world = with_one_finished(queue_scenario(true), "");
    world.fail(
        Calls::to("POST", REBUILD),
        60,
        Effect::error(422, "invalid_input"),
    );

    enqueue(&world, 1, 200);
    world.pass(10);

    assert!(world.created()[0].deleted.is_some() && world.created().len() == 2);
    assert!(world.timeline().contains("could not be rebuilt"));
    assert_ends_clean(&mut world);
}

#[test]
fn a_server_that_is_no_longer_ours_is_not_rebuilt() {
    let mut world = with_one_finished(queue_scenario(true), "");
    let name = world.created().remove(0).name;
    world.cloud().relabel(&name, Default::default()).unwrap();

    enqueue(&world, 1, 200);
    world.pass(10);

    let first = world.created().remove(0);
    assert!(first.rebuilds.is_empty() && first.name == name && first.deleted.is_none());
    assert!(world.cloud().record().queued[1].began.is_some());
}

#[test]
fn a_finished_runner_is_noticed_within_seconds_while_a_job_waits() {
    let mut world = runners(queue_scenario(true), "max = 1");

    enqueue(&world, 4, 200);
    world.pass(25);

    let server = world.created().remove(0);
    assert_eq!(server.rebuilds.len(), 3);
    for (job, rebuild) in server.jobs.iter().zip(&server.rebuilds) {
        assert!(
            (rebuild.at - job.until.unwrap()).num_seconds() <= 10,
            "{server:?}"
        );
    }
}

#[test]
fn the_drill_rebuilds_its_server_once() {
    let mut world = runners(queue_scenario(true), "");
    world.pass(2);

    world.order(Command::Drill { attach: false }).unwrap();
    world.pass_until(30, |it| it.count("drill_ended") == 1);

    let steps = world.overview().drill.unwrap().steps;
    assert!(
        steps.iter().all(|it| it.ok) && steps.iter().any(|it| it.name == DrillStep::Rebuild),
        "{steps:?}"
    );
    assert_eq!(
        (world.created()[0].rebuilds.len(), world.living().len()),
        (1, 0)
    );
}
