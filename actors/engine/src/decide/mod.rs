//! One minute's decision, as a row of phases. Each reads the situation and the reports of earlier
//! phases, and returns a report of its own. `decision.rs` runs them.

mod auto;
mod decision;
mod episodes;
mod healing;
mod health;
mod orders;
mod policy;
mod proposal;
mod scale_in;
mod scale_out;
mod situation;

pub use decision::{REVISION, decide, decide_under_schedule};
pub(crate) use decision::{cap_on_drill, caps_on_order};
