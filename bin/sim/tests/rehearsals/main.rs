//! The real actors against the simulated cloud, on the simulated clock.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod budget;
mod missing_data;
mod sources;
mod tokens;
mod world;
