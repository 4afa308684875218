//! Files readings under their minutes, beside the servers that counted then.

use tidemark_events::{Minute, Miss, Series, ServerId, Source};

use crate::rules::window::OLDEST_END_MINUTES;
use crate::state::history::{Counted, Fine, Subject};
use crate::{Group, Member, Phase};

/// Kept whatever the rules need, so that a change of preset finds its windows filled.
const LEAST_HISTORY_MINUTES: u32 = 21;

pub(super) fn take(
    group: &mut Group,
    source: Source,
    polled: Minute,
    all: &[Series],
    misses: &[Miss],
) {
    open_history(group, polled);
    // A poll that the budget put off asked no server, and is due again next minute.
    let asked_a_server = !all.is_empty() || misses.iter().any(|miss| !miss.servers.is_empty());
    if source == Source::Servers && asked_a_server {
        group.cloud.servers_polled_in = group.cloud.servers_polled_in.max(Some(polled));
    }
    for series in all {
        take_series(group, series, polled);
    }
    for miss in misses {
        group.cloud.misses.insert(miss.metric.clone(), miss.clone());
    }
}

fn take_series(group: &mut Group, series: &Series, polled: Minute) {
    group.cloud.misses.remove(&series.metric);
    // A series of no server is a total, or a simulation's, which is already for one vCPU.
    let (subject, cores) = match series.server {
        Some(id) => (Subject::Server(id), cores_of(group, id)),
        None if group.is_total(&series.metric) => (Subject::WholeGroup, 1),
        None => (Subject::EachServer, 1),
    };
    for (minute, value) in series.from.through(polled).zip(&series.values) {
        if let Some(value) = value.and_then(|value| Fine::of_reading(&series.metric, value, cores))
        {
            group
                .history
                .record(&series.metric, subject, minute, value, minute == polled);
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
    let kept_minutes = group.longest_window().max(LEAST_HISTORY_MINUTES) + OLDEST_END_MINUTES;
    group.history.forget_before(until - kept_minutes);
    for minute in group.history.end().through(until) {
        count_servers(group, minute);
    }
}

/// Notes the servers that count in `minute`, as they are now.
pub(super) fn count_servers(group: &mut Group, minute: Minute) {
    let mut servers: Vec<ServerId> = group.serving(minute).filter_map(Member::id).collect();
    let mut warming = Vec::new();
    let standing_in = servers.is_empty() && group.is_braked();
    for member in &group.members {
        if standing_in && member.is_running() && member.is_capacity() && !member.is_on_its_way() {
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
        },
    );
}
