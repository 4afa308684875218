//! A group holds the other subjects, and passes each event to the subjects that it concerns.

pub mod activity;
mod counting;
mod decisions;
mod episodes;
mod files;
mod finished;
mod fold;
mod health;
mod inventory;
mod log_state;
mod project;
mod state;
mod warnings;

pub use inventory::{Inventory, Listed, ListedBalancer, UnknownBalancer, reconcile};
pub use log_state::State;
pub use project::{Project, ProjectContext};
pub use state::{Group, Retirement};
pub use warnings::Warnings;
