//! One server's life. `state/` has its stages, `transitions.rs` and `health.rs` move it from one to
//! the next, and `next_step.rs` says what it needs meanwhile.

pub mod busy;
pub mod drill;
pub mod firewalls;
mod fold;
mod health;
pub mod hooks;
mod next_step;
pub mod ownership;
pub mod paid_hour;
pub mod questions;
pub mod release;
pub mod routing;
mod state;
mod transitions;

pub use health::{Arrived, NotReady, note_waiting};
pub use next_step::{Due, Holds};
pub use state::*;
