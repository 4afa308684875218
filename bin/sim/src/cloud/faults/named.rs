//! Faults by name, for the command line. Most have been met by other tools on the real API.

use std::{fmt, str::FromStr, time::Duration};

use chrono::{DateTime, Utc};

use crate::cloud::catalogue::location_named;
use crate::cloud::server::ServerSpec;
use crate::cloud::timeline::Event;
use crate::cloud::{
    Calls, Cloud, Effect, Fault, Health, Labels, MetricsFault, Pool, Stage, Stock, When, utc,
};

macro_rules! named_faults {
    ($($variant:ident $name:literal $description:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum NamedFault {
            $(#[doc = $description] $variant,)*
        }

        impl NamedFault {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $description,)* }
            }
        }
    };
}

named_faults! {
    RivalSpendsBudget "rival-spends-budget" "Another tool leaves only 20 requests in the budget"
    GeneralPoolEmpty "general-pool-empty" "The general budget is empty while the one for actions is full"
    TokenIn429 "token-in-429" "Every call gets a 429 that quotes part of the token"
    LostCreateAnswer "lost-create-answer" "A server is created, but the caller gets a 504 or no answer"
    NoStock "no-stock" "The site's server type is listed in its location, yet cannot be had"
    SlowBoot "slow-boot" "Servers take 12 minutes to boot"
    StartFails "start-fails" "Servers are created but fail to start"
    DeleteFails "delete-fails" "Deleting a server gets a 503"
    EmptyMetrics "empty-metrics" "Metrics come without points, or without series"
    StrictTimes "strict-times" "Times that are not strict RFC 3339 are refused (always on)"
    PageTwoFails "page-two-fails" "The project has 120 servers, and page 2 fails once"
    SlowNetworkAttach "slow-network-attach" "New servers take 4 minutes to join the private network"
    PlacementGroupFull "placement-group-full" "The placement group takes no more servers"
    PrimaryIpQuota "primary-ip-quota" "The quota of Primary IPs is used up"
    SchemaDrift "schema-drift" "Answers lose old fields and gain new fields and values"
    ApiOutage "api-outage" "Every call gets a 503"
    SlowCreateAnswer "slow-create-answer" "A server is created at once, but the answer takes 45 seconds"
    SharedOutage "shared-outage" "Every server fails its health check at once"
    ServerFails "server-fails" "The newest serving server fails its health check"
}

#[derive(Debug, thiserror::Error)]
#[error("there is no fault called `{0}`; choose from {names}", names = names())]
pub struct UnknownFault(pub String);

fn names() -> String {
    NamedFault::ALL
        .iter()
        .map(|fault| fault.name())
        .collect::<Vec<_>>()
        .join(", ")
}

impl FromStr for NamedFault {
    type Err = UnknownFault;

    fn from_str(name: &str) -> Result<Self, UnknownFault> {
        let found = Self::ALL.iter().find(|fault| fault.name() == name);
        found.copied().ok_or_else(|| UnknownFault(name.into()))
    }
}

impl fmt::Display for NamedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What to put back when a fault ends.
pub(crate) enum Undo {
    Rival,
    Stock {
        kind: usize,
        location: usize,
        stock: Stock,
    },
    BootTime(Duration),
    PlacementGroupLimit(usize),
    PrimaryIpQuota(Option<usize>),
    SitesDown,
    ServerHealth(u64),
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
                let serving = self.sites.iter().flat_map(|site| self.serving(site));
                let Some(id) = serving.map(|server| server.id).max() else {
                    return Vec::new();
                };
                self.servers
                    .entry(id)
                    .and_modify(|s| s.forced_health = Some(Health::Unhealthy));
                vec![Undo::ServerHealth(id)]
            }
            _ => Vec::new(),
        }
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
                firewall: false,
                placement_group: false,
            };
            self.place_server(plan, self.now, true);
        }
    }

    pub(crate) fn undo(&mut self, undo: Undo) {
        match undo {
            Undo::Rival => self.hold_pool(Pool::General, None),
            Undo::Stock {
                kind,
                location,
                stock,
            } => {
                self.catalogue.types[kind].stock[location] = stock;
                self.catalogue.types[kind].render();
            }
            Undo::BootTime(time) => self.scenario.boot_time = time,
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
        NamedFault::SchemaDrift => vec![on(Calls::all(), Effect::SchemaDrift)],
        NamedFault::ApiOutage => vec![on(Calls::all(), unavailable)],
        NamedFault::SlowCreateAnswer => vec![create(Effect::Delay(Duration::from_secs(45)))],
        _ => Vec::new(),
    }
}
