//! A world with one group under `queue`. Its jobs wait in a real queue, which a `url` counts.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use serde_json::{Value, json};
use tidemark_actors::Plan;
use tidemark_actors::hooks::Hooks;
use tidemark_actors::sources::{Described, Endpoint};
use tidemark_events::{Hook, Keys, Span};
use tidemark_settings::IN_THE_FILE;
use tidemark_sim::cloud::{Cloud, Jobs, Load, QUEUE_PATH, RUNNING_JOBS_QUERY, Scenario, Site};
use tidemark_sim::rehearsal::{Rehearsal, Wire};

use crate::faults::FaultKind;
use crate::world::{self, PROJECTS, Place, pick};

/// A queue is read every 5 s, so each of its hours costs more to run.
pub(super) const STORM: TimeDelta = TimeDelta::hours(3);
const NAME: &str = "web";

/// The others need a load balancer, a server of the user's or Hetzner's metrics.
pub(super) const FAULTS: [FaultKind; 27] = {
    use FaultKind::*;
    [
        ApiError,
        LostAnswer,
        SlowAnswer,
        GarbledAnswer,
        BadQueries,
        Known,
        Rival,
        Quota,
        PowerOff,
        Deletion,
        Protection,
        Relabelling,
        NoStock,
        LockedDelete,
        DeletedStillListed,
        BadHook,
        BadBusyAnswer,
        RunnersExitEarly,
        Crash,
        CrashAtCall,
        CrashAtCommit,
        FailingDisk,
        ClockJump,
        ClockJumpWhileDown,
        Settings,
        Reload,
        Order,
    ]
};

pub(super) fn is_for(seed: u64) -> bool {
    seed % 8 == 5
}

pub(super) fn build(random: &mut Rng) -> (Rehearsal, Vec<Place>) {
    let start = world::start(random);
    let place = place(random);
    let scenario = Scenario {
        sites: vec![place.site.clone()],
        boot_time: Duration::from_secs(random.u64(30..120)),
        rebuild_leaves_off: random.u8(..4) == 0,
        terse_lists: true,
        ..Scenario::default()
    };
    let mut cloud = Cloud::new(scenario, start);
    cloud.publish_snapshot(world::snapshot(false));
    enqueue_jobs(random, &mut cloud, start);

    let hooks = Hooks {
        commands: place
            .hooks
            .iter()
            .map(|it| (*it, vec![it.to_string()]))
            .collect(),
        timeout: Span::minutes(1),
    };
    let source = Described::Url {
        endpoint: Box::new(Endpoint {
            url: Wire::ENDPOINT.replace("/v1", QUEUE_PATH) + NAME,
            ..Endpoint::default()
        }),
        pointer: Some("/total".into()),
    };
    let plan = Plan {
        groups: [(NAME.into(), keys(random, &place))].into(),
        hooks: [(NAME.into(), hooks)].into(),
        sources: [(NAME.into(), [("metrics.jobs".into(), source)].into())].into(),
        ..Plan::default()
    };
    (world::of_one_project(random, cloud, plan), vec![place])
}

fn place(random: &mut Rng) -> Place {
    // Something must stop a worker from taking a job after its last answer.
    let has_drain_probe = random.bool();
    let is_wanted =
        |hook: &Hook| random.bool() || (*hook == Hook::BeforeRemove && !has_drain_probe);
    let hooks = Hook::OF_A_LIFE.into_iter().filter(is_wanted).collect();
    let site = Site {
        own_servers: 0,
        load_balancer: false,
        load: Load::Constant(0.0),
        workers_exit: random.bool(),
        jobs: Some(Jobs {
            longest_minutes: 1,
            are_last: random.u8(..4) > 0,
        }),
        ..Site::named(NAME)
    };
    Place {
        has_drain_probe,
        is_worker: true,
        has_queue: true,
        ..Place::alone(site, hooks)
    }
}

/// Single jobs and bursts, mostly short.
fn enqueue_jobs(random: &mut Rng, cloud: &mut Cloud, start: DateTime<Utc>) {
    let longest_lull_seconds = pick(random, &[120, 600, 2400]);
    let mut at = start;
    while at < start + STORM {
        for _ in 0..pick(random, &[1, 1, 1, 1, 2, 6]) {
            let longest = pick(random, &[60, 180, 180, 180, 600, 4200]);
            _ = cloud.enqueue(NAME, at, Duration::from_secs(random.u64(10..longest)));
        }
        at += TimeDelta::seconds(random.i64(1..longest_lull_seconds));
    }
}

pub(super) fn policy(random: &mut Rng) -> Value {
    json!({ "queue": { "spare": pick(random, &[0, 0, 1, 2]), "delay": pick(random, &["0s", "0s", "20s", "2m"]) } })
}

fn keys(random: &mut Rng, place: &Place) -> Keys {
    let is_ephemeral = place.site.jobs.is_some_and(|it| it.are_last);
    let by_query = json!({ "prometheus": world::prometheus(place), "query": RUNNING_JOBS_QUERY, "label": "name" });
    let drain = match place.has_drain_probe {
        true => json!({ "port": 80, "path": "/drain" }),
        false => json!("off"),
    };
    json!({
        "project": PROJECTS[0],
        "members": format!("role={NAME}"),
        "mode": "live",
        "min": 0,
        "max": random.u32(4..=8),
        "preset": "queue",
        "queue": policy(random)["queue"],
        "metrics": { "jobs": { "url": IN_THE_FILE } },
        "busy": pick(random, &[json!({ "port": 80, "path": "/jobs" }), by_query]),
        "ephemeral": is_ephemeral,
        "reuse": is_ephemeral && random.u8(..5) > 0,
        "cost_guard": pick(random, &[json!("off"), json!({ "servers": 6, "within": "1h" })]),
        // Longer than any job, so that none may be cut off.
        "drain_window": "2h",
        "drain": drain,
        "template": {
            "image_selector": "app=shop",
            "server_type": place.site.server_type,
            "location": place.site.location,
            "networks": ["backend"],
        },
    })
    .into()
}

/// Once the faults and their back-offs are over: what shows that the group still works.
pub(super) fn enqueue_last_jobs(cloud: &mut Cloud, calm_began: DateTime<Utc>) {
    _ = cloud.drop_waiting_jobs(NAME);
    for minutes in [100, 104, 111] {
        let at = calm_began + TimeDelta::minutes(minutes) + TimeDelta::seconds(minutes % 50);
        _ = cloud.enqueue(NAME, at, Duration::from_secs(200));
    }
}
