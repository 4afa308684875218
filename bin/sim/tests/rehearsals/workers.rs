//! Groups that work a queue: zero, `busy` and `ephemeral`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::{Event, Minute, Span};
use tidemark_query::audit;
use tidemark_sim::cloud::{
    Calls, Effect, JOBS_PER_SERVER, Jobs, QueryFault, ServerRecord, Site, jobs_query,
};

use crate::world::{World, scenario, site};

const PROMETHEUS: &str = "http://127.0.0.1:1/prometheus";
pub const BY_PROBE: &str = "busy = { port = 80, path = '/jobs' }";
pub const BY_QUERY: &str =
    "busy = { prometheus = 'http://127.0.0.1:1/prometheus', query = 'running_jobs' }";

pub fn worker_site() -> Site {
    Site {
        load_balancer: false,
        ..site(0, 0.0)
    }
}

pub fn workers(jobs: Option<Jobs>, toml: &str) -> World {
    stopped_workers(
        Site {
            jobs,
            ..worker_site()
        },
        toml,
    )
    .started()
}

/// A server for each 10 waiting jobs.
pub fn stopped_workers(site: Site, toml: &str) -> World {
    let keys = format!(
        "members = 'role=web'\nmin = 0\npreset = 'target'\ntarget = {{ metric = 'queue', value = 10 }}\n\
         metrics.queue = {{ prometheus = '{PROMETHEUS}', query = '{}' }}\nrate_cap = 'off'\ncost_guard = 'off'\n\
         template = {{ server_type = 'cx23', location = 'fsn1' }}\n{toml}",
        jobs_query("web", false)
    );
    World::stopped(scenario(site), &keys)
}

pub fn queue(world: &World, jobs: u32) {
    world.set_load(f64::from(jobs) / JOBS_PER_SERVER);
}

fn with_three(toml: &str) -> (World, [String; 3]) {
    let mut world = workers(None, toml);
    queue(&world, 30);
    world.pass_until(8, |world| world.overview().counted == 3);
    let names = world
        .created()
        .into_iter()
        .map(|it| it.name)
        .collect::<Vec<_>>();
    (world, names.try_into().unwrap())
}

pub fn work(world: &World, server: &str, minutes: u64) {
    world
        .cloud()
        .give_job(server, Duration::from_secs(minutes * 60))
        .unwrap();
}

pub fn record(world: &World, name: &str) -> ServerRecord {
    world
        .created()
        .into_iter()
        .find(|it| it.name == name)
        .unwrap()
}

#[test]
fn an_empty_group_wakes_at_once_and_returns_to_none() {
    let mut world = workers(None, "");
    world.pass(10);
    let calls = world.cloud().record().counters.general_pool;
    world.pass(60);
    assert_eq!(world.cloud().record().counters.general_pool - calls, 60);
    let asleep = world.overview();
    assert!(
        asleep.troubles.is_empty() && asleep.scale_in_blocked.is_none(),
        "{asleep:?}"
    );
    assert!(asleep.wakes.unwrap().contains("queue is above 0"));

    for created in [4, 8] {
        queue(&world, 35);
        world.pass(2);
        assert_eq!(world.created().len(), created);
        world.pass(20);
        queue(&world, 1);
        world.pass(45);
        assert_eq!(world.overview().size, 1);
        queue(&world, 0);
        world.pass(9);
        assert_eq!(world.overview().size, 1);
        world.pass_until(6, |world| world.living().is_empty());
    }
    assert_eq!(world.count("metrics_went_stale"), 0);
}

#[test]
fn a_total_at_wake_above_wakes_nothing() {
    let mut world = workers(None, "wake_above = 5");
    queue(&world, 5);
    world.pass(10);
    assert!(world.created().is_empty());
    queue(&world, 6);
    world.pass(2);
    assert_eq!(world.created().len(), 1);
}

#[test]
fn presets_and_auto_go_to_zero_on_requests_and_are_not_stale_there() {
    for preset in ["balanced", "auto"] {
        let toml = format!(
            "min = 0\npreset = '{preset}'\ntemplate = {{ server_type = 'cx23', location = 'fsn1' }}"
        );
        let mut world = World::of(site(0, 0.0), &toml);
        for _ in 0..2 {
            world.pass(30);
            assert!(
                world.living().is_empty() && world.overview().troubles.is_empty(),
                "{preset}"
            );
            world.set_load(0.3);
            world.pass_until(2, |world| world.living().len() == 1);
            world.pass(150);
            assert_eq!(world.overview().counted, 1, "{preset}");
            world.set_load(0.0);
            world.pass_until(75, |world| world.living().is_empty());
        }
        assert_eq!(world.count("metrics_went_stale"), 0, "{preset}");
    }
}

#[test]
fn while_prometheus_fails_nothing_wakes_and_nothing_goes_and_both_say_why() {
    for (before, during, size) in [(0, 35, 0), (30, 0, 3)] {
        let mut world = workers(None, "");
        queue(&world, before);
        world.pass(8);
        world.cloud().set_query_fault(Some(QueryFault::Failed));
        queue(&world, during);
        world.pass(90);
        let (code, text) = world.worst_trouble();
        assert!(
            code == "stale" && text.contains("query timed out"),
            "{text}"
        );
        assert_eq!((world.created().len(), world.living().len()), (size, size));
    }
}

#[test]
fn only_the_idle_server_goes_and_only_as_its_paid_hour_ends() {
    for busy in [BY_PROBE, BY_QUERY] {
        let (mut world, [working, silent, idle]) = with_three(busy);
        work(&world, &working, 70);
        world
            .cloud()
            .set_jobs_answer(&silent, Some("no idea"))
            .unwrap();
        queue(&world, 0);
        world.pass(70);

        let gone = record(&world, &idle);
        let lived = (gone.shutdown.unwrap() - gone.created).num_minutes();
        assert!((54..=58).contains(&lived), "{lived}");
        assert_eq!((gone.billed_hours, world.living().len()), (1, 2));
        assert_eq!(world.warnings(), ["busy_unknown"]);

        let chosen: Minute = world.events("removal_started")[0].0.minute();
        let explained = audit::explain(
            &*world.0.log(),
            &"web".into(),
            audit::Moment::At(chosen.start()),
        );
        let guards = explained.unwrap().scale_in.guards.join("\n");
        for words in [
            format!("{idle} is idle"),
            format!("{working} has 1 job"),
            format!("{silent} counts as busy"),
        ] {
            assert!(guards.contains(&words), "{guards}");
        }

        world.cloud().set_jobs_answer(&silent, None).unwrap();
        world.pass_until(50, |world| world.living().is_empty());
        assert!(world.created().iter().all(|it| it.job_cut_off.is_none()));
    }
}

#[test]
fn a_server_that_takes_a_job_at_any_point_before_its_shutdown_finishes_it_and_does_not_count_again()
{
    for after in ["removal_started", "server_found_idle", "server_detached"] {
        let mut world = workers(None, BY_PROBE);
        queue(&world, 5);
        world.pass(5);
        queue(&world, 0);
        world.pass_until(60, |world| world.count(after) == 1);
        let name = world.created().remove(0).name;
        work(&world, &name, 70);
        world.pass(68);
        assert!(record(&world, &name).shutdown.is_none(), "{after}");
        assert_eq!(
            (world.count("server_taken_back"), world.overview().size),
            (0, 0),
            "{after}"
        );

        world.pass_until(75, |world| world.living().is_empty());
        assert!(record(&world, &name).job_cut_off.is_none(), "{after}");
    }
}

#[test]
fn a_server_that_must_go_is_waited_for_until_it_is_idle_or_its_window_runs_out() {
    let (mut world, [idle, short, long]) = with_three(BY_PROBE);
    work(&world, &short, 20);
    work(&world, &long, 200);
    let ordered = world.now();
    world.order(Command::Retire { keep: false }).unwrap();
    world.pass(65);

    let waited = |name: &String| (record(&world, name).shutdown.unwrap() - ordered).num_minutes();
    // The last question comes 90 seconds after a server stopped taking jobs.
    let minutes = [&idle, &short, &long].map(waited);
    assert!(matches!(minutes, [1..=2, 20..=21, 60..=62]), "{minutes:?}");
    assert!(record(&world, &short).job_cut_off.is_none());
    assert_eq!(world.count("drain_window_ran_out"), 1);
}

#[test]
fn runners_that_switch_themselves_off_are_replaced_while_the_queue_needs_them() {
    let jobs = Jobs {
        longest_minutes: 12,
        are_last: true,
    };
    let mut world = workers(Some(jobs), "ephemeral = true\nwarm_up = '0s'");
    world.set("rate_cap = { servers = 4, within = '12h' }");
    queue(&world, 40);
    world.pass(2);
    for _ in 0..180 {
        world.0.pass(TimeDelta::minutes(1)).unwrap();
        assert_eq!(world.overview().size, 4);
    }
    assert!(world.created().len() > 15);

    queue(&world, 0);
    world.pass_until(45, |world| world.living().is_empty());
    assert_eq!(
        (world.count("brake_engaged"), world.count("server_failed")),
        (0, 0)
    );
    let is_failure =
        |event: &Event| matches!(event, Event::RemovalStarted { cause, .. } if cause.is_failure());
    assert!(
        !world
            .events("removal_started")
            .iter()
            .any(|it| is_failure(&it.1))
    );
}

#[test]
fn finished_servers_that_a_freeze_keeps_count_toward_max() {
    let jobs = Jobs {
        longest_minutes: 3,
        are_last: true,
    };
    let mut world = workers(Some(jobs), "ephemeral = true\nmax = 3");
    queue(&world, 200);
    world.pass_until(8, |world| world.living().len() == 3);
    world
        .order(Command::Freeze {
            length: Span::hours(2),
        })
        .unwrap();
    world.pass(60);
    assert_eq!(world.living().len(), 3);
    assert_eq!(world.overview().size, 0);
}

#[test]
fn an_idle_server_goes_by_hetzners_hour_after_the_clock_is_corrected() {
    let (mut world, _) = with_three(BY_PROBE);
    world.fail(Calls::all(), 24 * 60, Effect::NoDate);
    world.0.skew_seconds.store(-86_400, Ordering::Relaxed);
    world.0.start().unwrap();
    queue(&world, 15);
    world.pass_until(30, |world| world.count("removal_started") == 1);
    world.0.skew_seconds.store(0, Ordering::Relaxed);
    world.pass_until(65, |world| world.living().len() == 2);
}
