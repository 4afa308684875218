//! The real engine in one synchronous loop over past load, and all that is computed with it.

pub mod baselines;
pub mod bill;
mod caveats;
pub mod constant;
mod figures;
mod fleet;
mod model;
pub mod outlook;
pub mod parallel;
mod prices;
pub mod report;
pub mod trace;
pub mod tune;
pub mod unseen;
mod workload;

pub use caveats::Caveats;
pub use figures::{Figures, Row, Run, Score};
pub use model::{Model, SETTLING_MINUTES, USUAL_BOOT_MINUTES};
pub use prices::Prices;
pub use workload::Workload;
