//! The judge. It uses nothing of the engine. What happened comes from the cloud's own record; the log
//! only says what Tidemark was told to do, and what it claims.

mod bearers;
mod brake;
mod budget;
mod calls;
mod caps;
mod causes;
mod claims;
mod clock;
mod convergence;
mod decisions;
mod drills;
mod exchanges;
mod figures;
mod firewalls;
mod honesty;
mod hooks;
mod jobs;
mod liveness;
mod load;
mod needs;
mod proxy;
mod queue;
mod readings;
mod releases;
mod roster;
mod runners;
mod size;
mod spread;
mod view;
mod workers;

use std::fmt;

use chrono::{SubsecRound, TimeDelta};
use serde_json::Value;
use tidemark_actors::Plan;
use tidemark_events::{Commit, Event, Metric, Rule};
use tidemark_sim::rehearsal::HookRecord;

use super::fault_log::{FaultLog, Instant};
use super::watch::Look;
use super::world::Place;
use claims::Claims;
pub(super) use clock::Clock;
use readings::Readings;
use roster::Roster;
use tidemark_sim::cloud::{Call, Cloud, Minute, Protocol, ServerRecord};

/// The oldest that any read behind a decision can be, slow answers included.
const FRESH: TimeDelta = TimeDelta::minutes(5);

#[derive(Debug)]
pub struct Violation {
    pub at: Instant,
    pub rule: &'static str,
    pub group: Option<String>,
    pub text: String,
}

impl Violation {
    pub(super) fn new(at: Instant, rule: &'static str, text: String) -> Self {
        Self {
            at,
            rule,
            group: None,
            text,
        }
    }

    fn in_group(self, place: &Place) -> Self {
        let group = Some(place.site.name.clone());
        Self { group, ..self }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} at {}, in {}: {}",
            self.rule,
            self.at.format("%T"),
            self.group.as_deref().unwrap_or("all"),
            self.text
        )
    }
}

type Verdict = Result<(), Violation>;

fn require(is_so: bool, at: Instant, rule: &'static str, text: impl FnOnce() -> String) -> Verdict {
    if is_so {
        Ok(())
    } else {
        Err(Violation::new(at, rule, text()))
    }
}

pub(super) struct Evidence<'a> {
    pub clouds: [&'a Cloud; 2],
    pub places: &'a [Place],
    pub plan: &'a Plan,
    pub fault_log: &'a FaultLog,
    pub log: &'a [(Instant, Commit)],
    /// The few of them in which a request for a server begins or ends.
    pub request_commits: Vec<&'a (Instant, Commit)>,
    /// For each place.
    pub looks: &'a [Vec<Look>],
    pub hook_runs: &'a [HookRecord],
    pub clock: Clock,
    /// The groups as the API shows them at the end.
    pub shown: Value,
    pub end: Instant,
}

impl<'a> Evidence<'a> {
    /// With the cloud's time, which is in whole seconds. A step of the clock is every group's.
    fn commits_of(&self, group: &str) -> impl Iterator<Item = (Instant, &'a Commit)> {
        let all = self.log.iter();
        all.filter(move |(_, commit)| {
            commit.group.as_deref() == Some(group) || commit.steps_the_clock()
        })
        .map(|(at, commit)| (at.trunc_subsecs(0), commit))
    }
}

pub(super) fn request_commits(log: &[(Instant, Commit)]) -> Vec<&(Instant, Commit)> {
    let concerns_a_request = |event: &Event| {
        matches!(
            event,
            Event::ServerRequested { .. }
                | Event::ServerCreated { .. }
                | Event::CreateRefused { .. }
        )
    };
    log.iter()
        .filter(|(_, commit)| commit.events.iter().any(concerns_a_request))
        .collect()
}

/// The evidence on one group.
struct Case<'a> {
    all: &'a Evidence<'a>,
    place: &'a Place,
    cloud: &'a Cloud,
    claims: Claims<'a>,
    roster: Roster<'a>,
    readings: Readings,
}

impl<'a> Case<'a> {
    fn open(all: &'a Evidence<'a>, place: &'a Place) -> Result<Self, Violation> {
        Ok(Self {
            all,
            place,
            cloud: all.clouds[place.project],
            claims: Claims::of(all.commits_of(&place.site.name)),
            roster: Roster::of(all, place)?,
            readings: Readings::of(all, place)?,
        })
    }

    /// Only a load balancer with an HTTP service counts requests. Elsewhere a preset drops their rules.
    fn in_force<'r>(&self, rules: &'r [Rule]) -> impl Iterator<Item = &'r Rule> {
        let site = &self.place.site;
        let counts_requests = site.load_balancer && site.protocol == Protocol::Http;
        let rules = rules.iter();
        rules.filter(move |rule| rule.metric != Metric::Requests || counts_requests)
    }

    /// The lowest ceiling of the off hours at about this time, by the daemon's clock.
    fn off_hours(&self, at: Instant, margin: TimeDelta) -> Option<u32> {
        let (night, max) = self.place.off_hours.as_ref()?;
        let now = self.all.clock.time(at);
        (night.start - margin <= now && now < night.end + margin).then_some(*max)
    }

    /// The site's load at the start of that minute, in servers' worth.
    fn minute(&self, at: Instant) -> Option<&Minute> {
        let minutes = self.cloud.record().sites.get(self.name())?;
        minutes[..minutes.partition_point(|it| it.time <= at)].last()
    }

    fn server(&self, id: u64) -> Option<&'a ServerRecord> {
        self.cloud.record().servers.get(&id)
    }

    fn name(&self) -> &str {
        &self.place.site.name
    }

    /// Every server that the site ever had.
    fn servers(&self) -> impl Iterator<Item = &ServerRecord> {
        self.cloud
            .record()
            .servers
            .values()
            .filter(|server| server.name.starts_with(self.name()))
    }
}

/// Whether no daemon is at work from then until the next one starts: it has died, or is frozen.
fn is_silent_until_a_start(all: &Evidence<'_>, from: Instant) -> bool {
    let next = all
        .log
        .iter()
        .find(|(at, _)| at.timestamp() > from.timestamp());
    next.is_some_and(|(_, commit)| is_start(commit))
}

/// The actors begin anew from the log.
fn is_start(commit: &Commit) -> bool {
    let starts = |event: &Event| {
        matches!(
            event,
            Event::DaemonStarted { .. } | Event::LeaderChanged { .. }
        )
    };
    commit.events.iter().any(starts)
}

fn exists(server: &ServerRecord, at: Instant) -> bool {
    server.created <= at && server.deleted.is_none_or(|deleted| at < deleted)
}

/// Whether it is one of the user's own, which new servers can be modelled on.
fn is_seed(server: &ServerRecord) -> bool {
    server.labels.contains_key("role") && !server.labels.contains_key("tidemark-log")
}

fn calls_between(cloud: &Cloud, from: Instant, to: Instant) -> &[Call] {
    let calls = &cloud.record().calls;
    let until = &calls[..calls.partition_point(|it| it.time <= to)];
    &until[until.partition_point(|it| it.time < from)..]
}

pub(super) fn judge(all: &Evidence<'_>) -> Verdict {
    clock::check(all)?;
    if let Some(place) = all.places.iter().find(|it| it.has_queue) {
        budget::check(all)?;
        return queue::check(all, place).map_err(|violation| violation.in_group(place));
    }
    if let Some(place) = all.places.iter().find(|it| it.has_proxy()) {
        budget::check(all)?;
        return proxy::check(all, place).map_err(|violation| violation.in_group(place));
    }
    let mut cases = Vec::new();
    for place in all.places {
        cases.push(Case::open(all, place).map_err(|violation| violation.in_group(place))?);
    }
    budget::check(all)?;
    for (case, looks) in cases.iter().zip(all.looks) {
        let verdict = calls::check(case)
            .and_then(|()| honesty::check(case))
            .and_then(|()| firewalls::check(case))
            .and_then(|()| hooks::check(case))
            .and_then(|()| jobs::check(case))
            .and_then(|()| workers::check(case))
            .and_then(|()| runners::check(case))
            .and_then(|()| drills::check(case))
            .and_then(|()| spread::check(case))
            .and_then(|()| exchanges::check(case))
            .and_then(|()| decisions::check(case))
            .and_then(|()| figures::check(case))
            .and_then(|()| clock::check_forecasts(case))
            .and_then(|()| caps::check(case, &cases))
            .and_then(|()| liveness::check(case, looks))
            .and_then(|()| convergence::check(case));
        verdict.map_err(|violation| violation.in_group(case.place))?;
    }
    Ok(())
}
