//! A server that fails its health check while its CPU is pinned may be overloaded, not broken.
//! While no other server serves, a replacement would meet the same load, so the group grows
//! instead.

use tidemark_events::{Amount, Metric, Minute, Source};

use crate::load::Load;
use crate::load::history::OLDEST_END_MINUTES;
use crate::server::{Member, Servers, Setup, questions};

/// Lower than `PINNED_PERCENT`, which is for a mean, since one server's readings are noisy.
const PINNED: Amount = Amount::whole(90);

pub fn is_overloaded(servers: &Servers, load: &Load, member: &Member, minute: Minute) -> bool {
    (member.is_unhealthy() || member.is_on_its_way())
        && questions::bears_load(&servers.setup, member)
        && servers.serving(minute).next().is_none()
        && is_pinned(load, member, minute)
}

/// Whether the server's deadline is paused until others serve. Not if no rule would add any.
pub fn awaits_relief(servers: &Servers, load: &Load, member: &Member, minute: Minute) -> bool {
    is_overloaded(servers, load, member, minute) && is_load_past_a_threshold(&servers.setup, load)
}

fn is_pinned(load: &Load, member: &Member, minute: Minute) -> bool {
    let oldest = minute - (OLDEST_END_MINUTES + load.delay_minutes(Source::Servers));
    // Skip the newest reading if it may be provisional.
    let provisional = usize::from(load.server_metrics.is_revised);
    let newest_first = oldest.through(minute).rev();
    let mut readings =
        newest_first.filter_map(|it| load.history.reading(&Metric::Cpu, member.id(), it));
    readings
        .nth(provisional)
        .is_some_and(|cpu| cpu >= PINNED.into())
}

fn is_load_past_a_threshold(setup: &Setup, load: &Load) -> bool {
    if setup.settings().auto.is_some() {
        return true;
    }
    setup.scale_out_rules().any(|rule| {
        let Some(newest) = load.history.newest_figure(&rule.metric) else {
            return false;
        };
        let mut figures = (newest - 1)
            .through(newest)
            .filter_map(|it| load.history.figure(&rule.metric, it));
        figures.any(|figure| figure.value > rule.threshold.into())
    })
}
