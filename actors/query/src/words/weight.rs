//! Which events a person wants to hear of.

use tidemark_events::{Event, Refusal};

/// Whether a person following the group would want to hear of it.
pub fn is_noteworthy(event: &Event) -> bool {
    match event {
        Event::Decided(decision) => decision.acts(),
        Event::StepFailed { lasting, .. } | Event::ServerWaiting { lasting, .. } => *lasting,
        Event::BlueprintResolved { blueprint } => !blueprint.unusable.is_empty(),
        Event::LogCreated { .. }
        | Event::ProjectConfigured { .. }
        | Event::TariffRead { .. }
        | Event::InventoryRead { .. }
        | Event::InventoryMissed { .. }
        | Event::BalancerSeen { .. }
        | Event::SeedSeen { .. }
        | Event::HistoryRead(_)
        | Event::ServerChanged { .. }
        | Event::HealthChanged { .. }
        | Event::MetricsRead { .. }
        | Event::DecisionSkipped { .. }
        | Event::HoldBackChanged(_)
        | Event::ServerRequested { .. }
        | Event::ServerStarted { .. }
        | Event::RemovalStarted { .. }
        | Event::DrainCalled { .. }
        | Event::ServerDetached { .. }
        | Event::ShutdownRequested { .. }
        | Event::ShutdownSent { .. } => false,
        _ => true,
    }
}

/// Whether something has gone wrong that a person may have to mend.
pub fn is_trouble(event: &Event) -> bool {
    match event {
        Event::StrangersSeen { strangers } => !strangers.is_empty(),
        Event::RenewalEnded { failure } => failure.is_some(),
        Event::CreateRefused { refusal, .. } => *refusal != Refusal::Cancelled,
        Event::ServerDeleted { by_tidemark, .. } => !by_tidemark,
        Event::ServerWaiting { lasting, .. } => *lasting,
        Event::BlueprintResolved { blueprint } => !blueprint.unusable.is_empty(),
        Event::SettingsChanged(change) => change.file_conflict.is_some(),
        Event::ClockStepped(_)
        | Event::WarningRaised { .. }
        | Event::RateLimitHit { .. }
        | Event::TokenRejected { .. }
        | Event::BlueprintRefused { .. }
        | Event::InventoryMissed { .. }
        | Event::SeedLost
        | Event::MetricsWentStale { .. }
        | Event::BrakeEngaged { .. }
        | Event::ServerFailed { .. }
        | Event::StartFailed { .. }
        | Event::StepFailed { .. }
        | Event::WebhookSkipped { .. } => true,
        _ => false,
    }
}
