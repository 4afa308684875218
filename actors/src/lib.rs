//! Tidemark's actors. They start from a clock, a transport and a store, so the same code runs
//! against Hetzner in real time and against a simulation on a paused clock.

mod blueprint;
mod budget;
mod busy;
mod change_checks;
mod clock;
mod commands;
mod convert;
mod daemon;
mod drill;

mod group;
mod history;
pub mod hooks;
pub mod inspector;
mod journal;
mod lease;
mod notifier;
mod plan;
mod pollers;
mod preflight;
mod probe;
pub mod prometheus;
mod provisioner;
mod secret;
mod series;
mod stock;
mod timekeeper;
mod views;

use std::path::PathBuf;
use std::sync::Arc;

use tidemark_hetzner::Transport;

pub use budget::{BudgetLevels, PoolLevel};
pub use clock::{Clock, SimulatedClock, SystemClock};
pub use commands::{Commands, Declined};
pub use daemon::{Daemon, Membership, Role, Standing, StartError};
use group::GroupHandle;
pub use history::{Fetched, Step, kept_history};
use hooks::{HookRunner, ProcessRunner, SecretNames};
pub use journal::Stopped;
use lease::{Fenced, Lease};
pub use notifier::{Format as WebhookFormat, Webhook};
pub use plan::{Plan, ProjectPlan, TokenSource};
pub use preflight::preflight;

pub use secret::Secret;
pub use views::Views;

/// The world outside the process, but for the store.
#[derive(Clone)]
pub struct Environment {
    pub clock: Arc<dyn Clock>,
    lease: Lease,
    transport: Arc<Fenced<dyn Transport>>,
    /// What the paths in a group's settings are relative to.
    pub folder: PathBuf,
    hook_runner: Arc<Fenced<dyn HookRunner>>,
    pub secret_names: SecretNames,
    pub prometheus: prometheus::Sources,
    /// The actors run for a drill alone: they decide nothing, and touch no other server.
    is_for_a_drill: bool,
}

impl Environment {
    /// One whose hooks are child processes.
    pub fn new(clock: Arc<dyn Clock>, transport: Arc<dyn Transport>, folder: PathBuf) -> Self {
        let lease = Lease::endless(clock.clone());
        let hook_runner: Arc<dyn HookRunner> = Arc::new(ProcessRunner::default());
        Self {
            clock,
            transport: Fenced::new(transport, &lease),
            hook_runner: Fenced::new(hook_runner, &lease),
            lease,
            folder,
            secret_names: SecretNames::default(),
            prometheus: prometheus::Sources::default(),
            is_for_a_drill: false,
        }
    }

    pub fn with_hook_runner(self, runner: Arc<dyn HookRunner>) -> Self {
        Self {
            hook_runner: Fenced::new(runner, &self.lease),
            ..self
        }
    }

    pub fn for_a_drill(self) -> Self {
        Self {
            is_for_a_drill: true,
            ..self
        }
    }
}
