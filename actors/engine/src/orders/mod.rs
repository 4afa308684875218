//! Whether an operator's order can be given now, and what it would do.

mod draft;
mod drill;
mod plan;
mod request;

pub use draft::plan;
pub use plan::{OrderPlan, Terms};
pub use request::{Command, LENGTHS, OrderRefusal, Request, USUAL_HOLD};
