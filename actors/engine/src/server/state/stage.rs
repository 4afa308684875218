//! The stages of a server that exists. Each holds the data that it needs.

use serde::{Deserialize, Serialize};
use tidemark_events::{Minute, RemoveCause, Span};

use super::table::StageName;
use super::wait::Wait;

/// How a server that is meant to stay is doing. This is all the life that an own server has.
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
    /// An ephemeral server that has switched itself off, so long after its start.
    Finished {
        ran_for: Span,
    },
    Leaving(Leaving),
}

/// How far an arriving server has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arrival {
    /// It had finished, and gets a new name and then a new disk. `is_called` once the call that
    /// rebuilds it may have been made.
    Rebuilding {
        is_called: bool,
    },
    /// It does not run yet with its firewalls and addresses. `actions` are those of its create call
    /// that are still followed.
    Booting {
        actions: Vec<u64>,
    },
    StartFailed {
        message: String,
    },
    /// Its `before_serve` hook runs, then its `ready` probe is tried, and then it joins.
    Preparing,
    /// It has joined, and its health check has yet to pass.
    Joining,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaving {
    pub cause: RemoveCause,
    pub exit: Exit,
    pub chosen_in: Minute,
    pub told: Told,
    /// The wait for its jobs, which begins when it is first told to take no more.
    pub jobs: Option<Wait>,
}

/// How a leaving server has been told to stop taking work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// Its `before_remove` hook has begun.
    pub by_hook: bool,
    /// Its drain probe has been called.
    pub by_probe: bool,
    /// The hook has succeeded, or the probe has answered.
    pub has_heard: bool,
}

/// How far a leaving server has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    /// It goes on taking jobs until its paid hour is nearly over. It is `overdue` if it was not idle
    /// then, and works on into the next.
    Working {
        wait: Wait,
        overdue: bool,
    },
    /// Its `before_remove` hook runs.
    Chosen,
    /// Its drain probe has been called, and is polled.
    Finishing {
        wait: Wait,
    },
    /// It is to be taken off the load balancer, and then left alone for `drain`.
    Detaching {
        drain: Span,
    },
    Draining {
        wait: Wait,
    },
    Released,
    /// `signalled` once Hetzner has accepted its shutdown.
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

    /// `None` once it has finished or is leaving.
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

    /// `step` is for a server that is on its way.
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
    /// With no action to follow, the server's own status tells when it has booted.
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

    /// A server that was told to finish or to stop is of no more use.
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
