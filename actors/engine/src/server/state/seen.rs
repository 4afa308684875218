//! What Hetzner last said of a server.

use serde::{Deserialize, Serialize};
use tidemark_events::{Event, Health, Power, ServerInfo, Target, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub info: ServerInfo,
    pub health: Health,
    pub target: Target,
    /// For how many minutes the server has been off, counting only minutes with a read.
    pub minutes_off: u32,
    /// When the server last failed, or its health, target, owner labels or protection changed.
    pub changed_at: Time,
}

impl Seen {
    /// A server whose health has not been read yet.
    pub(crate) fn of(info: &ServerInfo) -> Self {
        Self {
            info: info.clone(),
            health: Health::Unknown,
            target: Target::None,
            minutes_off: 0,
            changed_at: Time::default(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.info.power == Power::Running
    }

    pub fn is_off(&self) -> bool {
        self.info.power == Power::Off
    }

    pub(crate) fn follow(&mut self, event: &Event, at: Time) {
        match event {
            Event::HealthChanged { health, target, .. } => {
                (self.health, self.target, self.changed_at) = (*health, *target, at)
            }
            Event::ServerChanged { info } => {
                if self.info.protected != info.protected || self.info.owner != info.owner {
                    self.changed_at = at;
                }
                self.info = (**info).clone();
            }
            Event::ServerLabelled { info, .. }
            | Event::ServerUnlabelled { info, .. }
            | Event::ServerRebuilt { info, .. } => self.info = (**info).clone(),
            // Take only the firewalls: a concurrent step may have read newer labels.
            Event::FirewallsRestored { info, .. } => {
                self.info.firewalls.clone_from(&info.firewalls)
            }
            Event::ServerAttached { .. } if self.target == Target::None => {
                self.target = Target::Direct
            }
            // Only a new `route` run that includes the server shows that it has joined.
            Event::ServerListed { .. } => self.target = Target::None,
            Event::ServerDetached { .. } => {
                (self.health, self.target) = (Health::Unknown, Target::None)
            }
            _ => {}
        }
    }
}
