use super::hooks::Departed;
use std::net::IpAddr;
use std::sync::Arc;
use tidemark_events::Mode;
use tidemark_events::{Cap, Hook};

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Commit, Event, GroupName, LogId, Metric, Minute, Owner, Rule, Seq, ServerInfo, ServerName,
    ServerRef, Settings, SettingsChange, Source, Time,
};

use super::cloud::CloudView;
use super::episodes::{Episodes, Onsets};
use super::history::History;
use super::memory::Memory;
use super::orders::{Hold, Orders};
use super::placements::Placements;
use super::source::SourceState;
use super::warnings::Warnings;
use crate::forecast::Forecaster;
use crate::rules::placement;
use crate::{Member, Phase, count};

/// A group whose inventory is older than this decides nothing.
pub const OLDEST_INVENTORY_MINUTES: u32 = 3;

/// What the log says of one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The labels of its managed servers.
    pub owner: Owner,
    pub config: Arc<SettingsChange>,
    /// Those that the file has.
    pub hooks: Vec<Hook>,
    pub settings_seq: Seq,
    /// Its latest event.
    pub seq: Seq,
    pub at: Time,
    pub members: Vec<Member>,
    pub cloud: CloudView,
    pub history: History,
    pub memory: Memory,
    pub episodes: Episodes,
    pub orders: Orders,
    pub forecaster: Forecaster,
    pub placements: Placements,
    pub warnings: Warnings,
    pub since: Onsets,
    /// Whoever holds it is to drop it.
    pub is_forgotten: bool,
}

impl Group {
    /// A group begins with its first settings.
    pub fn found(log_id: &LogId, commit: &Commit) -> Option<Self> {
        let Some(Event::SettingsChanged(config)) = commit.events.first() else {
            return None;
        };
        let mut group = Self {
            owner: Owner {
                group: commit.group.clone()?,
                log: log_id.clone(),
            },
            config: config.clone(),
            hooks: Vec::new(),
            settings_seq: 0,
            seq: 0,
            at: commit.at,
            members: Vec::new(),
            cloud: CloudView::default(),
            history: History::default(),
            memory: Memory {
                decided_at: commit.at,
                ..Memory::default()
            },
            episodes: Episodes::default(),
            orders: Orders::default(),
            forecaster: Default::default(),
            placements: Placements::default(),
            warnings: Warnings::default(),
            since: Onsets::default(),
            is_forgotten: false,
        };
        group.apply(commit);
        Some(group)
    }

    pub fn apply(&mut self, commit: &Commit) {
        crate::fold::apply(self, commit);
    }

    pub fn name(&self) -> &GroupName {
        &self.owner.group
    }

    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    /// The latest minute that has a decision, or a record of why it has none.
    pub fn last_minute(&self) -> Option<Minute> {
        self.memory.last_minute
    }

    /// When Hetzner last refused a create, which may mean that the blueprint is out of date.
    pub fn last_refusal(&self) -> Option<Time> {
        let choices = self.placements.choices.iter();
        choices
            .filter_map(|choice| choice.refused.as_ref())
            .filter(|backoff| backoff.cap != Cap::Hook)
            .map(|backoff| backoff.since)
            .max()
    }

    /// `None` for the sources that answer with the present moment.
    pub fn source(&self, source: Source) -> Option<&SourceState> {
        match source {
            Source::Servers => Some(&self.cloud.server_metrics),
            Source::LoadBalancer => Some(&self.cloud.balancer_metrics),
            Source::NodeExporter | Source::Prometheus => None,
        }
    }

    pub fn delay_minutes(&self, source: Source) -> u32 {
        self.source(source).map_or(0, SourceState::delay_minutes)
    }

    /// Where probes and scrapes go: the load balancer's network, or else the template's first.
    pub fn address_of(&self, server: &ServerInfo) -> Option<IpAddr> {
        let of_balancer = self
            .cloud
            .balancer
            .iter()
            .flat_map(|it| it.networks.iter().copied());
        let of_template = self
            .cloud
            .blueprint
            .as_ref()
            .and_then(|it| it.first_network);
        server.address(of_balancer.chain(of_template))
    }

    pub fn member(&self, server: &ServerRef) -> Option<&Member> {
        self.members.iter().find(|member| member.is(server))
    }

    pub fn departed(&self, server: &ServerRef) -> Option<&Departed> {
        let mut departed = self.memory.departed.iter();
        departed.find(|it| Some(it.info.id) == server.id)
    }

    pub fn managed(&self) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(|member| member.managed.is_some())
    }

    /// In observe mode, only a drill makes write calls.
    pub fn may_act_on(&self, member: &Member) -> bool {
        self.settings().mode != Mode::Observe || member.is_drill()
    }

    /// Every server, in whatever phase.
    pub fn servers(&self) -> u32 {
        count(self.members.iter())
    }

    pub fn size(&self) -> u32 {
        count(self.members.iter().filter(|member| member.is_capacity()))
    }

    pub fn phase(&self, member: &Member, minute: Minute) -> Phase {
        member.phase(self.settings().warm_up, minute)
    }

    pub fn serving(&self, minute: Minute) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(move |member| self.phase(member, minute) == Phase::Serving)
    }

    pub fn counts_requests(&self) -> bool {
        self.settings().load_balancer.is_some()
            && self
                .cloud
                .balancer
                .as_ref()
                .is_none_or(|it| it.counts_requests)
    }

    pub fn scale_out_rules(&self) -> impl Iterator<Item = &Rule> {
        self.in_force(&self.settings().scale_out)
    }

    pub fn scale_in_rules(&self) -> impl Iterator<Item = &Rule> {
        self.in_force(&self.settings().scale_in)
    }

    /// A preset's `requests` rules lapse where nothing counts requests. The user's own never do.
    fn in_force<'a>(&self, rules: &'a [Rule]) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let dropped = self.drops_requests();
        rules
            .iter()
            .filter(move |rule| !(dropped && rule.metric == Metric::Requests))
    }

    pub fn drops_requests(&self) -> bool {
        self.settings().has_its_presets_rules() && !self.counts_requests()
    }

    /// Whether a rule reads this metric. Every scale-in metric also has a scale-out rule.
    pub fn reads(&self, metric: &Metric) -> bool {
        self.scale_out_rules().any(|rule| rule.metric == *metric)
    }

    /// Whether it was made from another image or template than a new server would be.
    pub fn is_outdated(&self, member: &Member) -> bool {
        if member.is_drill() {
            return false;
        }
        let (Some(today), Some(managed), Some(info)) =
            (&self.cloud.blueprint, &member.managed, &member.info)
        else {
            return false;
        };
        // What follows the seed does not count, or an upgrade from 0.1 would outdate servers.
        let wants_ipv6 = self
            .settings()
            .template
            .as_ref()
            .and_then(|it| it.public_ipv6);
        if wants_ipv6.is_some_and(|wanted| wanted != info.public_ipv6.is_some()) {
            return true;
        }
        let mut images = today
            .placements
            .iter()
            .map(|it| (it, placement::image_of(self, it)));
        match &managed.spec {
            Some(spec) => {
                spec.options != today.options
                    || !images.any(|(it, image)| {
                        it.is_same_choice(&spec.placement) && image == spec.placement.image
                    })
            }
            None => !images
                .any(|(it, image)| info.image == Some(image) && info.server_type == it.server_type),
        }
    }

    /// Whether its servers and their health were read recently enough to decide on.
    pub fn has_recent_inventory(&self, minute: Minute) -> bool {
        self.cloud
            .read_in
            .is_some_and(|read| minute < read + OLDEST_INVENTORY_MINUTES)
    }

    /// The servers that set the project's polling interval.
    pub fn staying(&self) -> u32 {
        count(self.members.iter().filter(|member| !member.is_leaving()))
    }

    /// The servers whose history is the group's: those that carry its load now.
    pub fn loaded_servers(&self) -> Vec<ServerInfo> {
        let bears = |member: &&Member| {
            member.is_running() && !member.is_leaving() && !member.is_on_its_way()
        };
        self.members
            .iter()
            .filter(bears)
            .filter_map(|member| member.info.clone())
            .collect()
    }

    /// Whether the metric is read for the whole group and then divided among its servers.
    pub fn is_total(&self, metric: &Metric) -> bool {
        self.settings().is_total(metric)
    }

    pub fn is_ephemeral(&self, member: &Member) -> bool {
        self.settings().ephemeral && member.managed.is_some()
    }

    /// Whether it has run, and then switched itself off as it was meant to.
    pub fn has_finished(&self, member: &Member) -> bool {
        self.is_ephemeral(member)
            && member.is_off()
            && member.managed.as_ref().is_some_and(|it| it.has_run)
    }

    pub fn longest_window(&self) -> u32 {
        let rules = self
            .settings()
            .scale_out
            .iter()
            .chain(&self.settings().scale_in);
        rules
            .map(|rule| rule.minutes + u32::from(rule.smoothed))
            .max()
            .unwrap_or(1)
    }

    /// Whether `auto` is in force and has not been given Hetzner's history yet.
    pub fn wants_history(&self) -> bool {
        let is_kept_by_hetzner = |metric: &Metric| self.source(metric.source()).is_some();
        self.settings()
            .auto_metric()
            .is_some_and(is_kept_by_hetzner)
            && !self.forecaster.is_warmed
    }

    /// A hold binds the decision of its last minute too, so that the shortest one still has an
    /// effect.
    pub fn hold_in(&self, minute: Minute) -> Option<&Hold> {
        self.orders
            .hold
            .as_ref()
            .filter(|hold| minute <= hold.until.minute())
    }

    pub fn is_frozen(&self, now: Time) -> bool {
        self.orders.frozen_until.is_some_and(|until| now < until)
    }

    pub fn is_successor(&self, name: &ServerName) -> bool {
        self.orders
            .renewal
            .as_ref()
            .is_some_and(|renewal| renewal.successors.contains(name))
    }

    /// Whether the log says that the brake is on.
    pub fn is_braked(&self) -> bool {
        self.episodes.brake_since.is_some()
    }
}
