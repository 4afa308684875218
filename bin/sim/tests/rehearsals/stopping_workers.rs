//! A worker that was told to stop is never capacity again, and its last job is not cut off.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tidemark_engine::orders::Command;
use tidemark_events::Hook::{self, BeforeRemove, BeforeServe};
use tidemark_sim::cloud::{Calls, Effect, ServerRecord, Site, Stage};
use tidemark_sim::rehearsal::HookFault;

use crate::workers::{BY_PROBE, BY_QUERY, queue, record, stopped_workers, work, worker_site};
use crate::world::{World, scenario, site};

const DRAIN: &str = "drain = { port = 80, path = '/drain' }";

fn exiting() -> Site {
    Site {
        workers_exit: true,
        ..worker_site()
    }
}

fn lagging(seconds: u64) -> Site {
    Site {
        busy_lag: Duration::from_secs(seconds),
        ..worker_site()
    }
}

/// The queue has gone from `before` to `after` jobs, so scale-in is about to choose servers.
fn shrinking(site: Site, hooks: &[Hook], toml: &str, [before, after]: [u32; 2]) -> World {
    let toml = format!("scale_in_step = '100%'\n{toml}");
    let mut world = stopped_workers(site, &toml).with_hooks(hooks).started();
    queue(&world, before);
    world.pass_until(8, |it| it.overview().counted == before.div_ceil(10));
    queue(&world, after);
    world
}

fn told_to_stop(world: &World) -> Vec<ServerRecord> {
    let servers = world.created().into_iter();
    servers.filter(|it| !it.told_to_stop.is_empty()).collect()
}

fn open_for_work(world: &World) -> usize {
    let servers = world.living().into_iter();
    servers
        .filter(|it| it.was_open_for_work(world.now()))
        .count()
}

#[test]
fn drained_workers_that_exit_are_deleted_and_working_ones_are_bought() {
    for busy in [BY_PROBE, BY_QUERY] {
        let toml = format!("{busy}\n{DRAIN}\ndrain_window = '5m'");
        let mut world = shrinking(exiting(), &[], &toml, [25, 5]);
        world.pass_until(70, |it| told_to_stop(it).len() == 2);
        world.pass(8);

        queue(&world, 25);
        world.pass(12);

        assert_eq!(world.count("server_taken_back"), 0, "{busy}");
        assert!(told_to_stop(&world).iter().all(|it| it.deleted.is_some()));
        assert_eq!((world.overview().counted, open_for_work(&world)), (3, 3));
    }
}

#[test]
fn a_worker_that_has_exited_goes_within_its_paid_hour() {
    for (hooks, drain) in [
        (&[][..], DRAIN),
        (&[BeforeRemove], ""),
        (&[BeforeRemove], DRAIN),
    ] {
        for busy in [BY_PROBE, BY_QUERY] {
            let mut world = shrinking(exiting(), hooks, &format!("{busy}\n{drain}"), [5, 0]);

            world.pass(60);

            let server = world.created().remove(0);
            assert!(server.deleted.is_some(), "{hooks:?} {drain} {busy}");
            assert_eq!(
                (server.billed_hours, world.count("drain_window_ran_out")),
                (1, 0)
            );
        }
    }
}

#[test]
fn a_stopped_worker_is_taken_back_only_where_before_serve_starts_it_again() {
    let both = [BeforeServe, BeforeRemove];
    for (hooks, drain, is_taken_back) in [
        (&both[..], "", true),
        (&[BeforeRemove], "", false),
        (&both, DRAIN, false),
    ] {
        let mut world = shrinking(
            worker_site(),
            hooks,
            &format!("{BY_PROBE}\n{drain}"),
            [5, 0],
        );
        world.pass_until(60, |it| !told_to_stop(it).is_empty());

        world.set("min = 1");
        world.pass(8);

        let taken_back = world.count("server_taken_back");
        assert_eq!(taken_back, usize::from(is_taken_back), "{hooks:?} {drain}");
        assert_eq!((world.overview().counted, open_for_work(&world)), (1, 1));
    }
}

fn before_remove_began(world: &World) -> Option<DateTime<Utc>> {
    let script = world.0.hooks.lock();
    script.runs.first().map(|it| it.started)
}

/// Its one server has just begun a job, and `before_remove` begins in 5 seconds.
fn with_a_last_job(site: &Site, toml: &str, minutes: u64) -> (World, String) {
    let world = || shrinking(site.clone(), &[BeforeRemove], toml, [5, 0]);
    // A rehearsal repeats exactly, so one without the job tells when the hook begins.
    let began = {
        let mut without = world();
        without.pass_until(60, |it| before_remove_began(it).is_some());
        before_remove_began(&without).unwrap()
    };
    let mut world = world();
    let until_the_job = began - TimeDelta::seconds(5) - world.now();
    world.0.pass(until_the_job).unwrap();
    let name = world.created().remove(0).name;
    work(&world, &name, minutes);
    (world, name)
}

#[test]
fn a_job_that_a_late_answer_hides_at_before_remove_finishes() {
    for (lag, busy, workers_exit) in [
        (45, BY_QUERY, false),
        (45, BY_PROBE, false),
        (60, BY_QUERY, true),
        (60, BY_PROBE, true),
    ] {
        let site = Site {
            workers_exit,
            ..lagging(lag)
        };
        let (mut world, name) =
            with_a_last_job(&site, &format!("{busy}\ndrain_window = '20m'"), 10);

        world.pass(35);

        let server = record(&world, &name);
        assert!(server.job_cut_off.is_none(), "{:?}", server.job_cut_off);
        assert!(server.deleted.is_some() && world.count("server_taken_back") == 0);
    }
}

#[test]
fn a_job_that_outlasts_the_drain_window_is_waited_for_with_a_warning() {
    let toml = format!("{BY_PROBE}\ndrain_window = '5m'");
    let (mut world, name) = with_a_last_job(&lagging(15), &toml, 90);

    world.pass(80);

    assert!(record(&world, &name).shutdown.is_none());
    assert!(world.trouble("job_running").unwrap().contains(&name));
    assert_eq!(world.overview().size, 0);
    world.pass_until(15, |it| it.living().is_empty());
    assert!(record(&world, &name).job_cut_off.is_none());
}

#[test]
fn a_stopped_worker_that_answers_with_no_number_is_waited_for_until_its_window_ends() {
    let toml = format!("{BY_PROBE}\ndrain_window = '20m'");
    let mut world = shrinking(worker_site(), &[BeforeRemove], &toml, [5, 0]);
    world.pass_until(60, |it| before_remove_began(it).is_some());
    let name = world.created().remove(0).name;

    world.cloud().set_jobs_answer(&name, Some("busy")).unwrap();
    world.pass(18);

    assert!(record(&world, &name).shutdown.is_none());
    assert_eq!(world.overview().size, 0);
    world.pass_until(7, |it| it.living().is_empty());
    assert_eq!(world.count("drain_window_ran_out"), 1);
}

#[test]
fn a_worker_that_exits_straight_after_its_last_job_is_not_waited_for() {
    for (busy, most_minutes) in [(BY_PROBE, 14), (BY_QUERY, 19)] {
        let site = Site {
            workers_exit: true,
            ..lagging(45)
        };
        let (mut world, name) = with_a_last_job(&site, busy, 10);

        world.pass_until(most_minutes, |it| it.living().is_empty());

        assert!(record(&world, &name).job_cut_off.is_none(), "{busy}");
    }
}

#[test]
fn a_worker_that_takes_jobs_though_before_serve_fails_finishes_its_job() {
    let mut world = stopped_workers(worker_site(), BY_PROBE)
        .with_hooks(&[BeforeServe])
        .started();
    let fault = (
        BeforeServe,
        HookFault::Fails,
        world.now() + TimeDelta::hours(2),
    );
    world.0.hooks.lock().faults.push(fault);
    queue(&world, 5);
    world.pass(10);
    let name = world.created().remove(0).name;
    work(&world, &name, 25);

    world.pass_until(12, |it| it.count("removal_started") == 1);
    world.pass_until(25, |it| record(it, &name).deleted.is_some());

    assert!(record(&world, &name).job_cut_off.is_none());
}

#[test]
fn the_time_in_which_before_remove_fails_does_not_use_up_the_drain_window() {
    let toml = format!("{BY_PROBE}\ndrain_window = '20m'");
    let mut world = shrinking(worker_site(), &[BeforeRemove], &toml, [5, 5]);
    let fault = (
        BeforeRemove,
        HookFault::Fails,
        world.now() + TimeDelta::minutes(15),
    );
    world.0.hooks.lock().faults.push(fault);
    world.order(Command::Retire { keep: false }).unwrap();
    world.pass(14);
    let name = world.created().remove(0).name;
    work(&world, &name, 15);

    world.pass_until(20, |it| it.living().is_empty());

    assert!(record(&world, &name).job_cut_off.is_none());
}

#[test]
fn the_time_in_which_a_detach_fails_does_not_use_up_the_drain_window() {
    let toml = format!("min = 3\n{BY_PROBE}\ndrain_window = '20m'");
    let mut world = World::stopped(scenario(site(2, 0.2)), &toml)
        .with_hooks(&[BeforeRemove])
        .started();
    world.pass(8);
    let detach = Calls::to("POST", "/load_balancers/*/actions/remove_target");
    world.fail(detach, 30, Effect::Drop(Stage::Before));
    world.order(Command::Retire { keep: false }).unwrap();
    world.pass(29);
    assert_eq!(world.count("server_detached"), 0);
    let name = world.created().remove(0).name;
    work(&world, &name, 15);

    world.pass_until(25, |it| record(it, &name).deleted.is_some());

    assert!(record(&world, &name).job_cut_off.is_none());
}
