//! The sizes that a group is kept between, and the caps on its growth.

mod bounds;
pub(crate) mod caps;
mod cron;
pub mod off_hours;
pub mod schedule;
pub mod slots;
mod state;
pub mod zero;
pub mod zones;

pub use bounds::{Bounds, scheduled};
pub use cron::cron;
pub use state::{Addition, Hold, Scheduled, Sizing};
