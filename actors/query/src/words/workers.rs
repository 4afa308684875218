//! Empty groups, off hours, and servers that have work.

use tidemark_engine::server::busy;
use tidemark_engine::size::zero;
use tidemark_engine::{Group, Member};
use tidemark_events::{Amount, BusyReading, Metric, Minute, Wake};

use super::{counted, figure, list};

/// Follows the server's name in a sentence.
pub fn work(reading: &BusyReading) -> String {
    match reading.jobs {
        Some(Amount(0)) => "is idle".into(),
        Some(jobs) => format!("has {}", counted(jobs, "job")),
        None => format!(
            "counts as busy, since {}",
            reading.cause.as_deref().unwrap_or("it gave no answer")
        ),
    }
}

/// Why scale-in could or could not take it.
pub fn work_of(group: &Group, member: &Member, minute: Minute) -> Option<String> {
    if !busy::is_asked(&group.servers, member) {
        return None;
    }
    let last = member.work();
    let state = match last {
        Some(it)
            if !it.reading.is_idle() || !busy::may_have_work(&group.servers, member, minute) =>
        {
            work(&it.reading)
        }
        _ => "counts as busy, since it has not been asked lately".into(),
    };
    Some(format!("{} {state}", member.name))
}

pub(super) fn woken(wake: &Wake) -> String {
    format!(
        "the group was empty and {} is at {}",
        wake.metric,
        figure(&wake.metric, wake.total)
    )
}

/// Such as "queue is above 0". `None` where only a schedule or an order wakes the group.
pub fn what_wakes(group: &Group) -> Option<String> {
    let limit = group.settings().wake_above;
    let above = |metric: &Metric| format!("{metric} is above {}", figure(metric, limit));
    let mut each: Vec<String> = zero::totals(group.setup())
        .map(|rule| above(&rule.metric))
        .collect();
    each.dedup();
    (!each.is_empty()).then(|| list(each, "or"))
}

pub fn off_hours(max: u32, until: Minute) -> String {
    format!(
        "off hours lower the ceiling to {} until {until}",
        counted(max, "server")
    )
}
