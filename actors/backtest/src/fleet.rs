//! A cloud in which nothing fails. It answers the engine's steps with the events of their success.

use std::sync::Arc;

use tidemark_engine::{Group, Member, ProjectContext, decide};
use tidemark_events::*;

use super::{Model, Row, Workload};
use crate::bill::Lifetime;

const PLACE: &str = "simulated";
const IMAGE: u64 = 1;

pub(super) struct Fleet<'a> {
    model: &'a Model,
    group: Group,
    context: ProjectContext,
    /// Reused, since most of a minute's time would otherwise go into making commits.
    commit: Commit,
    last_id: u64,
    start: Minute,
    ended: Vec<Lifetime>,
}

impl<'a> Fleet<'a> {
    pub fn new(model: &'a Model, workload: &Workload) -> Option<Self> {
        let settings = Settings {
            mode: Mode::Live,
            // No server has a job here, so `busy` would only make each drain last its whole window.
            drain_window: model
                .settings
                .busy
                .as_ref()
                .map_or(model.settings.drain_window, |_| Span::minutes(1)),
            busy: None,
            ..model.settings.clone()
        };
        let by = Requester {
            who: PLACE.into(),
            via: Channel::File,
            token: None,
        };
        let change = SettingsChange {
            settings,
            keys: Keys::default(),
            file_keys: None,
            changed: Vec::new(),
            by,
            file_conflict: None,
            removes: Vec::new(),
        };
        let start = workload.start.start();
        let events = vec![Event::SettingsChanged(Arc::new(change))];
        let mut commit = Commit {
            first: 1,
            at: start,
            project: None,
            group: Some(PLACE.into()),
            events,
        };
        let group = Group::found(&PLACE.into(), &commit)?;
        commit.events.clear();
        let (context, ended) = Default::default();
        let mut fleet = Self {
            model,
            group,
            context,
            commit,
            last_id: 0,
            start: workload.start,
            ended,
        };

        fleet.record(start, setup_events(model));
        for number in 0..workload.servers_at_the_start.max(model.own) {
            let mut info = fleet.info(format!("first-{number}").as_str().into(), start);
            let is_own = number < model.own;
            info.owner.take_if(|_| is_own);
            let adopted = (!is_own).then(|| Event::ServerAdopted { info: info.clone() });
            let joined = Event::ServerJoined {
                info,
                health: Health::Healthy,
                target: Target::Direct,
            };
            fleet.record(start, [joined].into_iter().chain(adopted));
        }
        Some(fleet)
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    fn record(&mut self, at: Time, events: impl IntoIterator<Item = Event>) {
        (self.commit.first, self.commit.at) = (self.group.seq + 1, at.max(self.group.at));
        self.commit.events.extend(events);
        self.group.apply(&self.commit);
        self.commit.events.clear();
    }

    fn info(&mut self, name: ServerName, created: Time) -> Box<ServerInfo> {
        self.last_id += 1;
        let price = self.model.prices.added.iter().flatten().next().copied();
        Box::new(ServerInfo {
            id: ServerId(self.last_id),
            name,
            created,
            power: Power::Running,
            cores: 1,
            server_type: PLACE.into(),
            location: PLACE.into(),
            image: Some(IMAGE),
            public_ipv4: Some(std::net::Ipv4Addr::LOCALHOST.into()),
            public_ipv6: None,
            private_ip: None,
            protected: false,
            firewalls_applied: true,
            price,
            owner: Some(self.group.owner().clone()),
            private_ips: Vec::new(),
            labels: Labels::new(),
            firewalls: None,
        })
    }

    /// Everything that is due by the start of the minute.
    pub fn carry_out(&mut self, minute: Minute) {
        let now = minute.start();
        let is_moving = |member: &&Member| !member.is_healthy();
        let due = |group: &Group| {
            let mut steps = group
                .managed()
                .filter(is_moving)
                .filter_map(|it| Some((it, group.next_step(it, now)?)));
            steps
                .find(|(_, due)| due.at <= now)
                .map(|(member, due)| (member.server(), due))
        };
        while let Some((server, due)) = due(&self.group) {
            let Some(event) = self.outcome(server, due.step, now) else {
                break;
            };
            self.record(due.at, [event]);
        }
        let has_booted = |member: &&Member| {
            let created = member.info().map(|info| info.created.minute());
            member.is_on_its_way()
                && created.is_some_and(|it| it + self.model.boot_minutes <= minute)
        };
        let healthy = |it: &Member| Event::HealthChanged {
            server: it.server(),
            health: Health::Healthy,
            target: it.target(),
        };
        self.commit
            .events
            .extend(self.group.members().iter().filter(has_booted).map(healthy));
        self.record(now, [Event::InventoryRead { minute }]);
    }

    fn outcome(&mut self, server: ServerRef, step: Step, now: Time) -> Option<Event> {
        Some(match step {
            Step::Create => Event::ServerCreated {
                info: self.info(server.name.clone(), now),
                server,
                spec: None,
                actions: Vec::new(),
            },
            Step::Attach => Event::ServerAttached { server },
            Step::CallDrain => Event::DrainCalled { server },
            Step::AwaitDrain => Event::DrainEnded {
                server,
                answered: true,
                finished: true,
            },
            Step::Detach => Event::ServerDetached { server },
            Step::Release => Event::ServerReleased { server },
            Step::Shutdown => Event::ShutdownSent { server },
            Step::Delete => {
                let gone = self
                    .group
                    .member(&server)
                    .and_then(|it| self.lifetime(it, Some(now)));
                self.ended.extend(gone);
                Event::ServerDeleted {
                    server,
                    by_tidemark: true,
                }
            }
            Step::Cancel
            | Step::FollowActions
            | Step::AwaitRunning
            | Step::Claim
            | Step::Disown
            | Step::List
            | Step::Unlist
            | Step::Label
            | Step::Unlabel
            | Step::UnpinFirewalls
            | Step::RestoreFirewalls
            | Step::Rename
            | Step::Rebuild
            | Step::ConfirmRebuild
            | Step::TryRebuild
            | Step::AskBusy
            | Step::Probe
            | Step::Measure => return None,
        })
    }

    pub fn row(&self, minute: Minute) -> Row {
        let mut row = Row::default();
        for member in self.group.members() {
            row.serving += u32::from(member.is_healthy());
            row.existing += 1;
            row.hours_started += u32::from(
                member
                    .info()
                    .is_some_and(|it| (minute.start().0 - it.created.0) % 3600 == 0),
            );
        }
        row
    }

    pub fn observe(&mut self, minute: Minute, series: Vec<Series>) {
        let source = Source::LoadBalancer;
        self.record(
            minute.start(),
            [Event::MetricsRead {
                source,
                minute,
                series,
                misses: Vec::new(),
            }],
        );
        let read = self.lasting_total(minute).map(|total| Event::QueueRead {
            minute,
            total,
            fell_at: None,
        });
        if read.is_some() {
            self.record(minute.start(), read);
        }
    }

    /// Under `queue`. The model has one reading a minute, so a `delay` is rounded to minutes.
    fn lasting_total(&self, minute: Minute) -> Option<Amount> {
        let queue = self.group.settings().queue.as_ref()?;
        let total = |minute| {
            Some(
                self.group
                    .load
                    .history
                    .figure(&queue.metric, minute)?
                    .load
                    .amount(),
            )
        };
        let earlier = (minute - (queue.delay.0 + 30) / 60).through(minute);
        total(minute).and(earlier.map(|it| total(it).unwrap_or_default()).min())
    }

    /// How many servers it added and removed.
    pub fn decide(&mut self, minute: Minute) -> (u32, u32) {
        let events = decide(&self.group, &self.context, minute);
        let changes = match events.first() {
            Some(Event::Decided(decision)) => (decision.granted, decision.removed.len() as u32),
            _ => (0, 0),
        };
        self.record(
            minute.second(tidemark_engine::load::polling::DEADLINE_SECOND),
            events,
        );
        changes
    }

    /// Every server that the run has had: its own ones, and then the others, oldest first.
    pub fn lifetimes(&self) -> Vec<Lifetime> {
        let living = self
            .group
            .managed()
            .filter_map(|it| self.lifetime(it, None));
        let mut managed: Vec<Lifetime> = self.ended.iter().copied().chain(living).collect();
        managed.sort_by_key(|it| it.created);
        [vec![Lifetime::THROUGHOUT; self.model.own as usize], managed].concat()
    }

    fn lifetime(&self, member: &Member, deleted: Option<Time>) -> Option<Lifetime> {
        let index = |time: Time| time.since(self.start.start()).whole_minutes() as usize;
        Some(Lifetime {
            created: index(member.info()?.created),
            deleted: deleted.map(index),
        })
    }
}

fn setup_events(model: &Model) -> Vec<Event> {
    let placement = Placement {
        server_type: PLACE.into(),
        location: PLACE.into(),
        architecture: PLACE.into(),
        image: IMAGE,
    };
    let blueprint = Blueprint {
        placements: vec![placement],
        ..Blueprint::default()
    };
    let ipv4 = model
        .prices
        .added
        .iter()
        .flatten()
        .nth(1)
        .map(|price| (PLACE.to_owned(), *price))
        .into_iter()
        .collect();
    let balancer = model.settings.load_balancer.as_ref().map(|name| Balancer {
        id: 1,
        name: name.clone(),
        counts_requests: model.counts_requests,
        max_targets: model.max_targets,
        ..Balancer::default()
    });
    let known = [
        Event::BlueprintResolved { blueprint },
        Event::TariffRead {
            tariff: Tariff {
                ipv4,
                ..Tariff::default()
            },
        },
    ];
    known
        .into_iter()
        .chain(balancer.map(|balancer| Event::BalancerSeen { balancer }))
        .collect()
}
