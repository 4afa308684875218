//! A world with one group behind the user's own proxy, which gets good and bad releases.

use std::time::Duration;

use chrono::TimeDelta;
use fastrand::Rng;
use serde_json::json;
use tidemark_actors::Plan;
use tidemark_actors::hooks::Hooks;
use tidemark_events::{Hook, Keys, Span};
use tidemark_sim::cloud::{Cloud, Load, Scenario, Site};
use tidemark_sim::rehearsal::Rehearsal;

use crate::faults::FaultKind;
use crate::world::{self, PROJECTS, Place, pick};

pub(super) const STORM: TimeDelta = TimeDelta::hours(5);
const NAME: &str = "web";

/// Every such world has these, and no other world does.
pub(super) const ITS_OWN_FAULTS: [FaultKind; 3] = [
    FaultKind::Release,
    FaultKind::BadRoute,
    FaultKind::ProxyRestart,
];

/// The others need a load balancer, jobs or Prometheus.
pub(super) const FAULTS: [FaultKind; 28] = {
    use FaultKind::*;
    [
        ApiError,
        LostAnswer,
        SlowAnswer,
        GarbledAnswer,
        BadReadings,
        Rival,
        Quota,
        NewImage,
        SickServer,
        SharedOutage,
        PowerOff,
        Deletion,
        Protection,
        Copy,
        OwnServerJoins,
        NoStock,
        BrokenSnapshot,
        LockedDelete,
        DeletedStillListed,
        ReadyAnswers400,
        BadHook,
        Crash,
        CrashAtCall,
        CrashAtCommit,
        FailingDisk,
        ClockJump,
        ClockJumpWhileDown,
        Settings,
    ]
};

pub(super) fn is_for(seed: u64) -> bool {
    seed % 8 == 1
}

pub(super) fn build(random: &mut Rng) -> (Rehearsal, Vec<Place>) {
    let start = world::start(random);
    let mut minute = 0;
    let steps = std::iter::from_fn(|| {
        minute += random.i64(5..70);
        (minute < STORM.num_minutes()).then(|| {
            (
                start + TimeDelta::minutes(minute),
                random.f64().powi(2) * 4.0,
            )
        })
    });
    let load = Load::Steps {
        initial: 0.8,
        steps: steps.collect(),
    };
    let site = Site {
        own_servers: random.usize(0..=2),
        load_balancer: false,
        load,
        ..Site::named(NAME)
    };
    let mut hooks: Vec<Hook> = Hook::OF_A_LIFE
        .into_iter()
        .filter(|_| random.u8(..3) == 0)
        .collect();
    hooks.push(Hook::Route);
    hooks.extend((random.u8(..3) > 0).then_some(Hook::Deploy));
    let place = Place {
        has_drain_probe: random.u8(..4) == 0,
        ..Place::alone(site, hooks)
    };

    let scenario = Scenario {
        sites: vec![place.site.clone()],
        boot_time: Duration::from_secs(random.u64(20..200)),
        terse_lists: true,
        ..Scenario::default()
    };
    let mut cloud = Cloud::new(scenario, start);
    cloud.publish_snapshot(world::snapshot(false));
    let hooks = Hooks {
        commands: place
            .hooks
            .iter()
            .map(|it| (*it, vec![it.to_string()]))
            .collect(),
        timeout: Span::minutes(pick(random, &[1, 10])),
    };
    let plan = Plan {
        groups: [(NAME.into(), keys(random, &place))].into(),
        hooks: [(NAME.into(), hooks)].into(),
        ..Plan::default()
    };
    (world::of_one_project(random, cloud, plan), vec![place])
}

fn keys(random: &mut Rng, place: &Place) -> Keys {
    let drain = match place.has_drain_probe {
        true => json!({ "port": 80, "path": "/drain" }),
        false => json!("off"),
    };
    json!({
        "project": PROJECTS[0], "members": format!("role={NAME}"), "mode": "live",
        "min": random.u32(1..=4), "max": random.u32(4..=8),
        "preset": pick(random, &["balanced", "aggressive", "auto"]),
        "drain_window": pick(random, &["30s", "1m", "5m"]),
        "ready": { "port": 80, "path": "/ready" }, "drain": drain,
        "template": {
            "image_selector": "app=shop", "server_type": place.site.server_type, "location": place.site.location,
            "fallback": [{ "server_type": "cpx22" }],
        },
    })
    .into()
}
