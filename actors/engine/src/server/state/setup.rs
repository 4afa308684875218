//! What a group's servers have in common: the settings, and the cloud resources read for them.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidemark_events::{
    Balancer, Blueprint, Event, Hook, Metric, Owner, Problem, Rule, Seed, ServerInfo, Settings,
    SettingsChange, Tariff,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The labels of the group's managed servers.
    pub owner: Owner,
    pub config: Arc<SettingsChange>,
    /// The hooks that the configuration file defines.
    pub hooks: Vec<Hook>,
    /// The release that new servers get.
    pub release: Option<String>,
    pub balancer: Option<Balancer>,
    pub seed: Option<Seed>,
    pub seed_lost: bool,
    pub blueprint: Option<Blueprint>,
    pub template_problems: Vec<Problem>,
    pub tariff: Option<Tariff>,
}

impl Setup {
    pub(crate) fn new(owner: Owner, config: Arc<SettingsChange>) -> Self {
        Self {
            owner,
            config,
            hooks: Vec::new(),
            release: None,
            balancer: None,
            seed: None,
            seed_lost: false,
            blueprint: None,
            template_problems: Vec::new(),
            tariff: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    /// Whether the server's labels say that it is this group's, of this log.
    pub fn owns(&self, server: &ServerInfo) -> bool {
        server.owner.as_ref() == Some(&self.owner)
    }

    pub fn can_be_empty(&self) -> bool {
        self.settings().least_size() == 0 || self.settings().queue.is_some()
    }

    /// Where probes and scrapes go: the load balancer's network, or else the template's first.
    pub fn address_of(&self, server: &ServerInfo) -> Option<IpAddr> {
        let of_balancer = self.balancer.iter().flat_map(|it| &it.networks).copied();
        let of_template = self.blueprint.as_ref().and_then(|it| it.first_network);
        server.address(of_balancer.chain(of_template))
    }

    pub fn counts_requests(&self) -> bool {
        self.settings().load_balancer.is_some()
            && self.balancer.as_ref().is_none_or(|it| it.counts_requests)
    }

    pub fn drops_requests(&self) -> bool {
        self.settings().has_its_presets_rules() && !self.counts_requests()
    }

    pub fn scale_out_rules(&self) -> impl Iterator<Item = &Rule> {
        self.in_force(&self.settings().scale_out)
    }

    pub fn scale_in_rules(&self) -> impl Iterator<Item = &Rule> {
        self.in_force(&self.settings().scale_in)
    }

    /// Drops a preset's `requests` rules where nothing counts requests. The user's own rules stay.
    fn in_force<'a>(&self, rules: &'a [Rule]) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let dropped = self.drops_requests();
        rules
            .iter()
            .filter(move |rule| !(dropped && rule.metric == Metric::Requests))
    }

    /// Whether a rule reads this metric. Every scale-in metric also has a scale-out rule.
    pub fn reads(&self, metric: &Metric) -> bool {
        self.scale_out_rules().any(|rule| rule.metric == *metric)
    }

    pub fn longest_window(&self) -> u32 {
        let settings = self.settings();
        let rules = settings.scale_out.iter().chain(&settings.scale_in);
        rules
            .map(|rule| rule.minutes + u32::from(rule.smoothed))
            .max()
            .unwrap_or(1)
    }

    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::SettingsChanged(change) => self.change_settings(change),
            Event::HooksConfigured { hooks } => self.hooks.clone_from(hooks),
            Event::BlueprintResolved { blueprint } => {
                self.blueprint = Some(blueprint.clone());
                self.template_problems.clear();
            }
            Event::BlueprintRefused { problems } => {
                self.blueprint = None;
                self.template_problems.clone_from(problems);
            }
            Event::TariffRead { tariff } => self.tariff = Some(tariff.clone()),
            Event::BalancerSeen { balancer } => self.balancer = Some(balancer.clone()),
            Event::SeedSeen { seed } => (self.seed, self.seed_lost) = (Some(seed.clone()), false),
            Event::RolloutPassed { release } | Event::RolloutTurnedBack { release, .. } => {
                self.release.clone_from(release)
            }
            Event::SeedLost => self.seed_lost = true,
            _ => {}
        }
    }

    fn change_settings(&mut self, change: &Arc<SettingsChange>) {
        let earlier = std::mem::replace(&mut self.config, change.clone());
        let (old, new) = (&earlier.settings, &change.settings);
        if old.project != new.project {
            *self = Self {
                hooks: std::mem::take(&mut self.hooks),
                release: self.release.take(),
                ..Self::new(self.owner.clone(), change.clone())
            };
        }
        if old.load_balancer != new.load_balancer {
            self.balancer
                .take_if(|known| !new.load_balancer.as_ref().is_some_and(|it| known.is(it)));
        }
        if old.seed != new.seed {
            (self.seed, self.seed_lost) = (None, false);
        }
        if old.template != new.template || old.seed != new.seed {
            self.blueprint = None;
            self.template_problems.clear();
        }
    }
}
