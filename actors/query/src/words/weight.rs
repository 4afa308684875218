//! Which events a person wants to hear of.

use tidemark_events::{Event, Hook, HookOutcome, Refusal};

/// Whether a person following the group would want to hear of it.
pub fn is_noteworthy(event: &Event) -> bool {
    match event {
        Event::Decided(decision) => decision.acts(),
        // These follow each failure of `before_create`, which is once a minute.
        Event::HookStarted {
            server,
            hook: Hook::AfterDelete,
            ..
        }
        | Event::HookEnded {
            server,
            hook: Hook::AfterDelete,
            outcome: HookOutcome::Succeeded,
            ..
        } if server.id.is_none() => false,
        // A hook that keeps failing is told of once. A refused create tells of `before_create`.
        Event::HookStarted { attempt, .. } => *attempt == 1,
        Event::HookEnded {
            outcome: HookOutcome::Succeeded,
            ..
        } => true,
        Event::HookEnded {
            hook,
            attempt,
            given_up,
            ..
        } => *hook != Hook::BeforeCreate && (*attempt == 1 || *given_up),
        Event::StepFailed { lasting, .. } | Event::ServerWaiting { lasting, .. } => *lasting,
        Event::BlueprintResolved { blueprint } => !blueprint.unusable.is_empty(),
        Event::LogCreated { .. }
        | Event::FileApplied { .. }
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
        | Event::BusyRead { .. }
        | Event::QueueRead { .. }
        | Event::ExchangeTried { .. }
        | Event::ServerListed { .. }
        | Event::ServerUnlisted { .. }
        | Event::CreateRefused {
            refusal: Refusal::Exchange,
            ..
        }
        | Event::RebuildRequested { .. }
        | Event::DecisionSkipped { .. }
        | Event::HoldBackChanged(_)
        | Event::ServerRequested { .. }
        | Event::ServerStarted { .. }
        | Event::RemovalStarted { .. }
        | Event::DrainCalled { .. }
        | Event::DrillServerReady { .. }
        | Event::DrillMeasured { .. }
        | Event::ServerDetached { .. }
        | Event::ShutdownRequested { .. }
        | Event::FirewallsPinned { .. }
        | Event::FirewallsUnpinned { .. }
        | Event::ShutdownSent { .. } => false,
        _ => true,
    }
}

/// Whether something has gone wrong that a person may have to mend.
pub fn is_trouble(event: &Event) -> bool {
    match event {
        Event::StrangersSeen { strangers } => !strangers.is_empty(),
        Event::DrillEnded { failure, .. } => failure.is_some(),
        Event::RenewalEnded { failure } => failure.is_some(),
        Event::HookEnded { outcome, .. } => *outcome != HookOutcome::Succeeded,
        Event::ServerCreated { spec, .. } => {
            spec.as_ref().is_some_and(|it| it.outside_placement_groups)
        }
        Event::CreateRefused { refusal, .. } => {
            !matches!(refusal, Refusal::Cancelled | Refusal::Exchange)
        }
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
        | Event::DrainWindowRanOut { .. }
        | Event::RouteFailed { .. }
        | Event::RolloutTurnedBack { .. }
        | Event::SeedLost
        | Event::MetricsWentStale { .. }
        | Event::BrakeEngaged { .. }
        | Event::ServerFailed { .. }
        | Event::StartFailed { .. }
        | Event::StepFailed { .. }
        | Event::FirewallsRestored { .. }
        | Event::WebhookSkipped { .. } => true,
        _ => false,
    }
}
