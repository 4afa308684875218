//! Which servers are Tidemark's to take away.

use super::labels;
use tidemark_events::ServerInfo;

use crate::{Group, Member};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    Relabelled,
    Protected,
    Selected,
}

/// Whether the log and the server's labels both say that it is this group's.
pub fn owns(group: &Group, member: &Member) -> bool {
    member.managed.is_some()
        && member
            .info
            .as_ref()
            .is_some_and(|info| info.owner.as_ref() == Some(&group.owner))
}

/// Why a managed server cannot be taken away now.
pub fn obstacle(group: &Group, member: &Member) -> Option<Obstacle> {
    let info = member.info.as_ref()?;
    if !owns(group, member) {
        Some(Obstacle::Relabelled)
    } else if info.protected {
        Some(Obstacle::Protected)
    } else {
        labels::is_held_by_a_selector(group, member).then_some(Obstacle::Selected)
    }
}

/// The same tests against what Hetzner said a moment ago.
pub fn may_destroy(group: &Group, member: &Member, fresh: &ServerInfo) -> bool {
    let member = Member {
        info: Some(fresh.clone()),
        ..member.clone()
    };
    owns(group, &member) && obstacle(group, &member).is_none()
}

pub fn may_remove(group: &Group, member: &Member) -> bool {
    owns(group, member) && !member.maintenance && obstacle(group, member).is_none()
}
