//! Which servers' readings make up each minute's figure.

use tidemark_events::{Minute, ServerId};

use super::state::Group;
use crate::fleet::overload;
use crate::load::figure::{Counted, Size};
use crate::load::history::OLDEST_END_MINUTES;
use crate::load::source::LONGEST_LAG_MINUTES;
use crate::server::{Member, Phase, questions};

/// The least history that is kept, whatever the rules need, so that a new preset has full windows.
const LEAST_HISTORY_MINUTES: u32 = 21;

/// Makes sure that every minute up to `until` has a row.
pub(super) fn open_history(group: &mut Group, until: Minute) {
    if until < group.load.history.end() {
        return;
    }
    let longest_window = group.setup().longest_window().max(LEAST_HISTORY_MINUTES);
    let longest_delay = LONGEST_LAG_MINUTES + 2;
    let kept_minutes = longest_window + OLDEST_END_MINUTES + longest_delay;
    group.load.history.forget_before(until - kept_minutes);
    for minute in group.load.history.end().through(until) {
        count_servers(group, minute);
    }
}

/// Records the servers that count in `minute`, going by their current state.
pub(super) fn count_servers(group: &mut Group, minute: Minute) {
    let serving = group.servers.serving(minute);
    let mut servers: Vec<ServerId> = serving.filter_map(Member::id).collect();
    let mut warming = Vec::new();
    let standing_in = servers.is_empty() && needs_stand_ins(group, minute);
    for member in group.members() {
        if standing_in && stands_in(group, member, minute) {
            servers.extend(member.id());
        } else if !standing_in && group.servers.phase(member, minute) == Phase::Warming {
            warming.extend(member.id());
        }
    }
    servers.sort_unstable();
    let bears_load = |it: &&Member| it.is_leaving() && questions::bears_load(group.setup(), it);
    let leaving: Vec<ServerId> = group
        .managed()
        .filter(bears_load)
        .filter_map(Member::id)
        .collect();
    if servers.is_empty() {
        group.load.gaps.expect_servers_from(minute + 1);
    } else if standing_in {
        group.load.gaps.expect_serving_from(minute + 1);
    }
    let balancer = group.setup().balancer.as_ref();
    let counted = Counted {
        sizes: unlike_sizes(group, &servers, &leaving),
        servers: servers.into(),
        leaving,
        standing_in,
        warming,
        may_be_none: group.setup().can_be_empty(),
        other_targets: balancer.map_or(0, |it| it.healthy_other_targets),
    };
    group.load.history.count(minute, counted);
}

/// Empty if all of the group's servers have the same number of vCPUs. `counted` is sorted.
fn unlike_sizes(group: &Group, counted: &[ServerId], leaving: &[ServerId]) -> Vec<Size> {
    let size = |member: &Member| {
        let info = member.info()?;
        let bears_load = counted.binary_search(&info.id).is_ok() || leaving.contains(&info.id);
        bears_load.then(|| Size {
            server: info.id,
            cores: info.cores,
            is_own: member.is_own(),
        })
    };
    let mut cores = group
        .members()
        .iter()
        .filter_map(Member::info)
        .map(|it| it.cores);
    let first = cores.next();
    if cores.all(|it| Some(it) == first) {
        return Vec::new();
    }
    group.members().iter().filter_map(size).collect()
}

/// Whether running servers stand in when none serves. Overload can fail every health check, and the
/// group must still be able to scale out.
fn needs_stand_ins(group: &Group, minute: Minute) -> bool {
    let may_be_overloaded = |member: &Member| {
        (member.is_running() && member.is_unhealthy()) || is_overloaded(group, member, minute)
    };
    group.fleet.brake.is_engaged() || group.members().iter().any(may_be_overloaded)
}

fn stands_in(group: &Group, member: &Member, minute: Minute) -> bool {
    if member.is_on_its_way() {
        // Under the brake a new server cannot turn healthy, but takes its share of the load.
        let shares_the_outage =
            group.fleet.brake.is_engaged() && questions::bears_load(group.setup(), member);
        return shares_the_outage || is_overloaded(group, member, minute);
    }
    member.is_running() && member.is_capacity()
}

fn is_overloaded(group: &Group, member: &Member, minute: Minute) -> bool {
    overload::is_overloaded(&group.servers, &group.load, member, minute)
}
