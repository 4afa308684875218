//! Tidemark's rules, with no I/O, clock or runtime: [`State::apply`] folds events, [`decide`]
//! makes a minute's decision, and [`next_step`] says what a server needs next.

mod activity;
mod backoff;
pub mod chart_data;
mod cost;
mod decide;
pub mod explain;
mod fold;
mod forecast;
mod group;
mod health;
mod history;
mod inventory;
mod lifecycle;
mod member;
pub mod orders;
pub mod overview;
mod ownership;
mod paid_hour;
pub mod past;
pub mod polling;
mod project;
mod schedule;
mod selector;
pub mod settings;
mod slots;
mod state;
pub mod timeline;
mod verify;
mod window;
pub mod words;

pub use decide::{ProjectContext, decide};
pub use forecast::WARMING_DAYS;
pub use group::Group;
pub use inventory::{Inventory, Listed, ListedBalancer, ListedTarget, reconcile};
pub use lifecycle::{Due, next_step};
pub use member::{Exit, Life, Managed, Member, Phase};
pub use ownership::Obstacle;
pub use project::Project;
pub use schedule::ScheduleRun;
pub use selector::Selector;
pub use state::State;
pub use verify::{Mismatch, Verification};

/// Raise this whenever the same events could fold to another state or lead to another decision.
/// Snapshots of other revisions are ignored, and their decisions are reported as unchecked.
pub const REVISION: u32 = 1;
