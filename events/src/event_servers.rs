//! Which servers an event is about.

use crate::{AddCause, Event, ServerName, ServerRef};

impl Event {
    /// The server that the event is about, if the event has a `server` field.
    pub fn server(&self) -> Option<&ServerRef> {
        match self {
            Self::ServerLeft { server }
            | Self::HealthChanged { server, .. }
            | Self::ServerFailed { server }
            | Self::ServerExitedEarly { server }
            | Self::ServerReused { server, .. }
            | Self::RebuildRequested { server, .. }
            | Self::ServerRebuilt { server, .. }
            | Self::ExchangeTried { server, .. }
            | Self::ServerListed { server }
            | Self::ServerUnlisted { server }
            | Self::DeployRequested { server, .. }
            | Self::ServerRequested { server, .. }
            | Self::PlacementRefused { server, .. }
            | Self::CreateRefused { server, .. }
            | Self::ServerCreated { server, .. }
            | Self::ServerStarted { server }
            | Self::StartFailed { server, .. }
            | Self::ServerWaiting { server, .. }
            | Self::ServerAttached { server }
            | Self::RemovalStarted { server, .. }
            | Self::DrainCalled { server }
            | Self::DrainEnded { server, .. }
            | Self::ServerDetached { server }
            | Self::ServerReleased { server }
            | Self::ServerTakenBack { server, .. }
            | Self::ShutdownRequested { server }
            | Self::ShutdownSent { server }
            | Self::ServerDeleted { server, .. }
            | Self::StepFailed { server, .. }
            | Self::ServerLabelled { server, .. }
            | Self::ServerUnlabelled { server, .. }
            | Self::FirewallsPinned { server, .. }
            | Self::FirewallsUnpinned { server }
            | Self::FirewallsRestored { server, .. }
            | Self::ServerFoundIdle { server }
            | Self::DrillServerReady { server }
            | Self::DrillMeasured { server, .. }
            | Self::DrainWindowRanOut { server }
            | Self::HookStarted { server, .. }
            | Self::HookEnded { server, .. }
            | Self::ServerDisowned { server } => Some(server),
            _ => None,
        }
    }

    /// The server that the event adds to the group, by the name it will serve under, and the cause.
    pub fn addition(&self) -> Option<(&ServerName, AddCause)> {
        match self {
            Self::ServerRequested { server, cause, .. }
            | Self::ServerTakenBack { server, cause } => Some((&server.name, *cause)),
            Self::ServerReused { name, cause, .. } => Some((name, *cause)),
            _ => None,
        }
    }

    /// The server that a decision adds or removes with this event.
    pub fn added_or_removed(&self) -> Option<&ServerName> {
        match self {
            Self::RemovalStarted { server, .. } => Some(&server.name),
            _ => self.addition().map(|(name, _)| name),
        }
    }

    /// Whether the event can change how many servers the project's groups have.
    pub fn changes_server_count(&self) -> bool {
        matches!(
            self,
            Self::SettingsChanged(_)
                | Self::GroupForgotten
                | Self::ServerJoined { .. }
                | Self::ServerLeft { .. }
                | Self::ServerRequested { .. }
                | Self::CreateRefused { .. }
                | Self::ServerDeleted { .. }
                | Self::ServerAdopted { .. }
                | Self::ServerDisowned { .. }
        )
    }
}
