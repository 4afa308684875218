//! Folds a group's events into its state. It records outcomes and decides nothing.

mod activity;
mod clock;
mod drill;
mod health;
mod hooks;
mod member;
mod orders;
mod placements;
mod readings;
mod servers;

use crate::rules::schedule::Bounds;
use std::sync::Arc;
use tidemark_events::Quantity;
use tidemark_events::Settings;

use tidemark_events::{Commit, Decision, Event, Metric, Minute, SettingsChange, Time};

use crate::state::cloud::CloudView;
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
        drill::apply(group, record.event, record.at);
        placements::apply(group, record.event, record.at);
        hooks::apply(group, record.event, record.at);
        apply_event(group, record.event, record.at);
        orders::apply(group, record.event, record.at);
        drill::follow_server(group, record.at);
    }
    group.history.settle();
}

fn apply_event(group: &mut Group, event: &Event, at: Time) {
    match event {
        Event::SettingsChanged(change) => change_settings(group, change, at),
        Event::GroupForgotten => group.is_forgotten = true,
        Event::ClockStepped(step) => clock::follow(group, *step),
        // A read that was under way when the clock stepped back is of a minute that is yet to come.
        Event::InventoryRead { minute }
        | Event::MetricsRead { minute, .. }
        | Event::BusyRead { minute, .. }
            if *minute > at.minute() => {}
        Event::InventoryRead { minute } => health::take_inventory(group, *minute),
        Event::MetricsRead {
            source,
            minute,
            series,
            misses,
        } => readings::take(group, *source, *minute, series, misses),
        Event::BusyRead { minute, servers } => readings::take_work(group, *minute, servers),
        Event::HistoryRead(past) => forecast::warm(group, past),
        Event::Decided(decision) => take_decision(group, decision),
        Event::DecisionSkipped { minute, cause } => {
            group.memory.last_minute = Some(*minute);
            if group.memory.skipping.replace(*cause).is_none() {
                group.since.skipping = at;
            }
        }
        _ => {
            group.warnings.apply(event, at);
            apply_to_cloud(group, event, at);
            apply_to_episodes(group, event, at.minute());
            servers::apply(group, event, at);
        }
    }
}

fn apply_to_cloud(group: &mut Group, event: &Event, at: Time) {
    let (cloud, since) = (&mut group.cloud, &mut group.since);
    match event {
        Event::BlueprintResolved { blueprint } => {
            cloud.blueprint = Some(blueprint.clone());
            cloud.template_problems.clear();
            since.blueprint = at;
        }
        Event::BlueprintRefused { problems } => {
            cloud.blueprint = None;
            cloud.template_problems = problems.clone();
            since.blueprint = at;
        }
        Event::TariffRead { tariff } => cloud.tariff = Some(tariff.clone()),
        Event::InventoryMissed { cause } => {
            if cloud.inventory_error.is_none() {
                since.inventory_error = at;
            }
            cloud.inventory_error = Some(cause.clone());
        }
        Event::BalancerSeen { balancer } => {
            if cloud.balancer.as_ref().map(|it| it.id) != Some(balancer.id) {
                since.balancer = at;
            }
            cloud.balancer = Some(balancer.clone());
        }
        Event::SeedSeen { seed } => {
            cloud.seed = Some(seed.clone());
            cloud.seed_lost = false;
        }
        Event::SeedLost => {
            cloud.seed_lost = true;
            since.seed_lost = at;
        }
        Event::StrangersSeen { strangers } => {
            if cloud.strangers.is_empty() {
                since.strangers = at;
            }
            cloud.strangers = strangers.clone();
        }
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
            episodes.scheduled.floor = Some((*servers, *until));
            group.memory.last_change = minute;
        }
        Event::OffHoursStarted { max, until } => {
            episodes.scheduled.off_hours = Some((*max, *until));
            group.memory.last_change = minute;
        }
        Event::OffHoursEnded => {
            episodes.scheduled.off_hours = None;
            group.memory.last_change = minute;
        }
        Event::ScheduleEnded => {
            episodes.scheduled.floor = None;
            group.memory.last_change = minute;
        }
        _ => {}
    }
}

fn take_decision(group: &mut Group, decision: &Arc<Decision>) {
    activity::note(group, decision);
    note_size(group, decision);
    // `auto` keeps the oldest servers whatever the load, so its size would only confirm itself.
    let used = decision
        .forecast
        .as_ref()
        .map_or(decision.size, |it| it.needs);
    group.memory.usage.note(decision.minute, used);
    if let Some(forecast) = &decision.forecast {
        forecast::learn(group, forecast);
    }
    if decision.size >= Bounds::under(group, group.episodes.scheduled, decision.minute).max {
        group.memory.replacements_owed = 0;
    }
    group.memory.last_minute = Some(decision.minute);
    group.memory.skipping = None;
    group.memory.decided_at = group.at;
    group.memory.last_decision = Some(decision.clone());
}

fn note_size(group: &mut Group, decision: &Decision) {
    let rate_cap = group.settings().rate_cap;
    let sizes = &mut group.memory.sizes;
    let Some(cap) = rate_cap.filter(|it| matches!(it.servers, Quantity::Percent(_))) else {
        return sizes.clear();
    };
    if sizes.last().is_none_or(|(_, size)| *size != decision.size) {
        sizes.push((decision.minute, decision.size));
    }
    let before_the_window =
        sizes.partition_point(|(minute, _)| *minute + cap.within <= decision.minute);
    sizes.drain(..before_the_window.saturating_sub(1));
}

fn change_settings(group: &mut Group, change: &Arc<SettingsChange>, at: Time) {
    let minute = at.minute();
    let earlier = std::mem::replace(&mut group.config, change.clone());
    let (old, new) = (&earlier.settings, &change.settings);
    if old != new || group.settings_seq == 0 {
        group.memory.last_change = minute;
    }
    group.settings_seq = group.seq;
    group.since.settings = at;
    if old.project != new.project {
        // Nothing that was read holds in another project. Managed servers forbid the move.
        group.cloud = CloudView::default();
        group.members.retain(|member| member.managed.is_some());
        group.placements = Default::default();
    }
    activity::follow_settings(&mut group.memory.activity, old, new);
    if old.load_balancer != new.load_balancer {
        group
            .cloud
            .balancer
            .take_if(|known| !new.load_balancer.as_ref().is_some_and(|it| known.is(it)));
    }
    if old.seed != new.seed {
        group.cloud.seed = None;
        group.cloud.seed_lost = false;
    }
    if old.template != new.template || old.seed != new.seed {
        group.cloud.blueprint = None;
        group.cloud.template_problems.clear();
        group.placements.choices.clear();
    }
    for (name, query) in &old.queries {
        if new.queries.get(name) != Some(query) {
            group.history.forget_metric(&Metric::Query(name.clone()));
        }
    }
    let measure = |it: &Settings| it.auto_metric().cloned().unwrap_or(Metric::Cpu);
    if measure(old) != measure(new) {
        group.forecaster.forget_the_load();
    }
    if old.busy != new.busy {
        for managed in group
            .members
            .iter_mut()
            .filter_map(|it| it.managed.as_mut())
        {
            managed.work = None;
        }
    }
    let watched = &mut group.memory.watched_since;
    watched.retain(|metric, _| new.scale_out.iter().any(|rule| rule.metric == *metric));
    for rule in &new.scale_out {
        watched.entry(rule.metric.clone()).or_insert(minute);
    }
}
