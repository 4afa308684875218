use super::hooks::HookRun;
use serde::{Deserialize, Serialize};
use strum::Display;
use tidemark_events::BusyReading;
use tidemark_events::Hook;
use tidemark_events::{
    AddCause, Health, Minute, Placement, Power, RemoveCause, ServerId, ServerInfo, ServerName,
    ServerRef, ServerSpec, Span, Step, Target, Time,
};

/// One server of a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: ServerName,
    /// `None` until Hetzner has answered the request for it.
    pub info: Option<ServerInfo>,
    pub health: Health,
    pub target: Target,
    pub life: Life,
    /// `None` for the user's own servers.
    pub managed: Option<Box<Managed>>,
    pub maintenance: bool,
    /// For how many read minutes it has been switched off.
    pub minutes_off: u32,
    /// When it last failed, or its health, target, labels or protection changed.
    pub changed_at: Time,
}

/// The state machine of a server's life. `minutes` count only minutes whose state was read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Life {
    OnItsWay {
        minutes: u32,
    },
    Healthy {
        since: Minute,
    },
    Unhealthy {
        minutes: u32,
    },
    Failed,
    /// An ephemeral server that has switched itself off.
    Finished,
    Leaving {
        cause: RemoveCause,
        exit: Exit,
    },
}

/// How far a leaving server has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    /// It goes on taking jobs, and is asked for its work at `until`.
    Working {
        until: Time,
    },
    Chosen,
    /// Its drain probe has been called, and is polled until `until`.
    Finishing {
        until: Time,
    },
    /// It is to be taken off the load balancer, and then left alone for `wait`.
    Detaching {
        wait: Span,
    },
    Draining {
        until: Time,
    },
    Released,
    Stopping {
        since: Time,
        signalled: bool,
    },
}

/// What is known only of servers that this log created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Managed {
    pub cause: AddCause,
    /// What held the floor up when it was added.
    pub floor_set_by: FloorSource,
    pub requested: Time,
    /// The choices that were refused for it.
    pub placements_tried: Vec<Placement>,
    pub spec: Option<ServerSpec>,
    pub actions: Vec<u64>,
    pub start_failure: Option<String>,
    pub waiting: Option<Waiting>,
    pub ever_attached: bool,
    pub removed_in: Option<Minute>,
    pub drain_called: bool,
    /// Adopted, but still labelled for another log.
    pub unclaimed: bool,
    /// An inventory that began before this time may not show the latest call's effect.
    pub acted_at: Time,
    pub step_failure: Option<StepFailure>,
    /// Where the decision sent it, in a group that is spread.
    pub location: Option<String>,
    /// What Tidemark last did to the labels by which it joins.
    pub labelling: Option<Labelling>,
    pub pinned_firewalls: Vec<u64>,
    /// If it was adopted, the firewalls that it had then.
    pub adopted_with: Option<Vec<u64>>,
    pub firewall_failure: Option<StepFailure>,
    /// When firewalls were last put back, and which.
    pub firewalls_restored: Option<(Time, Vec<u64>)>,
    pub hook: Option<HookRun>,
    pub has_run: bool,
    pub work: Option<Work>,
    /// When it was first told to take no more work.
    pub draining_since: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub answer: String,
    pub lasting: bool,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelling {
    pub are_on: bool,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FloorSource {
    Min,
    Schedule,
    Order,
}

/// What `busy` last said of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub read_in: Minute,
    pub reading: BusyReading,
    pub unknown_since: Option<Time>,
}

/// A step that keeps failing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub step: Step,
    pub message: String,
    pub is_lasting: bool,
    pub failures: u32,
    pub since: Time,
    pub retry_at: Time,
}

/// A server's life as users see it.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    OnItsWay,
    Warming,
    Serving,
    Unhealthy,
    Failed,
    Leaving,
}

impl Life {
    pub const JUST_REQUESTED: Life = Life::OnItsWay { minutes: 0 };
}

impl Managed {
    pub fn new(cause: AddCause, at: Time) -> Self {
        Self {
            cause,
            floor_set_by: FloorSource::Min,
            requested: at,
            placements_tried: Vec::new(),
            waiting: None,
            spec: None,
            actions: Vec::new(),
            start_failure: None,
            ever_attached: false,
            removed_in: None,
            drain_called: false,
            unclaimed: false,
            acted_at: at,
            step_failure: None,
            location: None,
            labelling: None,
            pinned_firewalls: Vec::new(),
            adopted_with: None,
            firewall_failure: None,
            firewalls_restored: None,
            hook: None,
            has_run: false,
            work: None,
            draining_since: None,
        }
    }
}

impl Member {
    pub fn new(name: ServerName, info: Option<ServerInfo>) -> Self {
        Self {
            name,
            info,
            health: Health::Unknown,
            target: Target::None,
            life: Life::JUST_REQUESTED,
            managed: None,
            maintenance: false,
            minutes_off: 0,
            changed_at: Time::default(),
        }
    }

    pub fn id(&self) -> Option<ServerId> {
        self.info.as_ref().map(|info| info.id)
    }

    pub fn server(&self) -> ServerRef {
        ServerRef {
            name: self.name.clone(),
            id: self.id(),
        }
    }

    pub fn is(&self, server: &ServerRef) -> bool {
        match (self.id(), server.id) {
            (Some(id), Some(other)) => id == other,
            (None, Some(_)) => false,
            (_, None) => self.managed.is_some() && self.name == server.name,
        }
    }

    pub fn phase(&self, warm_up: Span, minute: Minute) -> Phase {
        match self.life {
            Life::OnItsWay { .. } => Phase::OnItsWay,
            Life::Healthy { since } if minute < since + warm_up => Phase::Warming,
            Life::Healthy { .. } => Phase::Serving,
            Life::Unhealthy { .. } => Phase::Unhealthy,
            Life::Failed => Phase::Failed,
            Life::Finished | Life::Leaving { .. } => Phase::Leaving,
        }
    }

    /// Whether it is part of the group's size.
    pub fn is_capacity(&self) -> bool {
        !self.is_drill()
            && !matches!(
                self.life,
                Life::Failed | Life::Finished | Life::Leaving { .. }
            )
    }

    /// A drill's server stays on its way until it leaves, so it never counts.
    pub fn is_drill(&self) -> bool {
        self.managed
            .as_ref()
            .is_some_and(|it| it.cause == AddCause::Drill)
    }

    pub fn is_on_its_way(&self) -> bool {
        matches!(self.life, Life::OnItsWay { .. })
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.life, Life::Failed)
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.life, Life::Leaving { .. })
    }

    /// Scale-in has chosen it, and it works out its paid hour.
    pub fn is_working_on(&self) -> bool {
        matches!(
            self.life,
            Life::Leaving {
                exit: Exit::Working { .. },
                ..
            }
        )
    }

    pub fn is_being_deleted(&self) -> bool {
        matches!(
            self.life,
            Life::Leaving {
                exit: Exit::Stopping { .. },
                ..
            }
        )
    }

    /// Whether Hetzner has accepted its shutdown.
    pub fn is_shutting_down(&self) -> bool {
        matches!(
            self.life,
            Life::Leaving {
                exit: Exit::Stopping {
                    signalled: true,
                    ..
                },
                ..
            }
        )
    }

    /// From its request until `healthy`. `None` if it was taken back or adopted, and so did not
    /// boot.
    pub fn boot_minutes(&self, healthy: Minute) -> Option<u32> {
        let (requested, created) = (
            self.managed.as_ref()?.requested,
            self.info.as_ref()?.created,
        );
        u32::try_from(healthy.0 - requested.minute().0)
            .ok()
            .filter(|_| requested < created + Span::minutes(1))
    }

    pub fn spec(&self) -> Option<&ServerSpec> {
        self.managed.as_ref()?.spec.as_ref()
    }

    /// Where it is, or is to be created.
    pub fn location(&self) -> Option<&str> {
        match &self.info {
            Some(info) => Some(&info.location),
            None => self.managed.as_ref()?.location.as_deref(),
        }
    }

    pub fn hook(&self) -> Option<&HookRun> {
        self.managed.as_ref()?.hook.as_ref()
    }

    /// A removal waits for its hook only so long.
    pub fn awaited_hook(&self) -> Option<&HookRun> {
        let has_moved_on = matches!(self.life, Life::Leaving { exit, .. } if exit != Exit::Chosen);
        self.hook().filter(|_| !has_moved_on)
    }

    pub fn awaits_hook(&self, hook: Hook) -> bool {
        self.hook().is_some_and(|run| run.hook == hook)
    }

    /// Since when the load balancer's selector has not followed a change of its labels.
    pub fn awaits_selector(&self) -> Option<Time> {
        let Labelling { are_on, since } = self.managed.as_ref()?.labelling?;
        let is_lagging = match are_on {
            true => self.is_awaited() && self.target == Target::None,
            false => self.is_leaving() && self.target == Target::Selected,
        };
        is_lagging.then_some(since)
    }

    /// Whether Tidemark has yet to let it serve, whatever its health check says.
    pub fn is_withheld(&self) -> bool {
        let labelling = self.managed.as_ref().and_then(|it| it.labelling);
        self.awaits_hook(Hook::BeforeServe)
            || (labelling.is_some_and(|it| !it.are_on) && self.target == Target::Selected)
    }

    pub fn power(&self) -> Option<Power> {
        self.info.as_ref().map(|info| info.power)
    }

    /// Whether it has yet to get on the load balancer, for the first time or again.
    pub fn is_awaited(&self) -> bool {
        let has_dropped_off = matches!(self.life, Life::Unhealthy { .. })
            && self.health == Health::Unknown
            && self.target == Target::None;
        self.is_on_its_way() || has_dropped_off
    }

    /// What last kept it from being healthy, while it is awaited.
    pub fn waiting_for(&self) -> Option<&String> {
        let waiting = self.managed.as_ref()?.waiting.as_ref()?;
        self.is_awaited().then_some(&waiting.answer)
    }

    pub fn is_off(&self) -> bool {
        self.power() == Some(Power::Off)
    }

    pub fn is_running(&self) -> bool {
        self.power() == Some(Power::Running)
    }
}
