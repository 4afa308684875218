//! Which servers Tidemark may remove.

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

/// Whether both the log and the server's labels say that the server is this group's.
pub fn owns(setup: &Setup, member: &Member) -> bool {
    member.managed().is_some_and(|it| setup.owns(&it.seen.info))
}

/// Why a managed server cannot be removed now.
pub fn obstacle(setup: &Setup, member: &Member) -> Option<Obstacle> {
    obstacle_in(setup, member, member.info()?)
}

/// Whether `fresh`, which was just read from Hetzner, shows no [`obstacle`].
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
