//! Tidemark's actors. They start from a clock, a transport and a store, so the same code runs
//! against Hetzner in real time and against a simulation on a paused clock.

mod blueprint;
mod budget;
mod change_checks;
mod clock;
mod commands;
mod convert;
mod daemon;
pub mod descriptors;
mod drill;

mod file;
mod group;
mod history;
pub mod hooks;
pub mod inspector;
mod installation;
mod journal;
mod lease;
mod new_image;
mod notifier;
mod plan;
mod pollers;
mod preflight;
mod probe;
mod provisioner;
mod secret;
mod series;
mod shared_reads;
pub mod snapshot;
pub mod sources;
mod stock;
mod timekeeper;
mod views;

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use tidemark_engine::State;
use tidemark_hetzner::Transport;

pub use budget::{BudgetLevels, PoolLevel};
pub use clock::{Clock, SimulatedClock, SystemClock};
pub use commands::{Commands, Declined, OUTCOME_UNKNOWN};
pub use daemon::{Daemon, Membership, Role, Standing, StartError};
use file::FileParts;
use group::GroupHandle;
pub use history::{Fetched, Step, kept_history};
use hooks::{HookRunner, ProcessRunner, SecretNames};
pub use installation::{Admission, admission};
pub use journal::Stopped;
use lease::{Fenced, Lease};
pub use notifier::{Format as WebhookFormat, Webhook};
pub use plan::{Plan, ProjectPlan, TokenSource};
pub use preflight::preflight;

pub use secret::Secret;
pub use stock::Alternative;
pub use views::Views;

/// The world outside the process, except for the store.
#[derive(Clone)]
pub struct Environment {
    pub clock: Arc<dyn Clock>,
    lease: Lease,
    transport: Arc<Fenced<dyn Transport>>,
    /// What the paths in a group's settings are relative to.
    pub folder: PathBuf,
    hook_runner: Arc<Fenced<dyn HookRunner>>,
    secret_names: SecretNames,
    file: Arc<RwLock<FileParts>>,
    /// The actors run for a drill alone: they decide nothing, and touch no other server.
    is_for_a_drill: bool,
}

impl Environment {
    /// An environment whose hooks run as child processes.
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
            file: Arc::default(),
            is_for_a_drill: false,
        }
    }

    /// A copy that uses what this file names. A daemon that runs on `self` keeps its own file.
    pub fn with_file(&self, plan: &Plan, state: &State) -> Self {
        let environment = Self {
            file: Arc::default(),
            ..self.clone()
        };
        environment.follow_file(plan, state);
        environment
    }

    fn follow_file(&self, plan: &Plan, state: &State) {
        self.secret_names.add(&plan.secret_variables);
        *self.file.write().unwrap_or_else(PoisonError::into_inner) = FileParts::of(plan, state);
    }

    fn file(&self) -> RwLockReadGuard<'_, FileParts> {
        self.file.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with_hook_runner(self, runner: Arc<dyn HookRunner>) -> Self {
        Self {
            hook_runner: Fenced::new(runner, &self.lease),
            ..self
        }
    }

    /// A copy that needs no lease, for the reads that show whether the daemon may ask for the
    /// lease.
    fn without_lease(&self) -> Self {
        Self {
            transport: self.transport.under(&Lease::endless(self.clock.clone())),
            ..self.clone()
        }
    }

    pub fn for_a_drill(self) -> Self {
        Self {
            is_for_a_drill: true,
            ..self
        }
    }
}
