//! When the brake may keep a group from growing.

use chrono::TimeDelta;
use tidemark_events::{Event, Settings};

use super::Case;
use super::roster::Read;
use crate::fault_log::Instant;

/// Whether a server that was added under the brake has turned unhealthy too, or never came up.
pub(super) fn has_relief_failed(case: &Case<'_>, settings: &Settings, read: &Read) -> bool {
    let is_engaged = |event: &Event| matches!(event, Event::BrakeEngaged { .. }).then_some(());
    let Some((engaged, ())) = case.claims.last(read.at, is_engaged) else {
        return false;
    };
    let deadline = TimeDelta::seconds(settings.readiness_deadline.0.into());
    let ailing = read.members.possibly.difference(&read.healthy.surely);
    ailing.copied().any(|id| {
        added_at(case, id, read.at).is_some_and(|added| {
            let mut since = case
                .roster
                .reads
                .iter()
                .filter(|it| (added..read.at).contains(&it.at));
            added >= engaged
                && (read.at - added >= deadline
                    || since.any(|it| it.healthy.possibly.contains(&id)))
        })
    })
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
