//! The stages of a server that exists. Each holds the data that it needs.

use serde::{Deserialize, Serialize};
use tidemark_events::{Minute, RemoveCause, Span};

use super::table::StageName;
use super::wait::Wait;

/// How a server that is meant to stay is doing. An own server has no other stages.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Service {
    OnItsWay { deadline: Wait },
    Healthy { since: Minute },
    Unhealthy { deadline: Wait },
    Failed,
}

/// Where a managed server is in its life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Arriving {
        step: Arrival,
        deadline: Wait,
    },
    Healthy {
        since: Minute,
    },
    Unhealthy {
        deadline: Wait,
    },
    Failed,
    /// An ephemeral server that has switched itself off, `ran_for` after its start.
    Finished {
        ran_for: Span,
    },
    Leaving(Leaving),
}

/// How far an arriving server has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arrival {
    /// A finished server gets a new name and then a new disk. `is_called` is set once the rebuild
    /// call may have been made.
    Rebuilding {
        is_called: bool,
    },
    /// The server is not yet running with its firewalls and addresses. `actions` are the create
    /// call's actions that are still being polled.
    Booting {
        actions: Vec<u64>,
    },
    StartFailed {
        message: String,
    },
    /// The `before_serve` hook runs, then the `ready` probe is tried, and then the server joins.
    Preparing,
    /// The server has joined, and its health check has yet to pass.
    Joining,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaving {
    pub cause: RemoveCause,
    pub exit: Exit,
    pub chosen_in: Minute,
    pub told: Told,
    /// The wait for the server's jobs, which begins when it is first asked to take no more.
    pub jobs: Option<Wait>,
}

/// How a leaving server has been asked to stop taking work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// The `before_remove` hook has started.
    pub by_hook: bool,
    /// The drain probe has been called.
    pub by_probe: bool,
    /// The hook has succeeded, or the probe has answered.
    pub has_heard: bool,
}

/// How far a leaving server has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    /// The server takes jobs until its paid hour is nearly over. If it is not idle then, it is
    /// `overdue` and works on into the next hour.
    Working {
        wait: Wait,
        overdue: bool,
    },
    /// The `before_remove` hook runs.
    Chosen,
    /// The drain probe has been called, and is polled.
    Finishing {
        wait: Wait,
    },
    /// The server is to be taken off the load balancer, and then left alone for `drain`.
    Detaching {
        drain: Span,
    },
    Draining {
        wait: Wait,
    },
    Released,
    /// `signalled` is set once Hetzner has accepted the shutdown.
    Stopping {
        wait: Wait,
        signalled: bool,
    },
}

impl Service {
    pub(crate) fn deadline(&mut self) -> Option<&mut Wait> {
        match self {
            Self::OnItsWay { deadline } | Self::Unhealthy { deadline } => Some(deadline),
            Self::Healthy { .. } | Self::Failed => None,
        }
    }
}

impl Stage {
    pub fn name(&self) -> StageName {
        match self {
            Self::Arriving { step, .. } => match step {
                Arrival::Rebuilding { .. } => StageName::Rebuilding,
                Arrival::Booting { .. } => StageName::Booting,
                Arrival::StartFailed { .. } => StageName::StartFailed,
                Arrival::Preparing => StageName::Preparing,
                Arrival::Joining => StageName::Joining,
            },
            Self::Healthy { .. } => StageName::Healthy,
            Self::Unhealthy { .. } => StageName::Unhealthy,
            Self::Failed => StageName::Failed,
            Self::Finished { .. } => StageName::Finished,
            Self::Leaving(leaving) => match leaving.exit {
                Exit::Working { .. } => StageName::Working,
                Exit::Chosen => StageName::Chosen,
                Exit::Finishing { .. } => StageName::Finishing,
                Exit::Detaching { .. } => StageName::Detaching,
                Exit::Draining { .. } => StageName::Draining,
                Exit::Released => StageName::Released,
                Exit::Stopping { .. } => StageName::Stopping,
            },
        }
    }

    /// `None` once the server has finished or is leaving.
    pub fn service(&self) -> Option<Service> {
        match *self {
            Self::Arriving { deadline, .. } => Some(Service::OnItsWay { deadline }),
            Self::Healthy { since } => Some(Service::Healthy { since }),
            Self::Unhealthy { deadline } => Some(Service::Unhealthy { deadline }),
            Self::Failed => Some(Service::Failed),
            Self::Finished { .. } | Self::Leaving(_) => None,
        }
    }

    pub fn arrival(&self) -> Option<&Arrival> {
        match self {
            Self::Arriving { step, .. } => Some(step),
            _ => None,
        }
    }

    /// `step` is used only for `Service::OnItsWay`.
    pub(crate) fn of(service: Service, step: Option<&Arrival>) -> Self {
        match service {
            Service::OnItsWay { deadline } => Self::Arriving {
                step: step.cloned().unwrap_or(Arrival::BOOTING),
                deadline,
            },
            Service::Healthy { since } => Self::Healthy { since },
            Service::Unhealthy { deadline } => Self::Unhealthy { deadline },
            Service::Failed => Self::Failed,
        }
    }

    pub(crate) fn move_to(&mut self, next: Self) {
        self.name().assert_may_become(next.name());
        *self = next;
    }

    pub(crate) fn waits(&mut self) -> [Option<&mut Wait>; 2] {
        match self {
            Self::Arriving { deadline, .. } | Self::Unhealthy { deadline } => {
                [Some(deadline), None]
            }
            Self::Healthy { .. } | Self::Failed | Self::Finished { .. } => [None, None],
            Self::Leaving(leaving) => [leaving.exit.wait(), leaving.jobs.as_mut()],
        }
    }
}

impl Arrival {
    /// Booting with no action to poll: the server's own status shows when it has booted.
    pub(crate) const BOOTING: Self = Self::Booting {
        actions: Vec::new(),
    };
}

impl Leaving {
    pub(crate) fn chosen(cause: RemoveCause, chosen_in: Minute) -> Self {
        Self {
            cause,
            exit: Exit::Chosen,
            chosen_in,
            told: Told::default(),
            jobs: None,
        }
    }

    /// Whether the server can no longer be taken back: its drain probe was called, or it is
    /// stopping.
    pub fn is_past_return(&self) -> bool {
        self.told.by_probe || matches!(self.exit, Exit::Stopping { .. })
    }
}

impl Exit {
    fn wait(&mut self) -> Option<&mut Wait> {
        match self {
            Self::Working { wait, .. }
            | Self::Finishing { wait }
            | Self::Draining { wait }
            | Self::Stopping { wait, .. } => Some(wait),
            Self::Chosen | Self::Detaching { .. } | Self::Released => None,
        }
    }
}
