use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantNames};

use crate::{
    AddCause, Balancer, Blueprint, Cap, Decision, Health, HoldBack, Keys, LogId, Metric, Minute,
    Miss, Mode, Placement, Problem, Reason, Refusal, RemoveCause, Seed, Series, ServerInfo,
    ServerRef, ServerSpec, Settings, Skip, Source, Step, Stranger, Target, Tariff, Time,
};

/// Everything that can be in the log.
#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    LogCreated {
        log_id: LogId,
    },
    DaemonStarted {
        version: String,
    },

    ProjectConfigured {
        reserve: u32,
        max_servers: Option<u32>,
    },
    PollingChanged {
        interval_minutes: u32,
        stretched: bool,
    },
    RateLimitHit {
        pool: Pool,
    },
    RateLimitCleared {
        pool: Pool,
    },
    TokenRejected {
        cause: String,
    },
    /// The fingerprint is a short hash, by which a restart knows the token again.
    TokenAccepted {
        fingerprint: String,
    },

    SettingsChanged(Arc<SettingsChange>),
    BlueprintResolved {
        blueprint: Blueprint,
    },
    BlueprintRefused {
        problems: Vec<Problem>,
    },
    TariffRead {
        tariff: Tariff,
    },

    InventoryRead {
        minute: Minute,
    },
    InventoryMissed {
        cause: String,
    },
    BalancerSeen {
        balancer: Balancer,
    },
    SeedSeen {
        seed: Seed,
    },
    SeedLost,
    StrangersSeen {
        strangers: Vec<Stranger>,
    },
    ServerJoined {
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
        health: Health,
        target: Target,
    },
    ServerLeft {
        server: ServerRef,
    },
    ServerChanged {
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
    },
    HealthChanged {
        server: ServerRef,
        health: Health,
        target: Target,
    },
    MetricsRead {
        source: Source,
        minute: Minute,
        series: Vec<Series>,
        misses: Vec<Miss>,
    },

    Decided(Arc<Decision>),
    DecisionSkipped {
        minute: Minute,
        cause: Skip,
    },
    HoldBackStarted(Box<HoldBack>),
    HoldBackChanged(Box<HoldBack>),
    HoldBackEnded {
        cap: Cap,
    },
    MetricsWentStale {
        metric: Metric,
        since: Minute,
        cause: Option<String>,
    },
    MetricsRestored {
        metric: Metric,
    },
    BrakeEngaged {
        unhealthy: u32,
        servers: u32,
    },
    BrakeLifted,
    ServerFailed {
        server: ServerRef,
    },

    ServerRequested {
        server: ServerRef,
        cause: AddCause,
    },
    PlacementRefused {
        server: ServerRef,
        placement: Placement,
        message: String,
    },
    CreateRefused {
        server: ServerRef,
        refusal: Refusal,
        message: String,
    },
    ServerCreated {
        server: ServerRef,
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
        #[serde(rename = "make")]
        spec: Option<Box<ServerSpec>>,
        actions: Vec<u64>,
    },
    ServerStarted {
        server: ServerRef,
    },
    StartFailed {
        server: ServerRef,
        message: String,
    },
    ServerAttached {
        server: ServerRef,
    },
    RemovalStarted {
        server: ServerRef,
        cause: RemoveCause,
    },
    DrainCalled {
        server: ServerRef,
    },
    DrainEnded {
        server: ServerRef,
        answered: bool,
        finished: bool,
    },
    ServerDetached {
        server: ServerRef,
    },
    ServerReleased {
        server: ServerRef,
    },
    ServerTakenBack {
        server: ServerRef,
        cause: AddCause,
    },
    ShutdownRequested {
        server: ServerRef,
    },
    ShutdownSent {
        server: ServerRef,
    },
    ServerDeleted {
        server: ServerRef,
        by_tidemark: bool,
    },
    /// `lasting` errors will not pass by themselves, so they are retried slowly.
    StepFailed {
        server: ServerRef,
        step: Step,
        message: String,
        lasting: bool,
    },
    ServerAdopted {
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
    },
    ServerDisowned {
        server: ServerRef,
    },

    OrderGiven {
        order: Order,
        by: Requester,
    },
    RenewalEnded {
        failure: Option<Reason>,
    },
    ScheduleStarted {
        servers: u32,
        until: Minute,
    },
    ScheduleEnded,
    WebhookSkipped {
        webhook: String,
        event: crate::Seq,
        cause: String,
    },
    HistoryRead(Box<crate::PastLoad>),
}

impl Event {
    /// The `type` of the JSON form.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn kinds() -> &'static [&'static str] {
        Self::VARIANTS
    }

    /// The server that it is about, where it names one without describing it.
    pub fn server(&self) -> Option<&ServerRef> {
        match self {
            Self::ServerLeft { server }
            | Self::HealthChanged { server, .. }
            | Self::ServerFailed { server }
            | Self::ServerRequested { server, .. }
            | Self::PlacementRefused { server, .. }
            | Self::CreateRefused { server, .. }
            | Self::ServerCreated { server, .. }
            | Self::ServerStarted { server }
            | Self::StartFailed { server, .. }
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
            | Self::ServerDisowned { server } => Some(server),
            _ => None,
        }
    }

    /// Whether it can change how many servers its project's groups have.
    pub fn changes_server_count(&self) -> bool {
        matches!(
            self,
            Self::SettingsChanged(_)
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

/// Hetzner meters actions apart from everything else.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pool {
    General,
    Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingsChange {
    pub settings: Settings,
    /// The keys that `settings` was resolved from.
    pub keys: Keys,
    /// The group's keys in the file when it was last read; `None` once it was taken out.
    pub file_keys: Option<Keys>,
    /// The keys that differ from the settings before.
    pub changed: Vec<String>,
    pub by: Requester,
}

impl SettingsChange {
    /// The same settings in another mode.
    pub fn with_mode(&self, mode: Mode, by: Requester) -> Self {
        let mut next = Self {
            changed: Vec::new(),
            by,
            ..self.clone()
        };
        next.settings.mode = mode;
        next.keys.0.insert("mode".into(), mode.to_string().into());
        if next.keys != self.keys {
            next.changed.push("mode".into());
        }
        next
    }
}

/// Who asked for a change, and through what.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requester {
    pub who: String,
    pub via: Channel,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    File,
    Cli,
    Api,
    Dashboard,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Scale { size: u32, until: Time },
    EndHold,
    Maintenance { server: ServerRef, on: bool },
    Freeze { until: Time },
    EndFreeze,
    Replace { servers: Vec<ServerRef> },
    Adopt,
    Retire { keep: bool },
}
