//! Everything that a storm can do.

use std::time::Duration;

use chrono::TimeDelta;
use fastrand::Rng;
use http::Method;
use serde_json::json;
use strum::{IntoStaticStr, VariantArray};
use tidemark_engine::orders::Command;
use tidemark_engine::settings::change::Request;
use tidemark_events::{Channel, Keys, Requester, Span};

use super::deeds::Deed;
use super::run::Storm;
use super::world::{self, Place, pick};
use crate::cloud::{Calls, Cloud, Effect, Fault, Health, MetricsFault, NamedFault, Pool, ServerRecord, Stage, When};
use crate::rehearsal::DiskFault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Mishap {
    ApiError,
    LostAnswer,
    SlowAnswer,
    GarbledAnswer,
    BadReadings,
    Known,
    Rival,
    Quota,
    NewImage,
    SickServer,
    SharedOutage,
    PowerOff,
    Deletion,
    Protection,
    Relabelling,
    Copy,
    OwnServerJoins,
    TargetRemoved,
    BalancerReplaced,
    Crash,
    CrashAtCall,
    CrashAtCommit,
    FailingDisk,
    ClockJump,
    Settings,
    Reload,
    Order,
}

/// Every error that Hetzner documents.
pub(super) const ERRORS: [(u16, &str); 33] = [
    (400, "json_error"),
    (401, "unauthorized"),
    (401, "token_readonly"),
    (403, "forbidden"),
    (403, "maintenance"),
    (403, "resource_limit_exceeded"),
    (404, "not_found"),
    (405, "method_not_allowed"),
    (409, "conflict"),
    (409, "uniqueness_error"),
    (410, "deprecated_api_endpoint"),
    (412, "resource_unavailable"),
    (422, "placement_error"),
    (422, "invalid_input"),
    (422, "unsupported_error"),
    (422, "service_error"),
    (422, "target_already_defined"),
    (422, "resolve_cloud_private_targets_error"),
    (422, "resolve_cloud_public_targets_error"),
    (422, "load_balancer_not_attached_to_network"),
    (422, "server_not_attached_to_network"),
    (422, "load_balancer_target_not_found"),
    (422, "invalid_server_type"),
    (423, "resource_locked"),
    (423, "locked"),
    (423, "protected"),
    (429, "rate_limit_exceeded"),
    (500, "server_error"),
    (500, "unknown_error"),
    (503, "unavailable"),
    (502, "bad_gateway"),
    (504, "timeout"),
    (418, "never_heard_of_it"),
];

pub(super) const KNOWN: [NamedFault; 14] = {
    use NamedFault::*;
    [
        GeneralPoolEmpty,
        TokenIn429,
        LostCreateAnswer,
        NoStock,
        StartFails,
        DeleteFails,
        EmptyMetrics,
        SlowNetworkAttach,
        SchemaDrift,
        ApiOutage,
        SlowCreateAnswer,
        PageTwoFails,
        PlacementGroupFull,
        PrimaryIpQuota,
    ]
};

const ROUTES: [(&str, &str); 13] = [
    ("POST", "/servers"),
    ("POST", "/servers"),
    ("GET", "/servers"),
    ("GET", "/servers/*"),
    ("PUT", "/servers/*"),
    ("DELETE", "/servers/*"),
    ("POST", "/servers/*/actions/shutdown"),
    ("GET", "/load_balancers"),
    ("GET", "/actions"),
    ("POST", "/load_balancers/*/actions/add_target"),
    ("POST", "/load_balancers/*/actions/remove_target"),
    ("GET", "/*/*/metrics"),
    ("GET", "/images"),
];

/// How a mishap that lasts is ended.
pub(super) type Mend = Box<dyn FnOnce(&mut Cloud)>;

fn mend(work: impl FnOnce(&mut Cloud) + 'static) -> Option<Mend> {
    Some(Box::new(work))
}

impl Storm {
    pub(super) fn strike(&mut self, mishap: Mishap) -> Option<()> {
        let place = pick(&mut self.random, &self.places);
        let length = TimeDelta::seconds(self.random.i64(10..=60) * pick(&mut self.random, &[1, 5, 20, 40]));
        let name = match mishap {
            Mishap::ApiError
            | Mishap::LostAnswer
            | Mishap::SlowAnswer
            | Mishap::GarbledAnswer
            | Mishap::BadReadings => {
                self.spoil_calls(mishap, &place, length);
                None
            }
            Mishap::Known => {
                let (fault, now) = (pick(&mut self.random, &KNOWN), self.rehearsal.now());
                self.cloud(&place).lock().start_fault(fault, now, Some(now + length));
                Some(fault.to_string())
            }
            Mishap::Crash | Mishap::CrashAtCall | Mishap::CrashAtCommit | Mishap::FailingDisk | Mishap::ClockJump => {
                self.hit_the_process(mishap, length);
                None
            }
            Mishap::Settings | Mishap::Reload | Mishap::Order => self.operate(mishap, &place).map(|()| None)?,
            _ => self.meddle(mishap, &place, length).map(|()| None)?,
        };
        [Some(<&str>::from(mishap).to_owned()), name]
            .into_iter()
            .flatten()
            .for_each(|it| self.coverage.note("mishap", it));
        Some(())
    }

    fn spoil_calls(&mut self, mishap: Mishap, place: &Place, length: TimeDelta) {
        let random = &mut self.random;
        let (method, path) = pick(random, &ROUTES);
        let mut calls = if random.u8(..5) == 0 { Calls::all() } else { Calls::to(method, path) };
        let mut stage = pick(random, &[Stage::Before, Stage::After]);
        let effect = match mishap {
            Mishap::ApiError => {
                let (status, code) = pick(random, &ERRORS);
                // These answers are proof of a fact, so a cloud that gave them falsely could not be survived.
                match code {
                    "not_found" => calls = Calls::to("POST", "/servers"),
                    "target_already_defined" | "load_balancer_target_not_found" => stage = Stage::After,
                    _ => {}
                }

                Effect::Error { status, code: code.into(), stage }
            }
            Mishap::LostAnswer => pick(random, &[Effect::Drop(stage), Effect::Bare { status: 502, stage }]),
            Mishap::SlowAnswer => Effect::Delay(Duration::from_secs(random.u64(2..50))),
            Mishap::GarbledAnswer => Effect::Garble,
            _ => {
                use MetricsFault::*;
                calls = pick(random, &[Calls::all(), Calls::to("GET", "/servers/*/metrics")]);
                let fault = pick(random, &[NotANumber, EmptyValues, NoSeries, MissingEveryNthMinute(3), Step(120)]);
                Effect::Metrics { fault, server: random.bool().then(|| format!("{}-1", place.site.name)) }
            }
        };
        let now = self.rehearsal.now();
        let when =
            When { every_nth: pick(random, &[None, None, Some(2), Some(5)]), ..When::between(now, now + length) };
        self.cloud(place).lock().inject(Fault { calls, when, effect });
    }

    fn hit_the_process(&mut self, mishap: Mishap, length: TimeDelta) {
        let (fuse, mut left) = (&self.rehearsal.fuse, self.random.u32(..6));
        let mut is_time = move || {
            left = left.wrapping_sub(1);
            left == u32::MAX
        };
        match mishap {
            Mishap::Crash => self.stop_for(length),
            Mishap::CrashAtCall => {
                let (at, writes) = (pick(&mut self.random, &[Stage::Before, Stage::After]), self.random.u8(..4) > 0);
                fuse.blow_on_call(move |request, stage| {
                    stage == at && (!writes || request.method() != Method::GET) && is_time()
                });
            }
            Mishap::ClockJump => {
                let skew = if self.random.bool() { 0 } else { self.random.i64(-600..=600) };
                self.set_skew(skew);
            }
            _ => {
                let crashes = [DiskFault::CrashBefore, DiskFault::CrashAfter];
                let fault =
                    if mishap == Mishap::FailingDisk { DiskFault::Error } else { pick(&mut self.random, &crashes) };
                fuse.fail_on_commit(move |commit| {
                    (commit.events.iter().any(|it| it.server().is_some()) && is_time()).then_some(fault)
                });
            }
        }
    }

    /// A server of the place, more often a new one.
    fn victim(&mut self, place: &Place) -> Option<ServerRecord> {
        let cloud = self.cloud(place);
        let cloud = cloud.lock();
        let all: Vec<_> =
            cloud.living_servers().into_iter().filter(|it| it.name.starts_with(&place.site.name)).collect();
        let index = self.random.usize(..all.len().max(1)).max(self.random.usize(..all.len().max(1)));
        all.get(index).copied().cloned()
    }

    fn meddle(&mut self, mishap: Mishap, place: &Place, length: TimeDelta) -> Option<()> {
        let ServerRecord { id, name, labels, own, .. } = self.victim(place)?;
        let (shared, site, now) = (self.cloud(place), place.site.name.clone(), self.rehearsal.now());
        let (cloud, random) = (&mut *shared.lock(), &mut self.random);
        // Some things are never put right, and must then end in a warning.
        let (is_mended, fresh) = (random.u8(..6) > 0, format!("{site}-extra-{}", now.timestamp()));
        let until = now + if is_mended { length } else { TimeDelta::days(1) };
        let mending = match mishap {
            Mishap::Rival => {
                let pool = pick(random, &[Pool::General, Pool::General, Pool::Actions]);
                cloud.hold_pool(pool, Some(pick(random, &[0, 5, 40, 150, 200])));
                mend(move |cloud| cloud.hold_pool(pool, None))
            }
            Mishap::Quota => {
                cloud.set_server_quota(Some(0));
                mend(|cloud| cloud.set_server_quota(None))
            }
            Mishap::NewImage => {
                cloud.publish_snapshot(world::snapshot(random.u8(..3) == 0));
                cloud.set_boot_time(Duration::from_secs(pick(random, &[60, 60, 600, 1200])));
                mend(|cloud| {
                    cloud.publish_snapshot(world::snapshot(false));
                    cloud.set_boot_time(Duration::from_secs(60));
                })
            }
            Mishap::SickServer => {
                cloud.set_health(&name, pick(random, &[Health::Unhealthy, Health::Unhealthy, Health::Unknown])).ok()?;
                mend(move |cloud| _ = cloud.set_health(&name, Health::Healthy))
            }
            Mishap::SharedOutage if !self.deeds.is_in_outage(&site, now) => {
                cloud.set_site_healthy(&site, false).ok()?;
                self.deeds.note(now, Deed::Outage { site: site.clone(), until: now + length });
                mend(move |cloud| _ = cloud.set_site_healthy(&site, true))
            }
            Mishap::PowerOff if !own => cloud.power_off(&name).ok().map(|()| None)?,
            Mishap::Deletion => cloud.delete_server(&name).ok().map(|()| None)?,
            Mishap::Protection => {
                cloud.protect(&name, true).ok()?;
                mend(move |cloud| _ = cloud.protect(&name, !is_mended))
            }
            Mishap::Relabelling if !own && !labels.is_empty() => {
                cloud.relabel(&name, Default::default()).ok()?;
                self.deeds.note(now, Deed::Relabelled { project: place.project, server: id, until });
                mend(move |cloud| _ = is_mended.then(|| cloud.relabel(&name, labels)))
            }
            Mishap::Copy if !own => {
                cloud.copy_server(&name, &fresh).ok()?;
                mend(move |cloud| _ = is_mended.then(|| cloud.delete_server(&fresh)))
            }
            Mishap::OwnServerJoins if cloud.targets(&site).len() < place.site.max_targets => {
                cloud.add_own_server(&site, &fresh).ok()?;
                mend(move |cloud| _ = cloud.delete_server(&fresh))
            }
            Mishap::TargetRemoved if !own => cloud.remove_target(&site, &name).ok().map(|()| None)?,
            Mishap::BalancerReplaced if place.site.load_balancer => {
                cloud.replace_load_balancer(&site).ok().map(|_| None)?
            }
            _ => return None,
        };
        self.mends.extend(mending.map(|mend| (now + length, place.project, mend)));
        Some(())
    }

    fn operate(&mut self, mishap: Mishap, place: &Place) -> Option<()> {
        let (group, by) = (place.site.name.as_str().into(), Requester { who: "storm".into(), via: Channel::Api });
        let server = self.victim(place)?.name;
        let random = &mut self.random;
        match mishap {
            Mishap::Order => {
                let command = command(random, place, server);
                self.rehearsal.at_desk(async |desk| desk.order(&group, command, by).await)?.ok().map(drop)
            }
            Mishap::Reload => {
                self.rehearsal
                    .plan
                    .groups
                    .get_mut(&group)?
                    .0
                    .insert("max".into(), json!(place.ballast + random.u32(4..=8)));
                self.rehearsal.reload()?.ok()
            }
            _ => {
                let request = Request::Patch(patch(random, place)?);
                self.rehearsal.at_desk(async |desk| desk.change(&group, request, by, None).await)?.ok()
            }
        }
    }
}

fn patch(random: &mut Rng, place: &Place) -> Option<Keys> {
    let patches = [
        json!({ "mode": pick(random, &["live", "live", "paused", "observe"]) }),
        json!({ "mode": "live" }),
        json!({ "min": place.ballast + random.u32(1..=4) }),
        json!({ "max": place.ballast + random.u32(4..=8) }),
        json!({ "template": { "image_selector": pick(random, &["app=shop", "app=shop", "app=none"]) } }),
        world::policy(random),
    ];
    pick(random, &patches).as_object().cloned().map(Keys)
}

fn command(random: &mut Rng, place: &Place, server: String) -> Command {
    let length = Span::minutes(random.u32(1..40));
    match random.u8(..14) {
        0..=2 => Command::Scale { size: place.ballast + random.u32(1..=8), hold: length },
        3 => Command::EndHold,
        4 | 5 => Command::Maintenance { server, on: random.bool() },
        6 | 7 => Command::Freeze { length },
        8 => Command::EndFreeze,
        9 | 10 => Command::Replace { server: random.bool().then_some(server) },
        11 | 12 => Command::Adopt,
        _ => Command::Retire { keep: random.bool() },
    }
}
