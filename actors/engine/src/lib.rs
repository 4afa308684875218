//! Tidemark's rules, with no I/O, clock or wording: [`State::apply`] folds events, [`decide()`]
//! makes a minute's decision, and [`next_step`] says what a server needs next.

mod decide;
mod fold;
pub mod forecast;
mod inventory;
mod lifecycle;
pub mod orders;
pub mod rules;
pub mod state;

pub use decide::{decide, decide_under_schedule};
pub use fold::apply_verdict;
pub use inventory::{
    Inventory, Listed, ListedBalancer, ListedTarget, NotReady, UnknownBalancer, note_waiting,
    reconcile,
};
pub use lifecycle::{Due, next_step};
pub use state::State;
pub use state::group::Group;
pub use state::member::{Exit, Life, Managed, Member, Phase};
pub use state::project::{Project, ProjectContext};

/// Raise this whenever the same events could lead to another decision. A decision of another
/// revision that today's rules do not reach is reported as unchecked, and not as a mismatch.
pub const REVISION: u32 = 7;

/// A hash of the source that shapes the state. Only a snapshot with this key is used.
pub const STATE_SHAPE: &str = env!("TIDEMARK_STATE_SHAPE");

pub fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    u32::try_from(items.count()).unwrap_or(u32::MAX)
}
