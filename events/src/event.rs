use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantNames};

use crate::{
    AddCause, Balancer, Blueprint, BusyReading, Cap, ClockStep, Decision, DrillFailure, Health,
    HoldBack, Hook, HookOutcome, LogId, Measurements, Metric, Minute, Miss, Order, Placement,
    Problem, Reason, Refusal, RemoveCause, Requester, Seed, Series, ServerInfo, ServerRef,
    ServerSpec, SettingsChange, Skip, Source, Step, Stranger, Target, Tariff, Warning, WarningKind,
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
    /// The only event whose time may be before that of the one before it.
    ClockStepped(ClockStep),
    WarningRaised {
        warning: Warning,
    },
    WarningCleared {
        warning: WarningKind,
    },

    ProjectConfigured {
        reserve: u32,
        max_servers: Option<u32>,
    },
    PollingChanged {
        interval_minutes: u32,
        stretched: bool,
        /// Between two reads of a load balancer's metrics, where a rule reads them and where none
        /// does.
        #[serde(default = "crate::one")]
        balancer_minutes: u32,
        #[serde(default = "crate::one")]
        unread_balancer_minutes: u32,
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
    /// It is out of the file, and has no managed server.
    GroupForgotten,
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
        cause: Option<Reason>,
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
        /// Where it is to go, in a group that is spread.
        #[serde(default)]
        location: Option<String>,
    },
    PlacementRefused {
        server: ServerRef,
        placement: Placement,
        message: String,
        /// `None` is lack of stock.
        #[serde(default)]
        refusal: Option<Refusal>,
    },
    CreateRefused {
        server: ServerRef,
        refusal: Refusal,
        message: String,
        /// The last choice that was tried. `None` where the refusal would meet any.
        #[serde(default)]
        placement: Option<Placement>,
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
    /// What keeps a new server from being healthy has changed.
    ServerWaiting {
        server: ServerRef,
        waiting_for: String,
        /// The answer suggests a wrong setting, and not a server that is still starting.
        lasting: bool,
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

    /// It has the labels by which the load balancer selects it.
    ServerLabelled {
        server: ServerRef,
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
    },
    ServerUnlabelled {
        server: ServerRef,
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
    },
    /// They are to be attached by id, before the labels that bring them come off.
    FirewallsPinned {
        server: ServerRef,
        firewalls: Vec<u64>,
    },
    /// Its labels bring them now.
    FirewallsUnpinned {
        server: ServerRef,
    },
    /// Someone had detached them.
    FirewallsRestored {
        server: ServerRef,
        firewalls: Vec<u64>,
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
    },

    /// The hooks that the file has for the group.
    HooksConfigured {
        hooks: Vec<Hook>,
    },
    HookStarted {
        server: ServerRef,
        hook: Hook,
        attempt: u32,
    },
    HookEnded {
        server: ServerRef,
        hook: Hook,
        attempt: u32,
        outcome: HookOutcome,
        exit_code: Option<i32>,
        /// It has failed for too long to be tried again.
        given_up: bool,
    },

    BusyRead {
        minute: Minute,
        servers: Vec<BusyReading>,
    },
    /// Its paid hour is nearly over and it has no job, so its removal goes on.
    ServerFoundIdle {
        server: ServerRef,
    },
    OffHoursStarted {
        max: u32,
        until: Minute,
    },
    OffHoursEnded,
    /// It must go, and is shut down although it may still have a job.
    DrainWindowRanOut {
        server: ServerRef,
    },
    DaemonStopped,
    /// A drill's server has passed the `ready` probe.
    DrillServerReady {
        server: ServerRef,
    },
    DrillMeasured {
        server: ServerRef,
        measured: Measurements,
    },
    /// The process that ran it ended, so what is left of it is only cleared away.
    DrillInterrupted,
    DrillEnded {
        failure: Option<DrillFailure>,
        /// Neither a `ready` probe nor a load balancer found the application working.
        #[serde(default)]
        untested: bool,
    },
    /// A daemon on a shared log has taken the lease. `leader` is its address.
    LeaderChanged {
        leader: String,
        epoch: u64,
        version: String,
    },
    /// The settings of a shared log now follow this file, which the daemon with this id has.
    FileApplied {
        fingerprint: String,
        daemon: String,
    },
    /// An ephemeral server switched itself off soon after its start, with no sign of any work.
    ServerExitedEarly {
        server: ServerRef,
    },

    /// What the minute's decision grows by under `queue`: the lowest total of the last `delay`.
    QueueRead {
        minute: Minute,
        total: crate::Amount,
        fell_at: Option<crate::Time>,
    },
    QueueDecided(Box<crate::QueueDecision>),
    /// A finished server is to be rebuilt, and has this name from now on.
    ServerReused {
        server: ServerRef,
        name: crate::ServerName,
        cause: AddCause,
    },
    RebuildRequested {
        server: ServerRef,
        #[serde(rename = "make")]
        spec: Box<ServerSpec>,
    },
    ServerRebuilt {
        server: ServerRef,
        #[serde(rename = "facts")]
        info: Box<ServerInfo>,
    },
    /// The requested `server` is tried as this cheaper choice alone, to relieve a dear one.
    ExchangeTried {
        server: ServerRef,
        replaces: ServerRef,
        placement: Placement,
    },
    /// The dear servers stay beside their successors.
    ExchangeDropped,
    /// It is ready, so the `route` hook gets it from its next run on.
    ServerListed {
        server: ServerRef,
    },
    ServerUnlisted {
        server: ServerRef,
    },
    /// A run of the `route` hook has succeeded, with another list than before or after a failure.
    RouteApplied {
        servers: Vec<crate::ServerName>,
    },
    /// `None` for a run that has not ended after a minute.
    RouteFailed {
        exit: Option<crate::HookExit>,
    },
    /// It is this server's turn to get the `deploy` hook.
    DeployRequested {
        server: ServerRef,
        release: String,
    },
    /// A rollout's first server has stayed well, so new servers get its release and image from now on.
    RolloutPassed {
        release: Option<String>,
    },
    /// The earlier `release` and image are in force again.
    RolloutTurnedBack {
        cause: Reason,
        release: Option<String>,
    },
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

    /// The server that it adds to the group, by the name that it will serve under, and why.
    pub fn addition(&self) -> Option<(&crate::ServerName, AddCause)> {
        match self {
            Self::ServerRequested { server, cause, .. }
            | Self::ServerTakenBack { server, cause } => Some((&server.name, *cause)),
            Self::ServerReused { name, cause, .. } => Some((name, *cause)),
            _ => None,
        }
    }

    /// The server that a decision adds or removes by it.
    pub fn added_or_removed(&self) -> Option<&crate::ServerName> {
        match self {
            Self::RemovalStarted { server, .. } => Some(&server.name),
            _ => self.addition().map(|(name, _)| name),
        }
    }

    /// Whether it can change how many servers its project's groups have.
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

/// Hetzner meters actions apart from everything else.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pool {
    General,
    Action,
}
