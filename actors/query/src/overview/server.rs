//! One server as users see it.

use std::net::IpAddr;

use serde::Serialize;
use tidemark_engine::fleet::rollout;
use tidemark_engine::server::paid_hour::paid_until;
use tidemark_engine::server::{Purpose, StageName, busy, routing};
use tidemark_engine::{Group, Member, Phase};
use tidemark_events::{Amount, Health, Hook, ServerId, ServerName, Time};
use utoipa::ToSchema;

use crate::words;

#[derive(Debug, Serialize, ToSchema)]
pub struct ServerView {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = Option<u64>)]
    pub id: Option<ServerId>,
    pub managed: bool,
    #[schema(value_type = String)]
    pub phase: Phase,
    /// Where it is within its phase.
    pub stage: Option<&'static str>,
    #[schema(value_type = String)]
    pub health: Health,
    pub server_type: Option<String>,
    pub location: Option<String>,
    #[schema(value_type = Option<String>)]
    pub public_ipv4: Option<IpAddr>,
    #[schema(value_type = Option<String>)]
    pub public_ipv6: Option<IpAddr>,
    #[schema(value_type = Option<String>)]
    pub private_ip: Option<IpAddr>,
    #[schema(value_type = Option<String>)]
    pub created: Option<Time>,
    #[schema(value_type = Option<String>)]
    pub paid_until: Option<Time>,
    /// Null where it is not known.
    pub release: Option<String>,
    pub outdated: bool,
    pub maintenance: bool,
    pub protected: bool,
    /// What keeps a server from being healthy, or from leaving, where that is known.
    pub waiting_for: Option<String>,
    /// The hook that it waits for.
    #[schema(value_type = Option<String>)]
    pub hook: Option<Hook>,
    /// Under `busy`: whether it has work, or did not say. Null for a server that is not asked.
    pub busy: Option<bool>,
    #[schema(value_type = Option<f64>)]
    pub jobs: Option<Amount>,
}

impl ServerView {
    /// The phase, and what else a reader should know, in words.
    pub fn standing(&self) -> String {
        let flags = [
            (self.busy == Some(true) && self.jobs.is_some(), "busy"),
            (
                self.busy == Some(true) && self.jobs.is_none(),
                "may be busy",
            ),
            (self.busy == Some(false), "idle"),
            (self.outdated, "outdated"),
            (self.maintenance, "in maintenance"),
            (self.protected, "protected"),
        ];
        let flags = flags
            .into_iter()
            .filter_map(|(is, word)| is.then_some(word));
        let phase = self.phase.to_string().replace('_', " ");
        [&*phase]
            .into_iter()
            .chain(self.stage)
            .chain(flags)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The one address that a list shows.
    pub fn address(&self) -> Option<IpAddr> {
        self.public_ipv4.or(self.private_ip).or(self.public_ipv6)
    }

    pub fn of(group: &Group, member: &Member) -> Self {
        let info = member.info();
        let work = member.work();
        let is_asked = work.is_some() && busy::is_asked(&group.servers, member);
        Self {
            name: member.name.clone(),
            id: member.id(),
            managed: !member.is_own(),
            phase: group.servers.phase(member, group.at.minute()),
            stage: stage(member),
            health: member.health(),
            server_type: info.map(|it| it.server_type.clone()),
            location: info.map(|it| it.location.clone()),
            public_ipv4: info.and_then(|it| it.public_ipv4),
            public_ipv6: info.and_then(|it| it.public_ipv6),
            private_ip: info.and_then(|it| it.private_ip),
            created: info.map(|it| it.created),
            paid_until: info
                .filter(|_| !member.is_own())
                .map(|it| paid_until(it.created, group.at)),
            release: member.release.clone(),
            outdated: group.is_outdated(member) && !is_on_trial(group, member),
            maintenance: member.maintenance,
            protected: info.is_some_and(|it| it.protected),
            waiting_for: waiting_for(group, member),
            busy: is_asked.then(|| busy::may_have_work(&group.servers, member, group.at.minute())),
            jobs: work.filter(|_| is_asked).and_then(|it| it.reading.jobs),
            hook: member.awaited_hook().map(|run| run.hook),
        }
    }
}

fn waiting_for(group: &Group, member: &Member) -> Option<String> {
    if let Some(work) = member.work().filter(|_| !member.is_working_on())
        && let Some(wait) = busy::job_wait(&group.servers, member, group.at)
    {
        let how_long = match wait {
            busy::JobWait::WhileItHasOne => "until it is idle".into(),
            busy::JobWait::Until(until) => format!("until {} at most", until.minute().clock()),
        };
        return Some(format!(
            "it {}, and is waited for {how_long}",
            words::work(&work.reading)
        ));
    }
    if let Some(run) = member.awaited_hook().filter(|run| run.started.is_some()) {
        return Some(words::hook_wait(run));
    }
    if routing::Route::is_by_hook(group.setup()) {
        if routing::awaits_selector(member).is_some() {
            return Some("the route hook has not added it yet".into());
        }
        if member.stage_name() == Some(StageName::Detaching) {
            return Some("the route hook has not removed it yet".into());
        }
    }
    if routing::awaits_selector(member).is_some() {
        return Some("the load balancer's selector has not followed its labels yet".into());
    }
    member.waiting_for().cloned()
}

fn stage(member: &Member) -> Option<&'static str> {
    Some(match member.stage_name() {
        _ if member.is_on_its_way() && member.purpose() == Purpose::Drill => "a drill's",
        Some(StageName::Requested) => "requested",
        Some(StageName::Rebuilding) => "being rebuilt",
        Some(StageName::StartFailed) => "did not start",
        _ if member.is_on_its_way() && !member.is_running() => "booting",
        _ if member.is_on_its_way() => "not yet healthy",
        Some(StageName::Finished) => "finished",
        Some(StageName::Working) => "working out its paid hour",
        Some(StageName::Released) => "released",
        Some(StageName::Stopping) => "being deleted",
        _ if member.is_leaving() => "draining",
        _ => return None,
    })
}

/// A rollout's first server has an image that no other new server gets yet.
fn is_on_trial(group: &Group, member: &Member) -> bool {
    let rollout = group.fleet.ordered_rollout();
    let mut first = rollout
        .filter(|it| it.stage == rollout::Stage::First)
        .into_iter()
        .flat_map(|it| it.made(&group.servers));
    first.any(|it| it.name == member.name)
}
