//! Whole-system fault simulation. One seed picks a world and a storm of faults, the real actors live
//! through it, and a checker that knows no rule of the engine judges what the cloud saw.

mod checker;
mod coverage;
mod fault_log;
mod faults;
mod outcome;
mod proxy_world;
mod queue_world;
mod storm;
mod watch;
mod world;

pub use checker::Violation;
pub use coverage::Coverage;
pub use outcome::Outcome;
pub use storm::run;
