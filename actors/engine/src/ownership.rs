//! Which servers are Tidemark's to take away.

use tidemark_events::{ServerInfo, Target};

use crate::{Group, Member};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    Relabelled,
    Protected,
    Selected,
}

impl Obstacle {
    /// Follows the server's name in a sentence.
    pub fn explained(self) -> &'static str {
        match self {
            Self::Relabelled => {
                "has lost Tidemark's labels, so it is never removed; restore them or delete it yourself"
            }
            Self::Protected => {
                "is protected from deletion, so it stays until the protection is lifted"
            }
            Self::Selected => {
                "matches a label selector of the load balancer, so it cannot be drained and stays"
            }
        }
    }
}

impl Group {
    /// Whether the log and the server's labels both say that it is this group's.
    pub fn owns(&self, member: &Member) -> bool {
        member.managed.is_some()
            && member
                .info
                .as_ref()
                .is_some_and(|info| info.owner.as_ref() == Some(&self.owner))
    }

    /// Why a managed server cannot be taken away now.
    pub fn obstacle(&self, member: &Member) -> Option<Obstacle> {
        let info = member.info.as_ref()?;
        if !self.owns(member) {
            Some(Obstacle::Relabelled)
        } else if info.protected {
            Some(Obstacle::Protected)
        } else {
            (member.target == Target::Selected).then_some(Obstacle::Selected)
        }
    }

    /// The same tests against what Hetzner said a moment ago.
    pub fn may_destroy(&self, member: &Member, fresh: &ServerInfo) -> bool {
        let member = Member {
            info: Some(fresh.clone()),
            ..member.clone()
        };
        self.owns(&member) && self.obstacle(&member).is_none()
    }

    pub(crate) fn may_remove(&self, member: &Member) -> bool {
        self.owns(member) && !member.maintenance && self.obstacle(member).is_none()
    }
}
