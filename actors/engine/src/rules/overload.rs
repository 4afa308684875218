//! A server that fails its health check while its CPU is pinned may be overloaded, not broken.
//! While no other server serves, a replacement would meet the same load, so the group grows
//! instead.

use tidemark_events::{Amount, Metric, Minute, Source, Target};

use super::window::OLDEST_END_MINUTES;
use crate::{Group, Life, Member};

/// Lower than a mean that hides load, since one server's readings are noisy.
const PINNED: Amount = Amount::whole(90);

pub fn is_overloaded(group: &Group, member: &Member, minute: Minute) -> bool {
    matches!(member.life, Life::Unhealthy { .. } | Life::OnItsWay { .. })
        && bears_load(group, member)
        && group.serving(minute).next().is_none()
        && is_pinned(group, member, minute)
}

pub fn bears_load(group: &Group, member: &Member) -> bool {
    let takes_traffic = member.target != Target::None || group.settings().load_balancer.is_none();
    member.is_running() && takes_traffic
}

/// Whether its deadline waits for others to serve. It does not if no rule would ever add them.
pub fn awaits_relief(group: &Group, member: &Member, minute: Minute) -> bool {
    is_overloaded(group, member, minute) && is_load_past_a_threshold(group)
}

fn is_pinned(group: &Group, member: &Member, minute: Minute) -> bool {
    let oldest = minute - (OLDEST_END_MINUTES + group.delay_minutes(Source::Servers));
    // A source's newest reading may be provisional, and then the one before it tells.
    let provisional = usize::from(group.cloud.server_metrics.is_revised);
    let newest_first = oldest.through(minute).rev();
    let mut readings =
        newest_first.filter_map(|it| group.history.reading(&Metric::Cpu, member.id(), it));
    readings
        .nth(provisional)
        .is_some_and(|cpu| cpu >= PINNED.into())
}

fn is_load_past_a_threshold(group: &Group) -> bool {
    if group.settings().auto.is_some() {
        return true;
    }
    group.scale_out_rules().any(|rule| {
        let Some(newest) = group.history.newest_figure(&rule.metric) else {
            return false;
        };
        let mut figures = (newest - 1)
            .through(newest)
            .filter_map(|it| group.history.figure(&rule.metric, it));
        figures.any(|figure| figure.value > rule.threshold.into())
    })
}
