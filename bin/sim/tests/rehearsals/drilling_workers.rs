//! A drill's worker may take a real job, however the drill ends.

use tidemark_engine::orders::Command;
use tidemark_events::DrillStep;
use tidemark_sim::cloud::{Calls, Effect, NamedFault};

use crate::workers::{BY_PROBE, work, workers};
use crate::world::World;

/// Its server has been created, and is booting.
fn drilling(toml: &str) -> (World, String) {
    let mut world = workers(
        None,
        &format!("{BY_PROBE}\nreadiness_deadline = '5m'\n{toml}"),
    );
    world.pass(2);
    world.order(Command::Drill { attach: false }).unwrap();
    world.pass_until(2, |it| !it.created().is_empty());
    let name = world.created().remove(0).name;
    (world, name)
}

#[track_caller]
fn assert_finishes_its_job(world: &mut World) {
    world.pass_until(45, |it| it.living().is_empty());
    let server = world.created().remove(0);
    assert!(server.job_cut_off.is_none() && server.deleted >= server.jobs[0].until);
    world.pass(1);
}

fn failed_step(world: &World) -> Option<DrillStep> {
    let drill = world.overview().drill?;
    drill.steps.iter().find(|it| !it.ok).map(|it| it.name)
}

#[test]
fn a_worker_that_came_up_during_an_interrupted_drill_finishes_its_job() {
    let (mut world, name) = drilling("");
    world.0.crash();
    world.pass(3);

    work(&world, &name, 20);
    world.0.start().unwrap();

    assert_finishes_its_job(&mut world);
    assert_eq!(world.count("drill_interrupted"), 1);
}

#[test]
fn a_worker_that_fails_its_probe_but_takes_a_job_finishes_it() {
    let (mut world, name) = drilling("ready = { port = 80, path = '/ready' }");
    world.suffer(NamedFault::ReadyAnswers400, 60);
    world.pass(3);

    work(&world, &name, 20);

    assert_finishes_its_job(&mut world);
    assert_eq!(failed_step(&world), Some(DrillStep::Ready));
}

#[test]
fn a_worker_that_came_up_after_its_boot_step_failed_finishes_its_job() {
    let (mut world, name) = drilling("");
    for path in ["/actions", "/actions/*", "/servers", "/servers/*"] {
        world.fail(Calls::to("GET", path), 8, Effect::error(403, "forbidden"));
    }
    world.pass(3);

    work(&world, &name, 20);

    assert_finishes_its_job(&mut world);
    assert_eq!(failed_step(&world), Some(DrillStep::Boot));
}

#[test]
fn a_worker_whose_only_sign_of_a_job_is_its_drain_probe_finishes_it() {
    let probes = "ready = { port = 80, path = '/ready' }\ndrain = { port = 80, path = '/drain' }";
    let (mut world, name) = drilling(&format!("{probes}\ndrain_window = '30m'"));
    world.suffer(NamedFault::ReadyAnswers400, 60);
    world
        .cloud()
        .set_jobs_answer(&name, Some("no number"))
        .unwrap();
    world.pass(3);

    work(&world, &name, 20);

    assert_finishes_its_job(&mut world);
}
