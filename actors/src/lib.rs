//! Tidemark's actors. They start from a clock, a transport and a store, so the same code runs
//! against Hetzner in real time and against a simulation on a paused clock.

mod blueprint;
mod budget;
mod busy;
mod clock;
mod commands;
mod convert;
mod daemon;
mod drill;
mod fingerprint;
mod group;
mod history;
pub mod hooks;
pub mod inspector;
mod journal;
mod notifier;
mod plan;
mod pollers;
mod preflight;
mod probe;
pub mod prometheus;
mod provisioner;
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
pub use daemon::{Daemon, StartError};
use group::GroupHandle;
pub use history::{Fetched, Step, kept_history};
use hooks::{HookRunner, ProcessRunner, SecretNames};
pub use journal::Stopped;
pub use notifier::{Format as WebhookFormat, Webhook};
pub use plan::{Plan, ProjectPlan, TokenSource};
pub use preflight::preflight;

pub use views::Views;

/// The world outside the process, but for the store.
#[derive(Clone)]
pub struct Environment {
    pub clock: Arc<dyn Clock>,
    pub transport: Arc<dyn Transport>,
    /// What the paths in a group's settings are relative to.
    pub folder: PathBuf,
    pub hook_runner: Arc<dyn HookRunner>,
    pub secret_names: SecretNames,
    pub prometheus: prometheus::Sources,
    /// The actors run for a drill alone: they decide nothing, and touch no other server.
    pub is_for_a_drill: bool,
}

impl Environment {
    /// One whose hooks are child processes.
    pub fn new(clock: Arc<dyn Clock>, transport: Arc<dyn Transport>, folder: PathBuf) -> Self {
        Self {
            clock,
            transport,
            folder,
            hook_runner: Arc::new(ProcessRunner::default()),
            secret_names: SecretNames::default(),
            prometheus: prometheus::Sources::default(),
            is_for_a_drill: false,
        }
    }
}
