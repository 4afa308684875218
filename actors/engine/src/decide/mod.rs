//! One minute's decision, as a series of phases. Each reads the situation and the reports of
//! earlier phases, and returns a report of its own. `decision.rs` runs them.

mod auto;
mod between_minutes;
mod decision;
mod episodes;
mod exchange;
mod healing;
mod health;
mod orders;
mod policy;
mod proposal;
mod queue;
mod release;
mod rollout;
mod scale_in;
mod scale_out;
mod situation;

pub use between_minutes::decide_between_minutes;
pub use decision::{REVISION, decide, decide_under_schedule};
pub(crate) use decision::{cap_on_drill, caps_on_order};
