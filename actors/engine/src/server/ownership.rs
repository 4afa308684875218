//! Which servers are Tidemark's to take away.

use tidemark_events::ServerInfo;

use super::routing;
use super::state::{Member, Setup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    Relabelled,
    Protected,
    Selected,
}

/// Whether the log and the server's labels both say that it is this group's.
pub fn owns(setup: &Setup, member: &Member) -> bool {
    member.managed().is_some_and(|it| setup.owns(&it.seen.info))
}

/// Why a managed server cannot be taken away now.
pub fn obstacle(setup: &Setup, member: &Member) -> Option<Obstacle> {
    obstacle_in(setup, member, member.info()?)
}

/// The same tests against what Hetzner said a moment ago.
pub fn may_destroy(setup: &Setup, member: &Member, fresh: &ServerInfo) -> bool {
    obstacle_in(setup, member, fresh).is_none()
}

pub fn may_remove(setup: &Setup, member: &Member) -> bool {
    owns(setup, member) && !member.maintenance && obstacle(setup, member).is_none()
}

fn obstacle_in(setup: &Setup, member: &Member, info: &ServerInfo) -> Option<Obstacle> {
    if member.is_own() || !setup.owns(info) {
        Some(Obstacle::Relabelled)
    } else if info.protected {
        Some(Obstacle::Protected)
    } else {
        routing::is_held(setup, member, info).then_some(Obstacle::Selected)
    }
}
