//! Faults of Hetzner's API.

use std::time::Duration;

use chrono::TimeDelta;

use super::FaultKind;
use crate::storm::Storm;
use crate::world::{Place, pick};
use tidemark_sim::cloud::{Calls, Effect, Fault, MetricsFault, NamedFault, Stage, When};

/// Every error that Hetzner documents.
pub const ERRORS: [(u16, &str); 33] = [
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

pub const KNOWN: [NamedFault; 15] = {
    use NamedFault::*;
    [
        GeneralPoolEmpty,
        TokenIn429,
        LostCreateAnswer,
        LookUpsFail,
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

const ROUTES: [(&str, &str); 15] = [
    ("GET", "/firewalls"),
    ("POST", "/firewalls/*/actions/apply_to_resources"),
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

const ROUTES_OF_A_QUEUE: [(&str, &str); 9] = [
    ("POST", "/servers"),
    ("GET", "/servers"),
    ("GET", "/servers/*"),
    ("PUT", "/servers/*"),
    ("DELETE", "/servers/*"),
    ("POST", "/servers/*/actions/rebuild"),
    ("POST", "/servers/*/actions/rebuild"),
    ("POST", "/servers/*/actions/poweron"),
    ("GET", "/actions"),
];

impl Storm {
    pub(super) fn start_known_fault(&mut self, place: &Place, length: TimeDelta) -> NamedFault {
        let (fault, now) = (pick(&mut self.random, &KNOWN), self.rehearsal.now());
        self.cloud(place)
            .lock()
            .start_fault(fault, now, Some(now + length));
        fault
    }

    pub(super) fn spoil_calls(&mut self, kind: FaultKind, place: &Place, length: TimeDelta) {
        let random = &mut self.random;
        let (method, path) = match place.has_queue {
            true => pick(random, &ROUTES_OF_A_QUEUE),
            false => pick(random, &ROUTES),
        };
        let mut calls = if random.u8(..5) == 0 {
            Calls::all()
        } else {
            Calls::to(method, path)
        };
        let mut stage = pick(random, &[Stage::Before, Stage::After]);
        let effect = match kind {
            FaultKind::ApiError => {
                let (status, code) = pick(random, &ERRORS);
                // These answers are proof of a fact, so a cloud that gave them falsely could not be survived.
                match code {
                    "not_found" => calls = Calls::to("POST", "/servers"),
                    "target_already_defined" | "load_balancer_target_not_found" => {
                        stage = Stage::After
                    }
                    _ => {}
                }

                Effect::Error {
                    status,
                    code: code.into(),
                    stage,
                }
            }
            FaultKind::LostAnswer => pick(
                random,
                &[Effect::Drop(stage), Effect::Bare { status: 502, stage }],
            ),
            FaultKind::SlowAnswer => Effect::Delay(Duration::from_secs(random.u64(2..50))),
            FaultKind::GarbledAnswer => Effect::Garble,
            _ => {
                use MetricsFault::*;
                calls = pick(
                    random,
                    &[Calls::all(), Calls::to("GET", "/servers/*/metrics")],
                );
                let fault = pick(
                    random,
                    &[
                        NotANumber,
                        EmptyValues,
                        NoSeries,
                        MissingEveryNthMinute(3),
                        Step(120),
                    ],
                );
                Effect::Metrics {
                    fault,
                    server: random.bool().then(|| format!("{}-1", place.site.name)),
                }
            }
        };
        let now = self.rehearsal.now();
        let when = When {
            every_nth: pick(random, &[None, None, Some(2), Some(5)]),
            ..When::between(now, now + length)
        };
        self.cloud(place).lock().inject(Fault {
            calls,
            when,
            effect,
        });
    }
}
