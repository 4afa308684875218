//! A running daemon with the live group `web`. When dropped, it checks that its log replays.

use std::sync::MutexGuard;

use chrono::{DateTime, TimeDelta, Utc};
use tidemark_actors::hooks::Hooks;
use tidemark_actors::{Declined, Plan};
use tidemark_engine::orders::Command;
use tidemark_events::{Channel, Event, Hook, Keys, Requester, Time};
use tidemark_query::overview::Overview;
use tidemark_query::words::orders::Given;
use tidemark_query::{audit, replay};
use tidemark_settings::change::{self, Request};
use tidemark_sim::cloud::{
    Calls, Cloud, Effect, Fault, Load, NamedFault, Scenario, ServerRecord, Site, Snapshot, When,
};
use tidemark_sim::rehearsal::{Rehearsal, Wire};
use tidemark_store::{MemoryStore, commits};

/// A Monday.
pub const START: &str = "2027-03-01T10:00:00Z";

pub struct World(pub Rehearsal);

pub fn site(own_servers: usize, load: f64) -> Site {
    Site {
        own_servers,
        load: Load::Constant(load),
        max_targets: 250,
        ..Site::default()
    }
}

pub fn scenario(site: Site) -> Scenario {
    Scenario {
        sites: vec![site],
        ..Scenario::default()
    }
}

pub fn group_keys(toml: &str) -> Keys {
    let base = toml::from_str(
        "mode = 'live'\nload_balancer = 'web-lb'\nmax = 20\ntemplate.image = 'debian-13'",
    );
    change::patched(&base.unwrap(), &toml::from_str(toml).unwrap())
}

pub fn tester() -> Requester {
    Requester {
        who: "tester".into(),
        via: Channel::Api,
        token: None,
    }
}

impl World {
    pub fn stopped(scenario: Scenario, toml: &str) -> Self {
        let plan = Plan {
            projects: [("default".into(), Wire::project())].into(),
            groups: [("web".into(), group_keys(toml))].into(),
            ..Plan::default()
        };
        Self(Rehearsal::new(
            Cloud::new(scenario, START.parse().unwrap()),
            plan,
            MemoryStore::default(),
        ))
    }

    pub fn of(site: Site, toml: &str) -> Self {
        Self::stopped(scenario(site), toml).started()
    }

    /// It takes effect at the next start.
    pub fn with_hooks(mut self, hooks: &[Hook]) -> Self {
        let hooks = Hooks {
            commands: hooks.iter().map(|it| (*it, vec![it.to_string()])).collect(),
            timeout: Hooks::USUAL_TIMEOUT,
        };
        self.0.plan.hooks.insert("web".into(), hooks);
        self
    }

    pub fn started(mut self) -> Self {
        self.0.start().unwrap();
        self
    }

    /// Two own servers and `managed` more, all serving and idle, with `min` at their number.
    pub fn with_managed(managed: usize, toml: &str) -> Self {
        let mut world = Self::of(site(2, 0.2), &format!("min = {}\n{toml}", 2 + managed));
        world.pass(8);
        assert_eq!(world.overview().counted as usize, 2 + managed);
        world
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.0.cloud.lock()
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.0.now()
    }

    pub fn pass(&mut self, minutes: i64) {
        self.0.pass(TimeDelta::minutes(minutes)).unwrap();
    }

    /// Returns the minutes that it took.
    #[track_caller]
    pub fn pass_until(&mut self, most_minutes: i64, is_so: impl Fn(&Self) -> bool) -> i64 {
        for tick in 0..=most_minutes * 6 {
            if is_so(self) {
                return tick / 6;
            }
            self.0.pass(TimeDelta::seconds(10)).unwrap();
        }
        panic!(
            "not so after {most_minutes} minutes: {:#?}",
            self.overview()
        );
    }

    pub fn set_load(&self, load: f64) {
        self.cloud().set_load("web", Load::Constant(load)).unwrap();
    }

    pub fn set(&self, toml: &str) {
        let request = Request::Patch(toml::from_str(toml).unwrap());
        self.0
            .with_commands(async |commands| {
                commands
                    .change(&"web".into(), request, tester(), None)
                    .await
            })
            .unwrap()
            .unwrap();
    }

    pub fn order(&self, command: Command) -> Result<Given, Declined> {
        self.0
            .with_commands(async |commands| {
                commands.order(&"web".into(), command, None, tester()).await
            })
            .unwrap()
    }

    /// A snapshot that `image_selector = 'app=web'` finds.
    pub fn publish(&self, broken: bool) -> u64 {
        self.cloud().publish_snapshot(Snapshot {
            labels: [("app".into(), "web".into())].into(),
            broken,
            ..Snapshot::default()
        })
    }

    pub fn fail(&self, calls: Calls, minutes: i64, effect: Effect) {
        let when = When::between(self.now(), self.now() + TimeDelta::minutes(minutes));
        self.cloud().inject(Fault {
            calls,
            when,
            effect,
        });
    }

    pub fn suffer(&self, fault: NamedFault, minutes: i64) {
        let now = self.now();
        self.cloud()
            .start_fault(fault, now, Some(now + TimeDelta::minutes(minutes)));
    }

    pub fn overview(&self) -> Overview {
        let overview = self.0.look(|daemon| daemon.views.overview(&"web".into()));
        overview.flatten().unwrap()
    }

    pub fn warnings(&self) -> Vec<&'static str> {
        self.overview()
            .warnings
            .iter()
            .map(|warning| warning.code)
            .collect()
    }

    /// The text of the trouble with this code.
    pub fn trouble(&self, code: &str) -> Option<String> {
        let mut troubles = self.overview().troubles.into_iter();
        troubles.find(|it| it.code == code).map(|it| it.text)
    }

    /// By the cloud's record, at the start of this minute.
    pub fn serving(&self) -> u32 {
        self.cloud().record().sites["web"].last().unwrap().serving
    }

    /// The code and the whole sentence of the worst.
    pub fn worst_trouble(&self) -> (&'static str, String) {
        let troubles = self.overview().troubles;
        let worst = troubles.first().expect("the group has no trouble");
        (worst.code, worst.sentence())
    }

    pub fn timeline(&self) -> String {
        let timeline = audit::timeline(&*self.0.log(), &"web".into(), None, None).unwrap();
        let lines = timeline.entries.iter().map(|entry| entry.sentence() + "\n");
        lines.collect()
    }

    pub fn events(&self, kind: &str) -> Vec<(Time, Event)> {
        let log = self.0.log();
        let all = commits(&*log, 1)
            .map(Result::unwrap)
            .flat_map(|it| it.events.into_iter().map(move |event| (it.at, event)));
        all.filter(|(_, event)| event.kind() == kind).collect()
    }

    pub fn count(&self, kind: &str) -> usize {
        self.events(kind).len()
    }

    /// Every server that was created through the API, oldest first.
    pub fn created(&self) -> Vec<ServerRecord> {
        self.cloud()
            .record()
            .servers
            .values()
            .filter(|server| !server.own)
            .cloned()
            .collect()
    }

    /// Those of them that still exist.
    pub fn living(&self) -> Vec<ServerRecord> {
        self.created()
            .into_iter()
            .filter(|server| server.deleted.is_none())
            .collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(
                replay::verify(&*self.0.log(), None).unwrap().1.mismatched,
                0
            );
        }
    }
}
