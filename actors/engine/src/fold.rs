//! Folds a group's events. It records outcomes and never decides.

use std::sync::Arc;

use tidemark_events::{
    Amount, Commit, Event, Metric, Minute, Miss, Series, SettingsChange, Source, Time,
};

use crate::history::{Fine, Subject};
use crate::{Group, Member};

impl Group {
    pub fn apply(&mut self, commit: &Commit) {
        for record in commit.records() {
            (self.seq, self.at) = (record.seq, record.at);
            self.apply_event(record.event, record.at);
            self.follow_orders(record.event, record.at);
        }
        self.history.settle();
    }

    fn apply_event(&mut self, event: &Event, at: Time) {
        let cloud = &mut self.cloud;
        match event {
            Event::SettingsChanged(change) => self.change_settings(change, at.minute()),
            Event::BlueprintResolved { blueprint } => {
                cloud.blueprint = Some(blueprint.clone());
                cloud.template_problems.clear();
                (self.memory.refused, self.memory.failed_boots) = (None, None);
            }
            Event::BlueprintRefused { problems } => {
                (cloud.blueprint, cloud.template_problems) = (None, problems.clone())
            }
            Event::TariffRead { tariff } => cloud.tariff = Some(tariff.clone()),
            Event::InventoryRead { minute } => {
                cloud.inventory_error = None;
                self.take_health(*minute);
            }
            Event::InventoryMissed { cause } => cloud.inventory_error = Some(cause.clone()),
            Event::BalancerSeen { balancer } => cloud.balancer = Some(balancer.clone()),
            Event::SeedSeen { seed } => (cloud.seed, cloud.seed_lost) = (Some(seed.clone()), false),
            Event::HistoryRead(past) => self.warm_forecast(past),
            Event::SeedLost => cloud.seed_lost = true,
            Event::StrangersSeen { strangers } => cloud.strangers = strangers.clone(),
            Event::MetricsRead {
                source,
                minute,
                series,
                misses,
            } => self.take_readings(*source, *minute, series, misses),
            Event::Decided(decision) => {
                self.note_activity(decision);
                if let Some(forecast) = &decision.forecast {
                    self.learn(forecast);
                }
                if decision.size >= self.settings().max {
                    self.memory.replacements_owed = 0;
                }
                (self.memory.last_minute, self.memory.skipping) = (Some(decision.minute), None);
                self.memory.last_decision = Some(decision.clone());
            }
            Event::DecisionSkipped { minute, cause } => {
                (self.memory.last_minute, self.memory.skipping) = (Some(*minute), Some(*cause));
            }
            Event::HoldBackStarted(hold_back) => self
                .episodes
                .hold_backs
                .push((at.minute(), (**hold_back).clone())),
            Event::HoldBackChanged(hold_back) => {
                for (_, open) in self
                    .episodes
                    .hold_backs
                    .iter_mut()
                    .filter(|(_, open)| open.cap == hold_back.cap)
                {
                    *open = (**hold_back).clone();
                }
            }
            Event::HoldBackEnded { cap } => self
                .episodes
                .hold_backs
                .retain(|(_, open)| open.cap != *cap),
            Event::MetricsWentStale { metric, since, .. } => {
                _ = self.episodes.stale_since.insert(metric.clone(), *since)
            }
            Event::MetricsRestored { metric } => _ = self.episodes.stale_since.remove(metric),
            Event::BrakeEngaged { .. } => self.episodes.brake_since = Some(at.minute()),
            Event::BrakeLifted => self.episodes.brake_since = None,
            Event::ScheduleStarted { servers, until } => {
                (self.episodes.schedule, self.memory.last_change) =
                    (Some((*servers, *until)), at.minute());
            }
            Event::ScheduleEnded => {
                (self.episodes.schedule, self.memory.last_change) = (None, at.minute())
            }
            _ => self.apply_to_server(event, at),
        }
    }

    fn change_settings(&mut self, change: &Arc<SettingsChange>, minute: Minute) {
        let earlier = std::mem::replace(&mut self.config, change.clone());
        let (old, new) = (&earlier.settings, &change.settings);
        if old != new || self.settings_seq == 0 {
            self.memory.last_change = minute;
        }
        self.settings_seq = self.seq;
        if (&old.load_balancer, &old.members) != (&new.load_balancer, &new.members) {
            self.cloud.balancer = None;
        }
        if old.seed != new.seed {
            (self.cloud.seed, self.cloud.seed_lost) = (None, false);
        }
        if (&old.template, &old.seed) != (&new.template, &new.seed) {
            self.cloud.blueprint = None;
            self.cloud.template_problems.clear();
        }
        for (name, _) in old
            .queries
            .iter()
            .filter(|(name, query)| new.queries.get(*name) != Some(query))
        {
            self.history.forget_metric(&Metric::Query(name.clone()));
        }
        let watched = &self.memory.watched_since;
        let since = |metric: &Metric| {
            (
                metric.clone(),
                watched.get(metric).copied().unwrap_or(minute),
            )
        };
        self.memory.watched_since = new
            .scale_out
            .iter()
            .map(|rule| since(&rule.metric))
            .collect();
    }

    fn take_readings(&mut self, source: Source, polled: Minute, all: &[Series], misses: &[Miss]) {
        self.open_history(polled);
        // A poll that the budget put off asked no server, and is due again next minute.
        if source == Source::Servers
            && (!all.is_empty() || misses.iter().any(|miss| !miss.servers.is_empty()))
        {
            self.cloud.servers_polled_in = self.cloud.servers_polled_in.max(Some(polled));
        }
        for series in all {
            self.cloud.misses.remove(&series.metric);
            let subject = match series.server {
                Some(id) => Subject::Server(id),
                None if self.is_total(&series.metric) => Subject::WholeGroup,
                None => Subject::EachServer,
            };
            // A CPU series of no server is a simulation's, and is already for one vCPU.
            let cores = series.server.map_or(Some(1), |id| {
                self.members
                    .iter()
                    .find(|it| it.id() == Some(id))
                    .and_then(cores)
            });
            for (minute, value) in series.from.through(polled).zip(&series.values) {
                if let Some(value) =
                    value.and_then(|value| comparable(&series.metric, value, cores))
                {
                    self.history
                        .record(&series.metric, subject, minute, value, minute == polled);
                }
            }
        }
        self.cloud.misses.extend(
            misses
                .iter()
                .map(|miss| (miss.metric.clone(), miss.clone())),
        );
    }
}

fn cores(member: &Member) -> Option<u32> {
    member
        .info
        .as_ref()
        .map(|info| info.cores)
        .filter(|cores| *cores > 0)
}

/// Hetzner gives 100 for each busy vCPU, and sometimes a little more.
pub(crate) fn comparable(metric: &Metric, value: Amount, cores: Option<u32>) -> Option<Fine> {
    match metric {
        Metric::Cpu => Some(
            Fine::from(value)
                .divided(cores?)
                .min(Amount::whole(100).into()),
        ),
        _ => Some(value.into()),
    }
}
