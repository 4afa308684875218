//! Tidemark's rules, with no I/O, clock or wording: [`State::apply`] folds events, [`decide()`]
//! makes a minute's decision, and [`Group::next_step`] says what a server needs next.
//!
//! Each folder is one subject, and imports only from those after it in this list: `orders`,
//! `decide`, `group`, `size`, `fleet`, `load`, `server`.

mod count;
mod decide;
pub mod fleet;
pub mod group;
pub mod load;
pub mod orders;
pub mod server;
pub mod size;

pub use count::count;
pub use decide::{REVISION, decide, decide_between_minutes, decide_under_schedule};
pub use group::{
    Group, Inventory, Listed, ListedBalancer, Project, ProjectContext, State, UnknownBalancer,
    reconcile,
};
pub use server::routing::ListedTarget;
pub use server::{Exit, Member, NotReady, Phase, note_waiting};

/// A hash of the source that shapes the state. Only a snapshot with this key is used.
pub const STATE_SHAPE: &str = env!("TIDEMARK_STATE_SHAPE");
