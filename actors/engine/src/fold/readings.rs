//! Files readings under their minutes, beside the servers that counted then.

use crate::state::member::Work;
use tidemark_events::BusyReading;
use tidemark_events::{Minute, Miss, Series, ServerId, Source};

use crate::rules::window::OLDEST_END_MINUTES;
use crate::rules::{overload, zero};
use crate::state::history::{Counted, Fine, Subject};
use crate::state::source::{Delivery, LONGEST_LAG_MINUTES};
use crate::{Group, Life, Member, Phase};

/// Kept whatever the rules need, so that a change of preset finds its windows filled.
const LEAST_HISTORY_MINUTES: u32 = 21;
/// A reading that changes by less than a twentieth was as good as final.
const REVISED_BY_ONE_IN: u128 = 20;

pub(super) fn take(
    group: &mut Group,
    source: Source,
    polled: Minute,
    all: &[Series],
    misses: &[Miss],
) {
    open_history(group, polled);
    let mut news = News::default();
    for series in all {
        take_series(group, series, polled, &mut news);
    }
    for miss in misses {
        group.cloud.misses.insert(miss.metric.clone(), miss.clone());
    }
    let state = match source {
        Source::Servers => &mut group.cloud.server_metrics,
        Source::LoadBalancer => &mut group.cloud.balancer_metrics,
        Source::NodeExporter | Source::Prometheus => return,
    };
    // A poll that the budget put off asked no server, and is due again next minute.
    if !all.is_empty() || misses.iter().any(|miss| !miss.servers.is_empty()) {
        state.polled_in = state.polled_in.max(Some(polled));
    }
    if let Some(lag_minutes) = news.lag_minutes {
        state.note(Delivery {
            polled_in: polled,
            lag_minutes,
            revises: (news.revised + news.confirmed > 0).then_some(news.revised > news.confirmed),
        });
    }
}

pub(super) fn take_work(group: &mut Group, read_in: Minute, readings: &[BusyReading]) {
    for reading in readings {
        let member = group
            .members
            .iter_mut()
            .find(|it| it.id() == Some(reading.server));
        let Some(member) = member else { continue };
        // No server is expected to answer while it boots.
        let is_unknown = reading.jobs.is_none() && !member.is_on_its_way();
        if let Some(managed) = &mut member.managed {
            let earlier = managed.work.as_ref().and_then(|it| it.unknown_since);
            let unknown_since = is_unknown.then_some(earlier.unwrap_or(group.at));
            managed.work = Some(Work {
                read_in,
                reading: reading.clone(),
                unknown_since,
            });
        }
    }
}

/// What the series that bring a new minute show of their source.
#[derive(Default)]
struct News {
    /// That of the latest one.
    lag_minutes: Option<u32>,
    /// How many changed the reading that was their newest, and how many kept it.
    revised: u32,
    confirmed: u32,
}

fn take_series(group: &mut Group, series: &Series, polled: Minute, news: &mut News) {
    let Series { metric, server, .. } = series;
    group.cloud.misses.remove(metric);
    // A series of no server is a total, or a simulation's, which is already for one vCPU.
    let (subject, cores) = match *server {
        Some(id) => (Subject::Server(id), cores_of(group, id)),
        None if group.is_total(metric) => (Subject::WholeGroup, 1),
        None => (Subject::EachServer, 1),
    };
    let history = &mut group.history;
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
fn cores_of(group: &Group, id: ServerId) -> u32 {
    let mut known = group
        .members
        .iter()
        .filter_map(|member| member.info.as_ref());
    known
        .find(|info| info.id == id)
        .map_or(0, |info| info.cores)
}

/// Makes sure that every minute up to `until` has a row.
pub(super) fn open_history(group: &mut Group, until: Minute) {
    if until < group.history.end() {
        return;
    }
    let longest_delay = LONGEST_LAG_MINUTES + 1;
    let kept_minutes =
        group.longest_window().max(LEAST_HISTORY_MINUTES) + OLDEST_END_MINUTES + longest_delay;
    group.history.forget_before(until - kept_minutes);
    for minute in group.history.end().through(until) {
        count_servers(group, minute);
    }
}

/// Notes the servers that count in `minute`, as they are now.
pub(super) fn count_servers(group: &mut Group, minute: Minute) {
    let mut servers: Vec<ServerId> = group.serving(minute).filter_map(Member::id).collect();
    let mut warming = Vec::new();
    let standing_in = servers.is_empty() && needs_stand_ins(group, minute);
    for member in &group.members {
        if standing_in && stands_in(group, member, minute) {
            servers.extend(member.id());
        } else if !standing_in && group.phase(member, minute) == Phase::Warming {
            warming.extend(member.id());
        }
    }
    servers.sort_unstable();
    group.history.count(
        minute,
        Counted {
            servers: servers.into(),
            standing_in,
            warming,
            may_be_none: zero::can_be_empty(group),
            other_targets: group
                .cloud
                .balancer
                .as_ref()
                .map_or(0, |it| it.healthy_other_targets),
        },
    );
}

/// Overload can fail every health check, and must still be able to add servers.
fn needs_stand_ins(group: &Group, minute: Minute) -> bool {
    let may_be_overloaded = |member: &Member| {
        (member.is_running() && matches!(member.life, Life::Unhealthy { .. }))
            || overload::is_overloaded(group, member, minute)
    };
    group.is_braked() || group.members.iter().any(may_be_overloaded)
}

fn stands_in(group: &Group, member: &Member, minute: Minute) -> bool {
    if member.is_on_its_way() {
        // Under the brake it cannot turn healthy, yet bears its share of the load.
        let shares_the_outage = group.is_braked() && overload::bears_load(group, member);
        return shares_the_outage || overload::is_overloaded(group, member, minute);
    }
    member.is_running() && member.is_capacity()
}
