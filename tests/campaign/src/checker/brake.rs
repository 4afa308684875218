//! When the brake may keep a group from growing.

use chrono::TimeDelta;
use tidemark_events::{Event, Settings};

use super::Case;
use super::roster::Read;
use crate::fault_log::Instant;

/// Whether a server that was added under the brake has turned unhealthy too, or never came up.
pub(super) fn has_relief_failed(case: &Case<'_>, settings: &Settings, read: &Read) -> bool {
    let deadline = TimeDelta::seconds(settings.readiness_deadline.0.into());
    let ailing = read.members.possibly.difference(&read.healthy.surely);
    ailing.copied().any(|id| {
        added_at(case, id, read.at).is_some_and(|added| {
            let mut since = case
                .roster
                .reads
                .iter()
                .filter(|it| (added..read.at).contains(&it.at));
            was_braked(case, added)
                && (read.at - added >= deadline
                    || since.any(|it| it.healthy.possibly.contains(&id)))
        })
    })
}

fn was_braked(case: &Case<'_>, at: Instant) -> bool {
    let last = case.claims.last(at, |event| match event {
        Event::BrakeEngaged { .. } => Some(true),
        Event::BrakeLifted => Some(false),
        _ => None,
    });
    last.is_some_and(|(_, is_on)| is_on)
}

fn added_at(case: &Case<'_>, id: u64, by: Instant) -> Option<Instant> {
    let name = &case.server(id)?.name;
    let added = case.claims.last(by, |event| match event {
        Event::ServerRequested { server, .. } | Event::ServerTakenBack { server, .. } => {
            (*server.name == **name).then_some(())
        }
        _ => None,
    });
    added.map(|(at, ())| at)
}
