//! One live group whose readings a test dictates, minute by minute. A requested server is healthy
//! in the next minute, and a removed one is gone at once.

use std::sync::Arc;

use serde_json::json;
use tidemark_engine::{Group, Member, State, decide};
use tidemark_events::*;
use tidemark_query::overview::Overview;
use tidemark_settings::change::{self, Request};

/// 2027-03-01 10:00 UTC.
pub const TEN: Minute = Minute(30_064_920);

pub struct Fleet {
    pub state: State,
    /// The minute that is decided next.
    pub minute: Minute,
    pub log: Vec<Event>,
    pub cores: u32,
    last_id: u64,
}

pub enum Reading {
    /// The same on every server.
    Each(Metric, f64),
    /// In the order of the group's servers. NaN is no reading.
    PerServer(Metric, Vec<f64>),
    Total(Metric, f64),
}

pub fn cpu(percent: f64) -> Reading {
    Reading::Each(Metric::Cpu, percent)
}

pub fn requests(total: f64) -> Reading {
    Reading::Total(Metric::Requests, total)
}

pub fn idle() -> [Reading; 2] {
    [cpu(5.0), requests(10.0)]
}

pub fn keys(toml: &str) -> Keys {
    toml::from_str(toml).unwrap()
}

pub fn group_keys(toml: &str) -> Keys {
    let base = keys(
        "mode = 'live'\nload_balancer = 'lb'\nmin = 1\nmax = 100\ntemplate.image = 'debian-13'",
    );
    change::patched(&base, &keys(toml))
}

pub fn balancer() -> Balancer {
    let balancer = json!({
        "id": 1, "name": "lb", "counts_requests": true, "private_targets": false, "other_targets": 0,
        "selectors": [], "networks": [],
    });
    serde_json::from_value(balancer).unwrap()
}

pub fn blueprint(image: u64) -> Event {
    let placement = Placement {
        server_type: "cx23".into(),
        location: "fsn1".into(),
        architecture: "x86".into(),
        image,
    };
    let blueprint = Blueprint {
        placements: vec![placement],
        options: ServerOptions::default(),
        ..Blueprint::default()
    };
    Event::BlueprintResolved { blueprint }
}

pub fn money(text: &str) -> Money {
    Money::parse(text).unwrap()
}

impl Fleet {
    /// Its servers have served for two hours without a reading.
    pub fn of(own: u32, managed: u32, toml: &str) -> Self {
        let mut fleet = Self {
            state: State::default(),
            minute: TEN - 125,
            log: Vec::new(),
            cores: 1,
            last_id: 0,
        };
        fleet.record([
            change::from_file(None, &group_keys(toml), &["default".into()])
                .unwrap()
                .unwrap(),
        ]);
        fleet.record([
            blueprint(1),
            Event::BalancerSeen {
                balancer: balancer(),
            },
        ]);
        for _ in 0..own {
            fleet.join();
        }
        for number in 0..managed {
            let server = ServerRef {
                name: format!("old-{number}").as_str().into(),
                id: None,
            };
            fleet.record([Event::ServerRequested {
                location: None,
                server,
                cause: AddCause::Floor,
            }]);
        }
        fleet.provide();
        fleet.record([Event::InventoryRead {
            minute: fleet.minute,
        }]);
        fleet.minute = TEN;
        fleet
    }

    pub fn group(&self) -> &Group {
        &self.state.groups[&"web".into()]
    }

    pub fn overview(&self) -> Overview {
        Overview::in_state(&self.state, self.group())
    }

    pub fn count(&self, kind: &str) -> usize {
        self.log.iter().filter(|event| event.kind() == kind).count()
    }

    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        self.commit(Some("web".into()), events.into_iter().collect());
    }

    pub fn record_for_project(&mut self, event: Event) {
        self.commit(None, vec![event]);
    }

    fn commit(&mut self, group: Option<GroupName>, events: Vec<Event>) {
        let (first, at, project) = (
            self.state.seq + 1,
            self.minute.second(30),
            Some("default".into()),
        );
        self.log.extend(events.clone());
        self.state.apply(&Commit {
            first,
            at,
            project,
            group,
            events,
        });
    }

    /// The clock has stepped to this minute.
    pub fn step_clock_from(&mut self, from: Minute) {
        let (from, to) = (from.second(30), self.minute.second(30));
        self.state.apply(&Commit {
            first: self.state.seq + 1,
            at: to,
            project: None,
            group: None,
            events: vec![Event::ClockStepped(ClockStep { from, to })],
        });
    }

    pub fn set(&mut self, toml: &str) {
        let by = Requester {
            who: "test".into(),
            via: Channel::Api,
            token: None,
        };
        self.record(change::requested(self.group(), &Request::Patch(keys(toml)), by).unwrap());
    }

    pub fn join(&mut self) {
        let info = self.info(&format!("own-{}", self.last_id), None);
        self.record([Event::ServerJoined {
            info,
            health: Health::Healthy,
            target: Target::Direct,
        }]);
    }

    pub fn alter(&mut self, index: usize, change: impl FnOnce(&mut ServerInfo)) {
        let mut info = Box::new(self.group().members()[index].info().cloned().unwrap());
        change(&mut info);
        self.record([Event::ServerChanged { info }]);
    }

    pub fn info(&mut self, name: &str, owner: Option<&Owner>) -> Box<ServerInfo> {
        self.last_id += 1;
        let info = json!({
            "id": self.last_id, "name": name, "created": self.minute.second(30), "power": "running", "cores": self.cores,
            "server_type": "cx23", "location": "fsn1", "image": 1, "protected": false, "firewalls_applied": true,
            "price": { "hourly": "0.01", "monthly": "5" }, "mark": owner, "public_ipv4": "192.0.2.1",
        });
        serde_json::from_value(info).unwrap()
    }

    fn provide(&mut self) {
        for member in self.group().members().to_vec() {
            let server = member.server();
            if member.is_leaving() {
                self.record([Event::ServerDeleted {
                    server,
                    by_tidemark: true,
                }]);
            } else if member.info().is_none() {
                let info = self.info(&member.name, Some(&self.group().owner().clone()));
                let healthy = Event::HealthChanged {
                    server: info.server(),
                    health: Health::Healthy,
                    target: Target::Direct,
                };
                self.record([
                    Event::ServerCreated {
                        server,
                        info,
                        spec: None,
                        actions: Vec::new(),
                    },
                    healthy,
                ]);
            }
        }
    }

    /// One minute, whose readings cover the last `span` minutes.
    pub fn poll(&mut self, span: u32, readings: &[Reading]) -> Arc<Decision> {
        self.record([Event::InventoryRead {
            minute: self.minute,
        }]);
        for reading in readings {
            let ids = || self.group().members().iter().map(Member::id);
            let (metric, values): (_, Vec<_>) = match reading {
                Reading::Each(metric, value) => (metric, ids().map(|id| (id, *value)).collect()),
                Reading::PerServer(metric, values) => {
                    (metric, ids().zip(values.iter().copied()).collect())
                }
                Reading::Total(metric, value) => (metric, vec![(None, *value)]),
            };
            let from = self.minute + 1 - span;
            let of = |(server, value)| Series {
                metric: metric.clone(),
                server,
                from,
                values: vec![Amount::from_f64(value); span as usize],
            };
            let series = values.into_iter().map(of).collect();
            self.record([Event::MetricsRead {
                source: metric.source(),
                minute: self.minute,
                series,
                misses: Vec::new(),
            }]);
        }
        let events = self.decide();
        let Event::Decided(decision) = &events[0] else {
            panic!("{events:?}")
        };
        decision.clone()
    }

    /// Ends the minute with whatever has been read.
    pub fn decide(&mut self) -> Vec<Event> {
        let events = decide(self.group(), &self.state.context(self.group()), self.minute);
        self.record(events.clone());
        self.provide();
        self.minute = self.minute + 1;
        events
    }

    /// The decision of the last of `minutes`.
    pub fn after(&mut self, minutes: u32, readings: &[Reading]) -> Arc<Decision> {
        (0..minutes)
            .map(|_| self.poll(1, readings))
            .collect::<Vec<_>>()
            .pop()
            .unwrap()
    }

    /// Which of the next `minutes`, counted from 1, changed the size, and by how much.
    pub fn changes(&mut self, minutes: u32, readings: &[Reading]) -> Vec<(u32, i64)> {
        let change = |it: Arc<Decision>| i64::from(it.granted) - it.removed.len() as i64;
        (1..=minutes)
            .map(|minute| (minute, change(self.poll(1, readings))))
            .filter(|it| it.1 != 0)
            .collect()
    }

    /// One minute of a load, in servers' worth, that spreads over the serving servers.
    pub fn carry(&mut self, load: f64) -> Arc<Decision> {
        self.record([Event::InventoryRead {
            minute: self.minute,
        }]);
        let serving = self.group().servers.serving(self.minute).count() as f64;
        self.poll(
            1,
            &[
                cpu((100.0 * load / serving).min(100.0)),
                requests(500.0 * load),
            ],
        )
    }
}
