//! The `queue` policy, on a simulated queue that a `url` counts.

use std::time::Duration;

use chrono::TimeDelta;
use tidemark_actors::sources::{Described, Endpoint};
use tidemark_events::{Cap, Time};
use tidemark_query::audit::{self, Moment};
use tidemark_sim::cloud::{Jobs, QUEUE_PATH, QueryFault, Scenario, Site};
use tidemark_sim::rehearsal::Wire;
use tidemark_store::{commits, format};

use crate::workers::{BY_PROBE, worker_site};
use crate::world::{World, scenario};

/// Each worker takes jobs a minute after its create.
pub fn queue_scenario(takes_one_job: bool) -> Scenario {
    let jobs = Jobs {
        longest_minutes: 1,
        are_last: takes_one_job,
    };
    Scenario {
        boot_time: Duration::from_secs(45),
        ..scenario(Site {
            jobs: Some(jobs),
            ..worker_site()
        })
    }
}

pub fn stopped_on_a_queue(scenario: Scenario, toml: &str) -> World {
    let keys = format!(
        "members = 'role=web'\nmin = 0\nmetrics.jobs.url = 'in the file'\n\
         template = {{ server_type = 'cx23', location = 'fsn1' }}\n{toml}"
    );
    let mut world = World::stopped(scenario, &keys);
    let url = Wire::ENDPOINT.replace("/v1", QUEUE_PATH) + "web";
    let source = Described::Url {
        endpoint: Box::new(Endpoint {
            url,
            ..Endpoint::default()
        }),
        pointer: Some("/total".into()),
    };
    world
        .0
        .plan
        .sources
        .insert("web".into(), [("metrics.jobs".into(), source)].into());
    world
}

fn on_a_queue(toml: &str) -> World {
    let mut world =
        stopped_on_a_queue(queue_scenario(false), &format!("preset = 'queue'\n{toml}")).started();
    world.pass(2);
    world
}

pub fn enqueue(world: &World, jobs: usize, seconds: u64) {
    for _ in 0..jobs {
        let now = world.now();
        world
            .cloud()
            .enqueue("web", now, Duration::from_secs(seconds))
            .unwrap();
    }
}

pub fn pass_seconds(world: &mut World, seconds: i64) {
    world.0.pass(TimeDelta::seconds(seconds)).unwrap();
}

#[test]
fn a_job_gets_its_server_within_seconds_whenever_it_arrives() {
    let mut world = on_a_queue("");

    for round in 0..12 {
        let arrived = world.now();
        enqueue(&world, 1, 3600);
        pass_seconds(&mut world, 67);
        assert!(
            world.created()[round].created - arrived <= TimeDelta::seconds(6),
            "{round}"
        );
    }

    assert_eq!(world.created().len(), 12);
}

#[test]
fn it_keeps_a_server_for_so_many_jobs_and_the_spare_ones() {
    let mut world = on_a_queue("queue = { per_server = 10, spare = 2 }");
    assert_eq!(world.created().len(), 2);

    enqueue(&world, 31, 3600);
    pass_seconds(&mut world, 10);

    assert_eq!(world.created().len(), 6);
}

#[test]
fn a_burst_that_is_gone_within_the_delay_buys_nothing() {
    let mut world = on_a_queue("queue.delay = '30s'");

    // Each begins at another second of its minute.
    for _ in 0..12 {
        enqueue(&world, 5, 60);
        pass_seconds(&mut world, 24);
        world.cloud().drop_waiting_jobs("web").unwrap();
        pass_seconds(&mut world, 41);
    }
    assert_eq!(world.created().len(), 0);

    enqueue(&world, 5, 60);
    pass_seconds(&mut world, 41);
    assert_eq!(world.created().len(), 5);
}

#[test]
fn ten_thousand_jobs_stop_at_max_and_do_not_grow_the_log() {
    let mut world = on_a_queue("max = 7");

    enqueue(&world, 10_000, 600);
    world.pass(30);

    assert_eq!(
        (world.created().len(), world.count("queue_decided")),
        (7, 1)
    );
    assert_eq!(world.overview().hold_backs[0].numbers.cap, Cap::Max);
}

#[test]
fn the_cost_guard_allows_50_an_hour() {
    let mut world = on_a_queue("max = 80");

    enqueue(&world, 80, 7200);
    world.pass(30);

    assert_eq!(world.created().len(), 50);
}

#[test]
fn idle_servers_go_as_their_hour_ends_and_a_busy_one_stays() {
    let mut world = on_a_queue(&format!(
        "{BY_PROBE}\ndrain = {{ port = 80, path = '/drain' }}"
    ));
    enqueue(&world, 1, 70 * 60);
    enqueue(&world, 3, 60);

    world.pass(50);
    assert_eq!(world.living().len(), 4);
    world.pass(10);
    assert_eq!(world.living().len(), 1);
    world.pass(60);

    let servers = world.created();
    assert!(
        servers
            .iter()
            .all(|it| it.deleted.is_some() && it.job_cut_off.is_none())
    );
    assert_eq!(servers.iter().map(|it| it.billed_hours).sum::<u64>(), 5);
}

#[test]
fn a_source_that_fails_removes_nothing_and_is_named() {
    let mut world = on_a_queue("");
    enqueue(&world, 2, 60);
    world.pass(5);

    world.cloud().set_query_fault(Some(QueryFault::NotANumber));
    world.pass(130);

    assert_eq!(world.living().len(), 2);
    let (_, trouble) = world.worst_trouble();
    assert!(
        trouble.contains("finds a text") && trouble.contains("tidemark check"),
        "{trouble}"
    );
}

#[test]
fn four_steady_workers_cost_a_call_a_minute() {
    let mut world = on_a_queue(BY_PROBE);
    enqueue(&world, 4, 4 * 3600);
    world.pass(20);
    let before = world.cloud().record().counters.reads;

    world.pass(60);

    let calls = world.cloud().record().counters.reads - before;
    assert!((60..=120).contains(&calls), "{calls}");
}

#[test]
fn explain_shows_a_decision_between_minutes_and_what_it_rests_on() {
    let mut world = on_a_queue("");
    pass_seconds(&mut world, 31);
    enqueue(&world, 3, 600);
    let minute = Time::from(world.now());
    world.pass(4);

    let it = audit::explain(&*world.0.log(), &"web".into(), Moment::At(minute)).unwrap();

    assert!(
        it.between_minutes[0].ends_with("add 3 servers (size 0): jobs is at 3, so it needs 3"),
        "{it:#?}"
    );
    assert!(it.outcome.starts_with("add 3 servers"), "{}", it.outcome);
    assert!(
        it.aftermath
            .iter()
            .any(|it| it.text.contains("was created"))
    );
    assert!(world.timeline().contains("jobs is at 3, so it needs 3"));
}

/// In bytes, as the store writes them.
fn log_of_a_day(toml: &str) -> usize {
    let mut world =
        stopped_on_a_queue(queue_scenario(false), &format!("{BY_PROBE}\n{toml}")).started();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..600 {
        let at = world.now() + TimeDelta::seconds(random.i64(0..20 * 3600));
        world
            .cloud()
            .enqueue("web", at, Duration::from_secs(random.u64(60..600)))
            .unwrap();
    }
    world.pass(24 * 60);
    assert!(
        world
            .cloud()
            .record()
            .queued
            .iter()
            .all(|it| it.began.is_some())
    );
    let log = world.0.log();
    commits(&*log, 1)
        .map(|it| format::encode_commit(&it.unwrap()).unwrap().len())
        .sum()
}

#[test]
fn a_day_replays_and_takes_no_more_than_twice_the_log_of_target() {
    let under_queue = log_of_a_day("preset = 'queue'");
    let under_target = log_of_a_day(
        "preset = 'target'\ntarget = { metric = 'jobs', value = 1 }\nrate_cap = 'off'",
    );

    assert!(
        under_queue <= 2 * under_target,
        "{under_queue} and {under_target}"
    );
}
