//! The real actors against the simulated cloud, on the simulated clock.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod audit;
mod auto;
mod budget;
mod clocks;
mod crashes;
mod creating;
mod drill;
mod found;
mod healing;
mod history;
mod hooks;
mod known_faults;
mod labels;
mod late_metrics;
mod leaving;
mod many_groups;
mod missing_data;
mod model;
mod money;
mod off_hours;
mod orders;
mod placement;
mod sources;
mod spread;
mod standby;
mod steps;
mod tokens;
mod trouble;
mod twin;
mod workers;
mod world;
