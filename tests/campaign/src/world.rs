//! What a seed picks before anything runs: projects, sites, loads and settings.

use std::ops::Range;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use serde_json::{Value, json};
use tidemark_actors::hooks::Hooks;
use tidemark_actors::{Plan, ProjectPlan, Webhook};
use tidemark_events::{Hook, Keys, Span, Time};
use tidemark_settings::change::patched;
use tidemark_sim::cloud::{
    Calls, Cloud, Effect, Fault, Jobs, Load, PROMETHEUS_PATH, Protocol, RUNNING_JOBS_QUERY,
    Scenario, Site, Snapshot, Targeting, When, jobs_query,
};
use tidemark_sim::rehearsal::{Rehearsal, SharedCloud, Wire};
use tidemark_store::MemoryStore;

pub(super) const STORM: TimeDelta = TimeDelta::hours(8);
/// Once the faults stop, every group must have settled within this time.
pub(super) const CALM: TimeDelta = TimeDelta::hours(4);
pub(super) const PROJECTS: [&str; 2] = ["shop", "blog"];
const ENDPOINTS: [&str; 2] = [Wire::ENDPOINT, Wire::NEIGHBOUR];
pub(super) const SPREAD: [&str; 2] = ["fsn1", "hel1"];

/// A group, and the site of the same name that it sizes.
#[derive(Clone)]
pub(super) struct Place {
    pub project: usize,
    pub site: Site,
    /// `min` and `max` are this much higher, for the rare group that stretches the polling.
    pub ballast: u32,
    /// Whether its PromQL query gives a mean for each server, or else a total.
    pub has_query_per_server: bool,
    /// It has `min = 1` and one own server, whose health check fails under overload.
    pub is_lone: bool,
    /// New servers get the label by which the load balancer selects its targets.
    pub joins_by_label: bool,
    pub is_spread: bool,
    pub hooks: Vec<Hook>,
    pub has_drain_probe: bool,
    /// It works a queue, and may have no server. Its servers have jobs, as do those of some others.
    pub is_worker: bool,
    /// It is under `queue`, and has a world of its own.
    pub has_queue: bool,
    /// When a schedule lowers its ceiling, and to what.
    pub off_hours: Option<(Range<DateTime<Utc>>, u32)>,
}

impl Place {
    /// The only group of its world.
    pub fn alone(site: Site, hooks: Vec<Hook>) -> Self {
        Self {
            project: 0,
            site,
            ballast: 0,
            has_query_per_server: false,
            is_lone: false,
            joins_by_label: false,
            is_spread: false,
            hooks,
            has_drain_probe: false,
            is_worker: false,
            has_queue: false,
            off_hours: None,
        }
    }

    pub fn has_proxy(&self) -> bool {
        self.hooks.contains(&Hook::Route)
    }

    pub fn has_busy(&self) -> bool {
        self.site.jobs.is_some()
    }
}

pub(super) fn pick<T: Clone>(random: &mut Rng, among: &[T]) -> T {
    among[random.usize(..among.len())].clone()
}

pub(super) fn build(random: &mut Rng, seed: u64) -> (Rehearsal, Vec<Place>) {
    let has_standby = seed % 4 == 3;
    // Reading whole lists is a sixth of the work, so only some worlds have them.
    let terse_lists = !seed.is_multiple_of(25);
    let start = start(random);
    let names = &["web", "api", "jobs"][..pick(random, &[1, 1, 2, 3])];
    let places: Vec<Place> = names
        .iter()
        .map(|name| place(random, name, start))
        .collect();
    let mut plan = Plan::default();
    for place in &places {
        let project = ProjectPlan {
            endpoint: ENDPOINTS[place.project].into(),
            reserve: pick(random, &[60, 180, 600]),
            max_servers: pick(random, &[None, None, Some(6), Some(12)]),
            ..Wire::project()
        };
        plan.projects
            .insert(PROJECTS[place.project].into(), project);
        let hooks = Hooks {
            commands: place
                .hooks
                .iter()
                .map(|it| (*it, vec![it.to_string()]))
                .collect(),
            timeout: Span::minutes(pick(random, &[1, 10])),
        };
        plan.hooks.insert(place.site.name.as_str().into(), hooks);
        plan.groups
            .insert(place.site.name.as_str().into(), keys(random, place, start));
    }
    let url = Wire::ENDPOINT.replace("/v1", "/refuses-all").into();
    plan.webhooks
        .extend((random.u8(..20) == 0).then_some(Webhook {
            url,
            types: Some(vec!["server_deleted"]),
            secret: None,
            format: Default::default(),
        }));

    let mut clouds = [0, 1].map(|project| cloud(random, &places, project, start, terse_lists));
    // Behind a proxy that drops `Date`, the host's clock is all that the daemon has.
    if random.u8(..8) == 0 {
        for cloud in &mut clouds {
            cloud.inject(Fault {
                calls: Calls::all(),
                when: When::always(),
                effect: Effect::NoDate,
            });
        }
    }
    let [first, second] = clouds;
    let mut rehearsal = match has_standby {
        true => Rehearsal::with_standby(first, plan),
        false => Rehearsal::new(first, plan, MemoryStore::default()),
    };
    rehearsal.neighbour = Some(SharedCloud::new(second));
    (rehearsal, places)
}

/// A quarter of them have a standby.
pub(super) fn of_one_project(random: &mut Rng, cloud: Cloud, mut plan: Plan) -> Rehearsal {
    let project = ProjectPlan {
        reserve: pick(random, &[60, 180, 600]),
        ..Wire::project()
    };
    plan.projects.insert(PROJECTS[0].into(), project);
    let unused = Scenario {
        sites: Vec::new(),
        first_address: Wire::NEIGHBOURS_FIRST_ADDRESS,
        ..Scenario::default()
    };
    let neighbour = SharedCloud::new(Cloud::new(unused, cloud.now()));
    let mut rehearsal = match random.u8(..4) {
        0 => Rehearsal::with_standby(cloud, plan),
        _ => Rehearsal::new(cloud, plan, MemoryStore::default()),
    };
    rehearsal.neighbour = Some(neighbour);
    rehearsal
}

/// Some worlds cross the end of a month.
pub(super) fn start(random: &mut Rng) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::days(20_877) + TimeDelta::seconds(random.i64(0..86_400))
}

pub(super) fn prometheus(place: &Place) -> String {
    ENDPOINTS[place.project].replace("/v1", PROMETHEUS_PATH)
}

fn cloud(
    random: &mut Rng,
    places: &[Place],
    project: usize,
    start: DateTime<Utc>,
    terse_lists: bool,
) -> Cloud {
    let scenario = Scenario {
        sites: places
            .iter()
            .filter(|place| place.project == project)
            .map(|place| place.site.clone())
            .collect(),
        boot_time: Duration::from_secs(random.u64(20..200)),
        selector_lag: Duration::from_secs(pick(random, &[0, 20, 100])),
        first_address: [0, Wire::NEIGHBOURS_FIRST_ADDRESS][project],
        terse_lists,
        ..Scenario::default()
    };
    let mut cloud = Cloud::new(scenario, start);
    cloud.publish_snapshot(snapshot(false));
    cloud
}

pub(super) fn snapshot(broken: bool) -> Snapshot {
    Snapshot {
        labels: [("app".into(), "shop".into())].into(),
        broken,
        ..Snapshot::default()
    }
}

fn place(random: &mut Rng, name: &str, start: DateTime<Utc>) -> Place {
    let ballast = if random.u8(..100) == 0 { 22 } else { 0 };
    let is_worker = ballast == 0 && random.u8(..4) == 0;
    let is_lone = ballast == 0 && !is_worker && random.u8(..8) == 0;
    let has_jobs = is_worker || (ballast == 0 && !is_lone && random.u8(..5) == 0);
    let mut minute = 0;
    let steps = std::iter::from_fn(|| {
        minute += random.i64(2..90);
        let is_night = is_worker && random.u8(..3) == 0;
        let demand = if is_night {
            0.0
        } else {
            random.f64().powi(2) * (6.0 + f64::from(ballast))
        };
        (minute < STORM.num_minutes()).then(|| (start + TimeDelta::minutes(minute), demand))
    });
    let load = Load::Steps {
        initial: 0.8,
        steps: steps.collect(),
    };
    let mut site = Site {
        own_servers: if is_worker {
            usize::from(random.u8(..4) == 0)
        } else if is_lone {
            1
        } else {
            random.usize(1..=3) + ballast as usize
        },
        load_balancer: (random.u8(..6) > 0) != is_worker,
        workers_exit: has_jobs && random.bool(),
        jobs: has_jobs.then(|| Jobs {
            longest_minutes: pick(random, &[10, 100]),
            are_last: is_worker && random.u8(..4) == 0,
        }),
        max_targets: pick(random, &[5, 25, 25, 25]) + ballast as usize,
        protocol: pick(random, &[Protocol::Http, Protocol::Http, Protocol::Tcp]),
        targeting: pick(
            random,
            &[Targeting::Direct, Targeting::LabelSelector, Targeting::Both],
        ),
        private_targets: random.bool(),
        firewall_by_label: random.bool(),
        overload_fails_health: is_lone || (!is_worker && random.u8(..5) == 0),
        load,
        ..Site::named(name)
    };
    let has_selector = site.load_balancer && site.targeting != Targeting::Direct;
    let night = Time::from(start).minute().start().utc() + TimeDelta::minutes(random.i64(30..300));
    let off_hours = (ballast == 0 && random.u8(..6) == 0).then(|| {
        (
            night..night + TimeDelta::minutes(random.i64(20..150)),
            pick(random, &[0, 0, 2]),
        )
    });
    let hooks_in_four = pick(random, &[0, 0, 2, 4]);
    let hooks: Vec<Hook> = Hook::OF_A_LIFE
        .into_iter()
        .filter(|_| random.u8(..4) < hooks_in_four)
        .collect();
    let has_drain_probe = random.u8(..3) == 0;
    // A late answer is safe only where something keeps new jobs off a server that is to go.
    if has_jobs && (has_drain_probe || hooks.contains(&Hook::BeforeRemove) || site.load_balancer) {
        site.busy_lag = Duration::from_secs(pick(random, &[0, 15, 45, 60]));
    }
    if site.own_servers > 1 && random.u8(..3) == 0 {
        site.large_servers = random.usize(1..site.own_servers);
    }
    Place {
        has_drain_probe,
        project: usize::from(name != "web" && random.bool()),
        joins_by_label: has_selector && random.u8(..3) > 0,
        is_spread: random.u8(..3) == 0,
        hooks,
        site,
        ballast,
        has_query_per_server: !is_worker && random.bool(),
        is_worker,
        has_queue: false,
        off_hours,
        is_lone,
    }
}

pub(super) fn policy(random: &mut Rng, place: &Place) -> Value {
    if place.has_queue {
        return crate::queue_world::policy(random);
    }
    let [out, r#in] = [("above", 70, "2m"), ("below", 30, "6m")].map(
        |(side, percent, window)| json!([{ "metric": "cpu", side: percent, "window": window }]),
    );
    let metrics = json!({ "queue": {
        "prometheus": prometheus(place),
        "query": jobs_query(&place.site.name, place.has_query_per_server),
        "per_server": place.has_query_per_server,
    } });
    let mixed_out = json!([out[0], { "metric": "queue", "above": 26, "window": "3m" }]);
    let mixed_in = json!([r#in[0], { "metric": "queue", "below": 14, "window": "8m" }]);
    let policies = [
        json!({ "preset": "target", "target": { "metric": "queue", "value": 24 }, "metrics": metrics }),
        json!({ "preset": "custom", "scale_out": mixed_out, "scale_in": mixed_in, "metrics": metrics }),
        json!({ "preset": "balanced" }),
        json!({ "preset": "conservative" }),
        json!({ "preset": "auto" }),
        json!({ "preset": "auto", "auto": { "limit": 70 } }),
        json!({ "preset": "aggressive" }),
        json!({ "preset": "custom", "scale_out": out, "scale_in": r#in }),
        json!({ "preset": "target", "target": { "metric": "cpu", "value": 60 } }),
        json!({ "preset": "usage", "usage": { "metric": "cpu", "behavior": "responsive" } }),
        json!({ "preset": "usage", "usage": { "metric": "cpu+memory" }, "metrics": { "memory": { "port": 9100 } } }),
    ];
    // Only the first two read a total.
    pick(
        random,
        if place.is_worker {
            &policies[..2]
        } else {
            &policies
        },
    )
}

fn keys(random: &mut Rng, place: &Place, start: DateTime<Utc>) -> Keys {
    let (site, ballast) = (&place.site, place.ballast);
    let probe = |is_set, path| {
        if is_set {
            json!({ "port": 80, "path": path })
        } else {
            json!("off")
        }
    };
    let cap = |servers, within| json!({ "servers": servers, "within": within });
    let peak = start + TimeDelta::minutes(random.i64(0..400));
    let schedules = [
        json!([]),
        json!([]),
        json!([{ "at": peak, "duration": "40m", "servers": 4 }]),
        json!([{ "cron": peak.format("%M %H * * *").to_string(), "duration": "30m", "servers": 4 }]),
    ];
    // No snapshot is for cax11's architecture, and ash is in another network zone.
    let fallbacks = [
        json!([]),
        json!([{ "server_type": "cpx22" }, { "location": "nbg1" }]),
        json!([{ "server_type": "cax11" }, { "server_type": "cx33" }]),
        json!([{ "location": "ash" }, { "location": "nbg1" }, { "server_type": "cx33" }]),
    ];
    let (key, members) = match site.load_balancer {
        true => ("load_balancer", format!("{}-lb", site.name)),
        false => ("members", format!("role={}", site.name)),
    };
    let doubling = json!({ "servers": "100%", "within": "4m" });
    let mut keys = json!({
        "project": PROJECTS[place.project],
        key: members,
        "mode": if random.u8(..10) == 0 { "observe" } else { "live" },
        "min": if place.is_lone { 1 } else { ballast + random.u32(1..=4) },
        "max": ballast + random.u32(4..=8),
        "rate_cap": pick(random, &[json!("off"), cap(1, "5m"), cap(3, "10m"), doubling]),
        "scale_in_step": pick(random, &[json!(1), json!(1), json!(2), json!("50%")]),
        "cost_guard": pick(random, &[json!("off"), cap(4, "1h"), cap(20, "1h")]),
        "monthly_ceiling": pick(random, &[json!("off"), json!("off"), json!("off"), json!("0.1")]),
        "drain_window": pick(random, &["30s", "1m", "5m"]),
        "ready": probe(random.u8(..3) == 0, "/ready"),
        "drain": probe(place.has_drain_probe, "/drain"),
        "schedules": pick(random, &schedules),
        "template": {
            "image_selector": "app=shop",
            "fallback": pick(random, &fallbacks),
            "placement_group": pick(random, &[json!([]), json!([]), json!(["web", "web-2"])]),
        },
    });
    if let Some(jobs) = site.jobs {
        let prometheus = prometheus(place);
        let by_query = |label| json!({ "prometheus": prometheus, "query": RUNNING_JOBS_QUERY, "label": label });
        keys["busy"] = pick(
            random,
            &[
                json!({ "port": 80, "path": "/jobs" }),
                by_query("instance"),
                by_query("name"),
            ],
        );
        keys["ephemeral"] = json!(jobs.are_last);
        keys["drain_window"] = json!(pick(random, &["5m", "30m"]));
    }
    if place.is_worker {
        keys["min"] = json!(0);
        let template = json!({ "server_type": site.server_type, "networks": ["backend"], "firewalls": ["web"] });
        keys = json!(patched(
            &keys.into(),
            &json!({ "template": template }).into()
        ));
        if !place.is_spread {
            keys["template"]["location"] = json!(site.location);
        }
    }
    if let (Some((night, max)), Some(schedules)) =
        (&place.off_hours, keys["schedules"].as_array_mut())
    {
        let duration = format!("{}m", (night.end - night.start).num_minutes());
        schedules
            .push(json!({ "at": night.start, "duration": duration, "max": max, "lead": "0s" }));
    }
    if place.joins_by_label {
        keys["template"]["labels"] = json!({ "role": site.name, "team": "shop" });
    }
    if place.is_spread {
        keys["template"]["locations"] = json!(SPREAD);
    }
    patched(&keys.into(), &policy(random, place).into())
}
