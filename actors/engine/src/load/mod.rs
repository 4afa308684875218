//! A group's load: its readings, the rules' windows over them, and the forecast.

pub mod figure;
mod fold;
pub mod forecast;
pub mod gaps;
pub mod history;
mod metrics;
pub mod polling;
pub mod queue;
pub mod source;
pub mod staleness;
mod state;
pub mod window;

pub use metrics::Metrics;
pub use state::Load;
