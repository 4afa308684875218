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
    /// The only event whose time may be earlier than the previous event's.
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
        /// Minutes between reads of a load balancer's metrics if a rule uses them.
        /// `unread_balancer_minutes` applies if no rule does.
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
    /// `fingerprint` is a short hash, by which the daemon recognises the token after a restart.
    TokenAccepted {
        fingerprint: String,
    },

    SettingsChanged(Arc<SettingsChange>),
    /// The group is no longer in the file, and has no managed server.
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
        /// The location for the server, in a group that is spread over several.
        #[serde(default)]
        location: Option<String>,
    },
    PlacementRefused {
        server: ServerRef,
        placement: Placement,
        message: String,
        /// `None` means out of stock.
        #[serde(default)]
        refusal: Option<Refusal>,
    },
    CreateRefused {
        server: ServerRef,
        refusal: Refusal,
        message: String,
        /// The last choice that was tried. `None` if the refusal applies to every choice.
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
    /// A step failed. A `lasting` error will not clear by itself, so it is retried slowly.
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

    /// The server now has the labels by which the load balancer selects it.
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
    /// These firewalls are to be attached by id, before the labels that select them are removed.
    FirewallsPinned {
        server: ServerRef,
        firewalls: Vec<u64>,
    },
    /// The server gets its firewalls by its labels again.
    FirewallsUnpinned {
        server: ServerRef,
    },
    /// These firewalls were attached again, after someone had detached them.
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
        /// The hook has failed for too long to be tried again.
        given_up: bool,
    },

    BusyRead {
        minute: Minute,
        servers: Vec<BusyReading>,
    },
    /// The server's removal goes on, because its paid hour is nearly over and it has no job.
    ServerFoundIdle {
        server: ServerRef,
    },
    OffHoursStarted {
        max: u32,
        until: Minute,
    },
    OffHoursEnded,
    /// A server that must go is shut down, although it may still have a job.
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
    /// The process that ran the drill ended, so the rest of the drill is only clean-up.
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
    /// The settings of a shared log now follow the file with this `fingerprint`. `daemon` is the id
    /// of the daemon that has the file.
    FileApplied {
        fingerprint: String,
        daemon: String,
    },
    /// An ephemeral server switched itself off soon after its start, with no sign of any work.
    ServerExitedEarly {
        server: ServerRef,
    },

    /// Under `queue`, the lowest total of the last `delay`. The minute's decision scales out by it.
    QueueRead {
        minute: Minute,
        total: crate::Amount,
        fell_at: Option<crate::Time>,
    },
    QueueDecided(Box<crate::QueueDecision>),
    /// A finished server is to be rebuilt, and is called `name` from now on.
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
    /// The requested `server` is tried with this cheaper choice only, to replace a costlier server.
    ExchangeTried {
        server: ServerRef,
        replaces: ServerRef,
        placement: Placement,
    },
    /// The exchange has ended, and the costlier servers stay beside their replacements.
    ExchangeDropped,
    /// The server is ready, so it is on the `route` hook's list from the next run on.
    ServerListed {
        server: ServerRef,
    },
    ServerUnlisted {
        server: ServerRef,
    },
    /// A run of the `route` hook has succeeded with a changed list, or after a failure.
    RouteApplied {
        servers: Vec<crate::ServerName>,
    },
    /// The `route` hook failed. `exit` is `None` for a run that has not ended after a minute.
    RouteFailed {
        exit: Option<crate::HookExit>,
    },
    /// It is this server's turn to get the `deploy` hook.
    DeployRequested {
        server: ServerRef,
        release: String,
    },
    /// A rollout's first server stayed healthy, so new servers now get its release and image.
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
}

/// One of Hetzner's two rate limits: calls about actions are counted apart from all others.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pool {
    General,
    Action,
}
