//! What Hetzner last said of a server.

use serde::{Deserialize, Serialize};
use tidemark_events::{Event, Health, Power, ServerInfo, Target, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub info: ServerInfo,
    pub health: Health,
    pub target: Target,
    /// For how many read minutes it has been switched off.
    pub minutes_off: u32,
    /// When it last failed, or its health, target, labels or protection changed.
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
            // It is read beside the server's other steps, which may know its labels better.
            Event::FirewallsRestored { info, .. } => {
                self.info.firewalls.clone_from(&info.firewalls)
            }
            Event::ServerAttached { .. } if self.target == Target::None => {
                self.target = Target::Direct
            }
            // Whatever an earlier run did, only one that has it shows that it has joined.
            Event::ServerListed { .. } => self.target = Target::None,
            Event::ServerDetached { .. } => {
                (self.health, self.target) = (Health::Unknown, Target::None)
            }
            _ => {}
        }
    }
}
