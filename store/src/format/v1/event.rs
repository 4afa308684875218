//! Events in format 1. Frozen: the order of fields and variants is the format.

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    TokenAccepted {
        fingerprint: String,
    },

    SettingsChanged(Box<SettingsChange>),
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
        facts: Box<ServerInfo>,
        health: Health,
        target: Target,
    },
    ServerLeft {
        server: ServerRef,
    },
    ServerChanged {
        facts: Box<ServerInfo>,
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

    Decided(Box<Decision>),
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
        cause: Option<Text>,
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
        facts: Box<ServerInfo>,
        make: Option<Box<ServerSpec>>,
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
    StepFailed {
        server: ServerRef,
        step: Step,
        message: String,
        lasting: bool,
    },
    ServerAdopted {
        facts: Box<ServerInfo>,
    },
    ServerDisowned {
        server: ServerRef,
    },

    OrderGiven {
        order: Order,
        by: Requester,
    },
    RenewalEnded {
        failure: Option<Text>,
    },
    ScheduleStarted {
        servers: u32,
        until: Minute,
    },
    ScheduleEnded,
    WebhookSkipped {
        webhook: String,
        event: Seq,
        cause: String,
    },
    HistoryRead(Box<PastLoad>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pool {
    General,
    Action,
}

#[derive(Serialize, Deserialize)]
pub struct SettingsChange {
    pub settings: Settings,
    pub keys: Keys,
    pub file_keys: Option<Keys>,
    pub changed: Vec<String>,
    pub by: Requester,
}

#[derive(Serialize, Deserialize)]
pub struct Requester {
    pub who: String,
    pub via: Channel,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    File,
    Cli,
    Api,
    Dashboard,
}

#[derive(Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
pub struct Problem {
    pub field: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Servers,
    LoadBalancer,
    NodeExporter,
    Prometheus,
}

#[derive(Serialize, Deserialize)]
pub struct Series {
    pub metric: Metric,
    pub server: Option<ServerId>,
    pub from: Minute,
    pub values: Vec<Option<Amount>>,
}

#[derive(Serialize, Deserialize)]
pub struct Miss {
    pub metric: Metric,
    pub servers: Vec<ServerId>,
    pub cause: String,
}
