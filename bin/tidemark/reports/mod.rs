//! What commands, routes and pages share of a report.

pub mod comparison;
pub mod cost_csv;
mod headline;
pub mod preview;

pub use headline::{Headline, dearer};
