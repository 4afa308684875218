//! Detects a second daemon on a copy of the data folder. That daemon has this log's id, so the only
//! sign of it is that it undoes this daemon's work.

use serde::{Deserialize, Serialize};
use tidemark_events::{Event, Minute, ServerName, Target};

use crate::count::count;
use crate::server::{Exit, Servers};

const REVERSALS: u32 = 3;
pub const WITHIN_MINUTES: u32 = 15;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Twin {
    /// When someone recently undid a server's attach or detach, oldest first.
    pub(super) reversals: Vec<(Minute, ServerName)>,
    pub(super) is_warned_of: bool,
}

impl Twin {
    /// How often an attach or detach was undone recently, if that is too often. Each minute counts
    /// once, since one run of another tool may touch every server.
    pub fn too_many_reversals(&self, now: Minute) -> Option<u32> {
        let by_minute = self.reversals.chunk_by(|one, next| one.0 == next.0);
        let recent = count(by_minute.filter(|it| now <= it[0].0 + WITHIN_MINUTES));
        (recent >= REVERSALS).then_some(recent)
    }

    /// True from the read that shows a second daemon until the user runs `adopt`.
    pub fn is_suspected(&self, now: Minute) -> bool {
        self.is_warned_of || self.too_many_reversals(now).is_some()
    }

    pub(crate) fn note_reversal(&mut self, server: &ServerName, now: Minute) {
        self.reversals.retain(|it| now <= it.0 + WITHIN_MINUTES);
        self.reversals.push((now, server.clone()));
    }

    /// Drops the reversals of a server that cannot be attached again. Nobody detached that server:
    /// it was deleted, and may stay listed for a while.
    pub(super) fn note_failed_attach(&mut self, server: &ServerName) {
        self.reversals.retain(|it| it.1 != *server);
    }
}

/// Whether the event shows Tidemark's work undone. `servers` have not applied the event yet.
pub(crate) fn shows_a_reversal(servers: &Servers, event: &Event) -> bool {
    is_undone(servers, event) == Some(true)
}

fn is_undone(servers: &Servers, event: &Event) -> Option<bool> {
    let member = servers.member(event.server()?)?;
    let labelling = member.managed()?.route.labelling;
    Some(match event {
        Event::HealthChanged { target, .. } => match (member.exit(), member.target(), *target) {
            (Some(exit), Target::None, Target::Direct) => matches!(
                exit,
                Exit::Draining { .. } | Exit::Released | Exit::Stopping { .. }
            ),
            (Some(_), _, _) => false,
            (None, was, is) => was == Target::Direct && is == Target::None,
        },
        // Tidemark repeats a label change only if someone has undone the first.
        Event::ServerLabelled { .. } => labelling?.are_on,
        Event::ServerUnlabelled { .. } => !labelling?.are_on,
        _ => false,
    })
}
