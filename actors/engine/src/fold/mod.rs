//! Folds a group's events into its state. It records outcomes and decides nothing.

mod activity;
mod health;
mod member;
mod orders;
mod readings;
mod servers;

use std::sync::Arc;

use tidemark_events::{Commit, Decision, Event, Metric, Minute, SettingsChange, Time};

use crate::{Group, forecast};
pub use health::apply_verdict;

pub(crate) fn apply(group: &mut Group, commit: &Commit) {
    group.at = commit.at;
    // A decision opens its commit, but was made on a group whose health had been judged.
    for event in &commit.events {
        health::apply_verdict(group, event, commit.at);
    }
    for record in commit.records() {
        group.seq = record.seq;
        apply_event(group, record.event, record.at);
        orders::apply(group, record.event, record.at);
    }
    group.history.settle();
}

fn apply_event(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::SettingsChanged(change) => change_settings(group, change, at.minute()),
        Event::InventoryRead { minute } => health::take_inventory(group, *minute),
        Event::MetricsRead {
            source,
            minute,
            series,
            misses,
        } => readings::take(group, *source, *minute, series, misses),
        Event::HistoryRead(past) => forecast::warm(group, past),
        Event::Decided(decision) => take_decision(group, decision),
        Event::DecisionSkipped { minute, cause } => {
            group.memory.last_minute = Some(*minute);
            group.memory.skipping = Some(*cause);
        }
        _ => {
            apply_to_cloud(group, event);
            apply_to_episodes(group, event, at.minute());
            servers::apply(group, event, at);
        }
    }
}

fn apply_to_cloud(group: &mut Group, event: &Event) {
    let cloud = &mut group.cloud;
    match event {
        Event::BlueprintResolved { blueprint } => {
            cloud.blueprint = Some(blueprint.clone());
            cloud.template_problems.clear();
            group.memory.refused = None;
            group.memory.failed_boots = None;
        }
        Event::BlueprintRefused { problems } => {
            cloud.blueprint = None;
            cloud.template_problems = problems.clone();
        }
        Event::TariffRead { tariff } => cloud.tariff = Some(tariff.clone()),
        Event::InventoryMissed { cause } => cloud.inventory_error = Some(cause.clone()),
        Event::BalancerSeen { balancer } => cloud.balancer = Some(balancer.clone()),
        Event::SeedSeen { seed } => {
            cloud.seed = Some(seed.clone());
            cloud.seed_lost = false;
        }
        Event::SeedLost => cloud.seed_lost = true,
        Event::StrangersSeen { strangers } => cloud.strangers = strangers.clone(),
        _ => {}
    }
}

fn apply_to_episodes(group: &mut Group, event: &Event, minute: Minute) {
    let episodes = &mut group.episodes;
    match event {
        Event::HoldBackStarted(hold_back) => {
            episodes.hold_backs.push((minute, (**hold_back).clone()))
        }
        Event::HoldBackChanged(hold_back) => {
            for (_, open) in &mut episodes.hold_backs {
                if open.cap == hold_back.cap {
                    *open = (**hold_back).clone();
                }
            }
        }
        Event::HoldBackEnded { cap } => episodes.hold_backs.retain(|(_, open)| open.cap != *cap),
        Event::MetricsWentStale { metric, since, .. } => {
            episodes.stale_since.insert(metric.clone(), *since);
        }
        Event::MetricsRestored { metric } => {
            episodes.stale_since.remove(metric);
        }
        Event::ScheduleStarted { servers, until } => {
            episodes.schedule = Some((*servers, *until));
            group.memory.last_change = minute;
        }
        Event::ScheduleEnded => {
            episodes.schedule = None;
            group.memory.last_change = minute;
        }
        _ => {}
    }
}

fn take_decision(group: &mut Group, decision: &Arc<Decision>) {
    activity::note(group, decision);
    if let Some(forecast) = &decision.forecast {
        forecast::learn(group, forecast);
    }
    if decision.size >= group.settings().max {
        group.memory.replacements_owed = 0;
    }
    group.memory.last_minute = Some(decision.minute);
    group.memory.skipping = None;
    group.memory.last_decision = Some(decision.clone());
}

fn change_settings(group: &mut Group, change: &Arc<SettingsChange>, minute: Minute) {
    let earlier = std::mem::replace(&mut group.config, change.clone());
    let (old, new) = (&earlier.settings, &change.settings);
    if old != new || group.settings_seq == 0 {
        group.memory.last_change = minute;
    }
    group.settings_seq = group.seq;
    if old.load_balancer != new.load_balancer || old.members != new.members {
        group.cloud.balancer = None;
    }
    if old.seed != new.seed {
        group.cloud.seed = None;
        group.cloud.seed_lost = false;
    }
    if old.template != new.template || old.seed != new.seed {
        group.cloud.blueprint = None;
        group.cloud.template_problems.clear();
    }
    for (name, query) in &old.queries {
        if new.queries.get(name) != Some(query) {
            group.history.forget_metric(&Metric::Query(name.clone()));
        }
    }
    let watched = &mut group.memory.watched_since;
    watched.retain(|metric, _| new.scale_out.iter().any(|rule| rule.metric == *metric));
    for rule in &new.scale_out {
        watched.entry(rule.metric.clone()).or_insert(minute);
    }
}
