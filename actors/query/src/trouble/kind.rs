//! The kinds of trouble, which events begin them, and what to do about each.

use strum::IntoStaticStr;
use tidemark_engine::server::ownership::Obstacle;
use tidemark_events::{Cap, Event, HookOutcome, Pool, Record, Source, WarningKind};

/// Worst first. The name is the public code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Token,
    BudgetSpent,
    Inventory,
    NotDeciding,
    Strangers,
    AnotherController,
    NotInFile,
    Paused,
    #[strum(serialize = "settings")]
    Template,
    Brake,
    /// By something that Hetzner or the new servers do.
    #[strum(serialize = "held_back")]
    BackingOff(Cap),
    HeldBack(Cap),
    RouteFailing,
    RolloutFailed,
    Overloaded,
    Stale(Source),
    MetricsLate,
    StepFailing,
    HookFailing,
    SelectorLagging,
    FirewallRestored,
    BusyUnknown,
    JobRunning,
    NotReady,
    ImageRolledBack,
    Placement,
    PlacementGroupsFull,
    Relabelled,
    Protected,
    Selected,
    HealthUnknown,
    ServerFailed,
    ClockSkew,
    ReloadFailed,
    FileDiffers,
    WebhookFailing,
    FileConflict,
    Settings,
    PollingStretched,
    SeedLost,
    SchedulePassed,
}

/// What to do about the trouble that this event begins, if it begins one.
pub fn next_step_after(record: &Record<'_>) -> Option<String> {
    let group = record.group.map_or("GROUP", |name| name);
    Some(Kind::begun_by(record.event)?.next_step(group))
}

impl Kind {
    pub(super) fn held_back_by(cap: Cap) -> Self {
        if cap.is_backoff() {
            Self::BackingOff(cap)
        } else {
            Self::HeldBack(cap)
        }
    }

    /// The others have lists of their own in the overview, or are the user's wish.
    pub fn is_warning(self) -> bool {
        !matches!(
            self,
            Self::BackingOff(_) | Self::HeldBack(_) | Self::Stale(_) | Self::Paused
        )
    }

    /// Whether every group of the project has it.
    pub fn is_of_the_project(self) -> bool {
        matches!(
            self,
            Self::Token
                | Self::BudgetSpent
                | Self::ClockSkew
                | Self::ReloadFailed
                | Self::FileDiffers
                | Self::WebhookFailing
                | Self::PollingStretched
        )
    }

    fn begun_by(event: &Event) -> Option<Self> {
        Some(match event {
            Event::TokenRejected { .. } => Self::Token,
            Event::RateLimitHit {
                pool: Pool::General,
            } => Self::BudgetSpent,
            Event::InventoryMissed { .. } => Self::Inventory,
            Event::DecisionSkipped { .. } => Self::NotDeciding,
            Event::StrangersSeen { strangers } if !strangers.is_empty() => Self::Strangers,
            Event::BlueprintRefused { .. } => Self::Template,
            Event::BlueprintResolved { blueprint } if !blueprint.unusable.is_empty() => {
                Self::Placement
            }
            Event::PlacementRefused { .. } => Self::Placement,
            Event::HoldBackStarted(it) | Event::HoldBackChanged(it) => Self::held_back_by(it.cap),
            Event::BrakeEngaged { .. } => Self::Brake,
            Event::MetricsWentStale { metric, .. } => Self::Stale(metric.source()),
            Event::StepFailed { .. } => Self::StepFailing,
            Event::HookEnded { outcome, .. } if *outcome != HookOutcome::Succeeded => {
                Self::HookFailing
            }
            Event::RenewalEnded { failure: Some(why) } if why.leaves_a_bad_release() => {
                Self::RolloutFailed
            }
            Event::RouteFailed { .. } => Self::RouteFailing,
            Event::FirewallsRestored { .. } => Self::FirewallRestored,
            Event::ServerCreated {
                spec: Some(spec), ..
            } if spec.outside_placement_groups => Self::PlacementGroupsFull,
            Event::ServerWaiting { lasting: true, .. } => Self::NotReady,
            Event::ServerFailed { .. } => Self::ServerFailed,
            Event::SettingsChanged(change) if change.file_conflict.is_some() => Self::FileConflict,
            Event::PollingChanged {
                stretched: true, ..
            } => Self::PollingStretched,
            Event::SeedLost => Self::SeedLost,
            Event::WarningRaised { warning } => warning.kind().into(),
            _ => return None,
        })
    }

    pub(super) fn next_step(self, group: &str) -> String {
        let step = match self {
            Self::Token => {
                "put a valid token in token_file and send SIGHUP, or restart with a new one"
            }
            Self::BudgetSpent => {
                "slow down or stop the project's other API clients, or ask Hetzner for a higher \
                 limit"
            }
            Self::Inventory => {
                "check load_balancer and access to Hetzner's API, or wait out Hetzner's outage"
            }
            Self::NotDeciding => {
                "fix any warning listed before this one; otherwise check the host's load and disk"
            }
            Self::Strangers => {
                "stop the other controller, then delete these servers or run `tidemark adopt GROUP`"
            }
            Self::AnotherController => {
                "stop the other Tidemark, which runs on a copy of this data folder, then run `tidemark adopt GROUP` here"
            }
            Self::NotInFile => "restore the group to the file, or run `tidemark retire GROUP`",
            Self::Paused => "run `tidemark set GROUP mode=live`",
            Self::Template | Self::Settings => "correct that key; `tidemark check` tests it",
            Self::BackingOff(cap) | Self::HeldBack(cap) => lift(cap),
            Self::Brake => {
                "look at what the servers share: a database, a release, the health check or their \
                 load"
            }
            Self::Overloaded => {
                "see that the group can grow; if the server is broken, replace or restart it"
            }
            Self::Stale(Source::NodeExporter) => {
                "check node_exporter on the servers, and access to its port"
            }
            Self::Stale(Source::Prometheus | Source::Command | Source::Url) => {
                "run `tidemark check`, which reads the metric and shows the result"
            }
            Self::Stale(_) => {
                "look at the graphs in the Hetzner Console; meanwhile `tidemark scale GROUP N` \
                 sets the size"
            }
            Self::StepFailing => {
                "it is retried; if failures persist, fix the cause that Hetzner names"
            }
            Self::HookFailing | Self::RouteFailing => lift(Cap::Hook),
            Self::RolloutFailed => {
                "some servers may have the bad release; run `tidemark deploy GROUP` with a good one"
            }
            Self::SelectorLagging => {
                "look at the load balancer's targets in the Hetzner Console; if it lasts, tell Hetzner"
            }
            Self::FirewallRestored => {
                "have Terraform, or whatever detached the firewall, apply it by a label that servers always have"
            }
            Self::PlacementGroupsFull => {
                "add a placement group to template.placement_group; each holds 10 servers"
            }
            Self::BusyUnknown => {
                "see that `busy` gives a number for every server; `tidemark check` tries it, and shows a command's error output"
            }
            Self::MetricsLate => {
                "keep more servers spare meanwhile, with a higher min or a lower threshold"
            }
            Self::JobRunning => "end the job if it hangs; the server goes once it is idle",
            Self::NotReady => "check the port and the path of `ready` against the application",
            Self::ImageRolledBack => "fix the image, and publish it as a new snapshot",
            Self::Placement => {
                "nothing while other choices work; if it lasts, correct or drop this choice"
            }
            Self::Relabelled => {
                "restore its labels tidemark-group and tidemark-log, or delete it yourself"
            }
            Self::Protected => "lift the protection to allow its removal",
            Self::Selected => "change its labels or the load balancer's selector",
            Self::HealthUnknown => {
                "check the server in the Hetzner Console; meanwhile `tidemark scale GROUP N` adds servers"
            }
            Self::ServerFailed => {
                "repair or delete the server if it is yours; managed servers are healed in turn"
            }
            Self::ClockSkew => "synchronise the host's clock, with systemd-timesyncd or chrony",
            Self::ReloadFailed => {
                "correct the file, and run `tidemark reload` or send SIGHUP again"
            }
            Self::FileDiffers => "put the same file on every host, then run `tidemark reload`",
            Self::WebhookFailing => {
                "check the address; `tidemark webhooks test` tries each webhook"
            }
            Self::FileConflict => {
                "run `tidemark set GROUP --reset` to take the file, or change the file and send \
                 SIGHUP"
            }
            Self::PollingStretched => {
                "accept slower scaling, move some groups to another Hetzner project, or ask Hetzner for a higher API rate limit"
            }
            Self::SeedLost => "set seed to a server that exists",
            Self::SchedulePassed => "remove it from schedules",
        };
        step.replace("GROUP", group)
    }
}

/// What to do about a cap.
pub(crate) fn lift(cap: Cap) -> &'static str {
    match cap {
        Cap::Max => "raise max, or remove failed servers that count toward it",
        Cap::TargetLimit => "move the load balancer to a larger type",
        Cap::RateCap => "raise rate_cap to grow faster",
        Cap::CostGuard => "raise cost_guard to create more at a time",
        Cap::MonthlyCeiling => "raise monthly_ceiling",
        Cap::MaxServers => "raise the project's max_servers",
        Cap::NoStock => "add a fallback type or location to template.fallback",
        Cap::Quota => "ask Hetzner to raise the quota, or free some of it",
        Cap::Rejected => "correct what Hetzner names; `tidemark check` tests the template",
        Cap::FailedBoots => {
            "fix what the server awaited (the image, user data, health check or a hook), or raise \
             readiness_deadline; if a runner exits early, check its token and its user data"
        }
        Cap::Hook => "read the hook's error output in the daemon's diagnostics, and fix it",
        Cap::PrimaryIps => {
            "label more Primary IPv4s of that location for template.primary_ips, or free one"
        }
        Cap::OffHours => "wait out off hours, or override them with `tidemark scale`",
        Cap::Template => "correct the template; `tidemark check` tests it",
    }
}

impl From<WarningKind> for Kind {
    fn from(warning: WarningKind) -> Self {
        match warning {
            WarningKind::ClockSkew => Self::ClockSkew,
            WarningKind::BudgetSpent => Self::BudgetSpent,
            WarningKind::ReloadFailed => Self::ReloadFailed,
            WarningKind::AnotherController => Self::AnotherController,
            WarningKind::ImageRolledBack => Self::ImageRolledBack,
            WarningKind::FileDiffers => Self::FileDiffers,
            WarningKind::BusyUnknown => Self::BusyUnknown,
            WarningKind::MetricsLate => Self::MetricsLate,
            WarningKind::JobRunning => Self::JobRunning,
            WarningKind::WebhookFailing => Self::WebhookFailing,
        }
    }
}

impl From<Obstacle> for Kind {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Relabelled => Self::Relabelled,
            Obstacle::Protected => Self::Protected,
            Obstacle::Selected => Self::Selected,
        }
    }
}
