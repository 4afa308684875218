//! Files readings under their minutes, and applies the other events that affect the load.

use tidemark_events::{
    ClockStep, Event, Metric, Minute, Miss, Series, ServerId, Settings, Source, Time,
};

use super::figure::Fine;
use super::history::Subject;
use super::source::Delivery;
use super::state::Load;
use crate::server::{Member, Servers};

/// A reading that changes by less than a twentieth was as good as final.
const REVISED_BY_ONE_IN: u128 = 20;

impl Load {
    /// `servers` have not applied the event yet.
    pub(crate) fn apply(&mut self, servers: &Servers, event: &Event, at: Time) {
        match event {
            Event::MetricsRead {
                source,
                minute,
                series,
                misses,
            } => self.take(servers, *source, *minute, series, misses),
            Event::QueueRead {
                minute,
                total,
                fell_at,
            } => {
                self.queue.total = Some((*minute, *total));
                self.queue.fell_at = self.queue.fell_at.max(*fell_at);
            }
            Event::QueueDecided(decision) => {
                self.queue.fell_at = self.queue.fell_at.max(decision.read.fell_at)
            }
            Event::MetricsWentStale { metric, since, .. } => {
                self.stale_since.insert(metric.clone(), *since);
            }
            Event::MetricsRestored { metric } => {
                self.stale_since.remove(metric);
            }
            Event::ServerDeleted { server, .. } | Event::ServerLeft { server } => {
                self.forgive_unread(server.id, at.minute())
            }
            Event::Decided(decision) => {
                self.gaps
                    .note(&servers.setup, &self.watched_since, decision);
                if let Some(forecast) = &decision.forecast {
                    self.forecaster
                        .learn(&servers.setup, &self.history, forecast);
                }
            }
            Event::HistoryRead(past) => self.forecaster.warm(servers.settings(), past),
            Event::SettingsChanged(change) => {
                self.change_settings(servers.settings(), &change.settings, at.minute())
            }
            Event::ClockStepped(step) => self.follow_clock(*step),
            _ => {}
        }
    }

    /// Stops expecting per-server figures, for a group that has no server to give them.
    pub(crate) fn expect_no_figures_of_servers(&mut self, settings: &Settings, minute: Minute) {
        for (metric, since) in &mut self.watched_since {
            if !settings.is_total(metric) {
                *since = minute;
            }
        }
    }

    fn take(
        &mut self,
        servers: &Servers,
        source: Source,
        polled: Minute,
        all: &[Series],
        misses: &[Miss],
    ) {
        let mut news = News::default();
        for series in all {
            take_series(self, servers, series, polled, &mut news);
        }
        for miss in misses {
            self.misses.insert(miss.metric.clone(), miss.clone());
        }
        let mut missed = misses.iter().flat_map(|it| &it.servers);
        let is_partial = missed.any(|id| self.history.was_counted(*id, polled - 1));
        let state = match source {
            Source::Servers => &mut self.server_metrics,
            Source::LoadBalancer => &mut self.balancer_metrics,
            Source::NodeExporter | Source::Prometheus | Source::Command | Source::Url => return,
        };
        // A poll that the budget put off asked no server, and is due again next minute.
        if !all.is_empty() || misses.iter().any(|miss| !miss.servers.is_empty()) {
            state.polled_in = state.polled_in.max(Some(polled));
        }
        if let Some(lag_minutes) = news.lag_minutes {
            state.note(Delivery {
                polled_in: polled,
                lag_minutes,
                is_partial,
                revises: (news.revised + news.confirmed > 0)
                    .then_some(news.revised > news.confirmed),
            });
        }
    }

    /// Expects no figures for the minutes in which a departed server counted: it cannot be read.
    fn forgive_unread(&mut self, server: Option<ServerId>, now: Minute) {
        let mut minutes = self.history.start().through(now);
        if let Some(last) =
            minutes.rfind(|it| server.is_some_and(|id| self.history.was_counted(id, *it)))
        {
            self.gaps.expect_servers_from(last + 1);
        }
    }

    fn change_settings(&mut self, old: &Settings, new: &Settings, now: Minute) {
        if old.project != new.project {
            (self.server_metrics, self.balancer_metrics) = Default::default();
            self.misses.clear();
        }
        for (name, query) in &old.queries {
            if new.queries.get(name) != Some(query) {
                self.history.forget_metric(&Metric::Query(name.clone()));
            }
        }
        if old.queue != new.queue || old.queries != new.queries {
            self.queue.total = None;
        }
        let measure = |it: &Settings| it.auto_metric().cloned().unwrap_or(Metric::Cpu);
        if measure(old) != measure(new) {
            self.forecaster.forget_the_load();
        }
        let watched = &mut self.watched_since;
        watched.retain(|metric, _| new.scale_out.iter().any(|rule| rule.metric == *metric));
        for rule in &new.scale_out {
            watched.entry(rule.metric.clone()).or_insert(now);
        }
    }

    /// Drops all readings, to be read again: they may be filed under the wrong minutes.
    fn follow_clock(&mut self, step: ClockStep) {
        (self.history, self.queue) = Default::default();
        self.forecaster.follow_clock(step);
        self.gaps.follow_clock(step.to.minute());
        (self.server_metrics, self.balancer_metrics) = Default::default();
        for since in self.watched_since.values_mut() {
            *since = step.to.minute();
        }
        for since in self.stale_since.values_mut() {
            step.move_minute(since);
        }
    }
}

/// What the series that bring a new minute show of their source.
#[derive(Default)]
struct News {
    /// The largest lag of any series.
    lag_minutes: Option<u32>,
    /// How many series revised their previously newest reading, and how many confirmed it.
    revised: u32,
    confirmed: u32,
}

fn take_series(
    load: &mut Load,
    servers: &Servers,
    series: &Series,
    polled: Minute,
    news: &mut News,
) {
    let Series { metric, server, .. } = series;
    load.misses.remove(metric);
    // A series with no server is a total, or comes from a simulation and is already per vCPU.
    let (subject, cores) = match *server {
        Some(id) => (Subject::Server(id), cores_of(servers, id)),
        None if servers.settings().is_total(metric) => (Subject::WholeGroup, 1),
        None => (Subject::EachServer, 1),
    };
    let history = &mut load.history;
    let known = history.newest_reading(metric, *server);
    let (mut newest, mut read_again) = (None, None);
    for (minute, value) in series.from.through(polled).zip(&series.values) {
        let Some(value) = value.and_then(|value| Fine::of_reading(metric, value, cores)) else {
            continue;
        };
        history.record(metric, subject, minute, value, minute == polled);
        newest = Some(minute);
        if known.is_some_and(|(known, _)| known == minute) {
            read_again = Some(value);
        }
    }

    let Some(newest) = newest.filter(|newest| known.is_none_or(|(known, _)| known < *newest))
    else {
        return;
    };
    if server.is_some_and(|id| !history.was_counted(id, newest)) {
        return;
    }
    news.lag_minutes = news
        .lag_minutes
        .max(u32::try_from(polled.0 - newest.0).ok());
    if let (Some((_, old)), Some(new)) = (known, read_again)
        && old.max(new).0 > 0
    {
        match old.0.abs_diff(new.0) * REVISED_BY_ONE_IN > old.max(new).0 {
            true => news.revised += 1,
            false => news.confirmed += 1,
        }
    }
}

/// 0 for a server that the group does not know.
fn cores_of(servers: &Servers, id: ServerId) -> u32 {
    let mut known = servers.members.iter().filter_map(Member::info);
    known
        .find(|info| info.id == id)
        .map_or(0, |info| info.cores)
}
