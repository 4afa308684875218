//! What each named fault does to the project, and how that is undone.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::cloud::catalogue::{FIREWALL, location_named};
use crate::cloud::server::ServerSpec;
use crate::cloud::timeline::Event;
use crate::cloud::{
    Calls, Cloud, Effect, Fault, Health, Labels, MetricsFault, NamedFault, Pool, QueryFault,
    Snapshot, Stage, Stock, When, utc,
};

const SLOW_SELECTOR_LAG: Duration = Duration::from_secs(20 * 60);
/// With a health check and a warm-up, that is about 5 minutes after a server begins to count.
const SNAPSHOT_FAILS_AFTER: Duration = Duration::from_secs(8 * 60);
const EARLY_EXIT_AFTER: Duration = Duration::from_secs(24);

/// What to put back when a fault ends.
pub(crate) enum Undo {
    Rival,
    Stock {
        kind: usize,
        location: usize,
        stock: Stock,
    },
    BootTime(Duration),
    SelectorLag(Duration),
    PlacementGroupLimit(usize),
    PrimaryIpQuota(Option<usize>),
    SitesDown,
    ServerHealth(u64),
    QueryFault,
    Overload,
    FailingLocation,
    ReadyStatus,
    EarlyExit,
}

impl Cloud {
    pub fn start_fault(
        &mut self,
        fault: NamedFault,
        from: DateTime<Utc>,
        until: Option<DateTime<Utc>>,
    ) {
        let until = until.map(|until| until.timestamp());
        self.timeline
            .schedule(from.timestamp(), Event::StartFault(fault, until));
        self.advance(self.now());
    }

    pub(crate) fn begin_named_fault(&mut self, fault: NamedFault, until: Option<i64>) {
        for fault in call_faults(
            fault,
            When {
                until: until.map(utc),
                ..When::always()
            },
        ) {
            self.inject(fault);
        }
        if fault == NamedFault::DeleteLocked
            && let Some(id) = self.newest_serving()
        {
            self.inject(Fault {
                calls: Calls::to("DELETE", &format!("/servers/{id}")),
                when: When {
                    until: until.map(utc),
                    ..When::always()
                },
                effect: Effect::error(423, "locked"),
            });
        }
        for undo in self.apply_controls(fault) {
            // A fault that is in force already must not be what a later end goes back to.
            let was_in_force = matches!(
                undo,
                Undo::PrimaryIpQuota(Some(0)) | Undo::PlacementGroupLimit(0)
            ) || matches!(undo, Undo::BootTime(time) if time == self.scenario.boot_time);
            if let Some(until) = until.filter(|_| !was_in_force) {
                self.timeline.schedule(until, Event::EndFault(undo));
            }
        }
    }

    fn apply_controls(&mut self, fault: NamedFault) -> Vec<Undo> {
        use std::mem::replace;
        let scenario = &mut self.scenario;
        match fault {
            NamedFault::RivalSpendsBudget | NamedFault::GeneralPoolEmpty => {
                let left = if fault == NamedFault::GeneralPoolEmpty {
                    0
                } else {
                    20
                };
                self.hold_pool(Pool::General, Some(left));
                vec![Undo::Rival]
            }
            NamedFault::NoStock => {
                let mut undo = Vec::new();
                for site in &scenario.sites {
                    let kind = self.catalogue.type_named(&site.server_type).unwrap_or(0);
                    let location = location_named(&site.location).unwrap_or(0);
                    let stock = &mut self.catalogue.types[kind].stock[location];
                    if *stock == Stock::Available {
                        let stock = replace(stock, Stock::SoldOutUnlisted);
                        undo.push(Undo::Stock {
                            kind,
                            location,
                            stock,
                        });
                    }
                }
                undo
            }
            NamedFault::SlowBoot => {
                vec![Undo::BootTime(replace(
                    &mut scenario.boot_time,
                    Duration::from_secs(720),
                ))]
            }
            NamedFault::SlowSelectors => {
                let usual = replace(&mut scenario.selector_lag, SLOW_SELECTOR_LAG);
                Vec::from_iter((usual != SLOW_SELECTOR_LAG).then_some(Undo::SelectorLag(usual)))
            }
            NamedFault::FirewallDetached => {
                let made = self.living_servers().into_iter().filter(|it| !it.own);
                for id in made.map(|it| it.id).collect::<Vec<_>>() {
                    self.set_firewall_by_id(id, FIREWALL.0, None);
                }
                Vec::new()
            }
            NamedFault::PlacementGroupFull => {
                vec![Undo::PlacementGroupLimit(replace(
                    &mut scenario.placement_group_limit,
                    0,
                ))]
            }
            NamedFault::PrimaryIpQuota => {
                vec![Undo::PrimaryIpQuota(scenario.primary_ip_quota.replace(0))]
            }
            NamedFault::PageTwoFails => {
                self.add_bystanders(120usize.saturating_sub(self.servers.len()));
                Vec::new()
            }
            NamedFault::SharedOutage => {
                self.sites.iter_mut().for_each(|site| site.down = true);
                vec![Undo::SitesDown]
            }
            NamedFault::ServerFails => {
                let Some(id) = self.newest_serving() else {
                    return Vec::new();
                };
                self.servers
                    .entry(id)
                    .and_modify(|s| s.forced_health = Some(Health::Unhealthy));
                vec![Undo::ServerHealth(id)]
            }
            NamedFault::PartialQuery => {
                self.query_fault = Some(QueryFault::Partial);
                vec![Undo::QueryFault]
            }
            NamedFault::OverloadFailsHealth => {
                for state in &mut self.sites {
                    state.site.overload_fails_health = true;
                }
                vec![Undo::Overload]
            }
            NamedFault::BrokenSnapshot
            | NamedFault::GoodSnapshot
            | NamedFault::LargeSnapshot
            | NamedFault::FailingSnapshot => {
                self.publish_snapshot(Snapshot {
                    description: fault.name().into(),
                    labels: Labels::from([("app".into(), "web".into())]),
                    arm: false,
                    broken: fault == NamedFault::BrokenSnapshot,
                    fails_after: (fault == NamedFault::FailingSnapshot)
                        .then_some(SNAPSHOT_FAILS_AFTER),
                    disk_gigabytes: (fault == NamedFault::LargeSnapshot).then_some(60),
                });
                Vec::new()
            }
            NamedFault::LocationFails => {
                self.failing_location = scenario
                    .sites
                    .first()
                    .and_then(|site| location_named(&site.location));
                vec![Undo::FailingLocation]
            }
            NamedFault::RunnersExitEarly => {
                self.set_early_exit(Some(EARLY_EXIT_AFTER));
                vec![Undo::EarlyExit]
            }
            NamedFault::LabelledClone => {
                let newest = self.living_servers().into_iter().rfind(|it| !it.own);
                if let Some(name) = newest.map(|it| it.name.clone()) {
                    // It fails only if the clone is there already.
                    _ = self.copy_server(&name, &format!("{name}-clone"));
                }
                Vec::new()
            }
            NamedFault::ReadyAnswers400 => {
                self.ready_status = Some(400);
                vec![Undo::ReadyStatus]
            }
            _ => Vec::new(),
        }
    }

    fn newest_serving(&self) -> Option<u64> {
        let serving = self.sites.iter().flat_map(|site| self.serving(site));
        serving.map(|server| server.id).max()
    }

    /// Adds running servers that have no labels and belong to no site.
    pub fn add_bystanders(&mut self, count: usize) {
        for _ in 0..count {
            let plan = ServerSpec {
                name: format!("other-{}", self.last_id + 1),
                kind: 0,
                location: 0,
                image: 0,
                labels: Labels::new(),
                ipv4: true,
                ipv6: true,
                network: false,
                firewalls: Vec::new(),
                placement_group: None,
            };
            self.place_server(plan, self.now, true);
        }
    }

    pub(crate) fn undo(&mut self, undo: Undo) {
        match undo {
            Undo::Rival => self.hold_pool(Pool::General, None),
            Undo::QueryFault => self.query_fault = None,
            Undo::FailingLocation => self.failing_location = None,
            Undo::ReadyStatus => self.ready_status = None,
            Undo::EarlyExit => self.early_exit = None,
            Undo::Overload => {
                for (state, site) in self.sites.iter_mut().zip(&self.scenario.sites) {
                    state.site.overload_fails_health = site.overload_fails_health;
                }
            }
            Undo::Stock {
                kind,
                location,
                stock,
            } => {
                self.catalogue.types[kind].stock[location] = stock;
                self.catalogue.types[kind].render();
            }
            Undo::BootTime(time) => self.scenario.boot_time = time,
            Undo::SelectorLag(time) => self.scenario.selector_lag = time,
            Undo::PlacementGroupLimit(limit) => self.scenario.placement_group_limit = limit,
            Undo::PrimaryIpQuota(quota) => self.scenario.primary_ip_quota = quota,
            Undo::SitesDown => self.sites.iter_mut().for_each(|site| site.down = false),
            Undo::ServerHealth(id) => {
                self.servers
                    .entry(id)
                    .and_modify(|server| server.forced_health = None);
            }
        }
    }
}

fn call_faults(fault: NamedFault, when: When) -> Vec<Fault> {
    let on = |calls, effect| Fault {
        calls,
        when,
        effect,
    };
    let every_other = |fault| Fault {
        when: When {
            every_nth: Some(2),
            ..when
        },
        ..fault
    };
    let create = |effect| on(Calls::to("POST", "/servers"), effect);
    let metrics = |fault| {
        on(
            Calls::all(),
            Effect::Metrics {
                fault,
                server: None,
            },
        )
    };
    let unavailable = Effect::error(503, "unavailable");
    match fault {
        NamedFault::TokenIn429 => vec![on(Calls::all(), Effect::RateLimitQuotingToken)],
        NamedFault::LostCreateAnswer => vec![
            every_other(create(Effect::Drop(Stage::After))),
            create(Effect::Bare {
                status: 504,
                stage: Stage::After,
            }),
        ],
        NamedFault::LostSnapshotAnswer => vec![on(
            Calls::to("POST", "/servers/*/actions/create_image"),
            Effect::Bare {
                status: 504,
                stage: Stage::After,
            },
        )],
        NamedFault::StartFails => vec![create(Effect::FailAction("start_server".into()))],
        NamedFault::DeleteFails => vec![on(Calls::to("DELETE", "/servers/*"), unavailable)],
        NamedFault::EmptyMetrics => {
            vec![
                every_other(metrics(MetricsFault::NoSeries)),
                metrics(MetricsFault::EmptyValues),
            ]
        }
        NamedFault::PageTwoFails => vec![Fault {
            calls: Calls::to("GET", "/servers").with_query("&page=2&"),
            when: When {
                at_most: Some(1),
                ..when
            },
            effect: unavailable,
        }],
        NamedFault::SlowNetworkAttach => {
            vec![create(Effect::SlowNetworkAttach(Duration::from_secs(240)))]
        }
        NamedFault::LateMetrics => vec![on(Calls::all(), Effect::LateMetrics(2))],
        NamedFault::VeryLateMetrics => vec![on(Calls::all(), Effect::LateMetrics(4))],
        NamedFault::NineMinutesLate => vec![on(Calls::all(), Effect::LateMetrics(9))],
        NamedFault::ReadsFailInTurn => vec![on(Calls::all(), Effect::ReadsFailInTurn)],
        NamedFault::LookUpsFail => vec![on(Calls::all(), Effect::LookUpFails)],
        NamedFault::DateSteps => vec![on(Calls::all(), Effect::DateAhead(32))],
        NamedFault::NewestMinuteLow => vec![on(Calls::all(), Effect::NewestMinuteLow)],
        NamedFault::DeletedStillListed => {
            vec![on(Calls::to("GET", "/servers"), Effect::DeletedStillListed)]
        }
        NamedFault::TargetsPutBack => vec![on(
            Calls::to("POST", "/load_balancers/*/actions/remove_target"),
            Effect::TargetPutBack,
        )],
        NamedFault::SchemaDrift => vec![on(Calls::all(), Effect::SchemaDrift)],
        NamedFault::ApiOutage => vec![on(Calls::all(), unavailable)],
        NamedFault::SlowCreateAnswer => vec![create(Effect::Delay(Duration::from_secs(45)))],
        _ => Vec::new(),
    }
}
