//! Whether an operator's order can be given now, and what it would do.

mod draft;
mod drill;
mod named;
mod plan;
mod request;
mod rollout;

pub use draft::plan;
pub use plan::{OrderPlan, Terms};
pub use request::{
    Command, LENGTHS, LONGEST_RELEASE, OrderRefusal, Request, USUAL_HOLD, USUAL_WATCH,
};
