//! The `auto` policy's forecast. It learns from each minute once, and keeps bounded state.
//!
//! Loads are floats, in servers' worth. The code only adds, subtracts, multiplies and divides them,
//! which IEEE 754 fixes to the last bit, so every machine reaches the same number.

mod demand;
mod forecaster;
mod mean;
mod plans;
mod predictor;
mod recent;
mod regression;
mod week;

pub use forecaster::{Forecaster, LEAST_FORECASTS_JUDGED, WARMING_DAYS};
pub use week::HORIZON_MINUTES;
