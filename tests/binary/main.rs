//! End to end, through the binary. Every endpoint is a `sim-cloud` on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod bad_input;
mod dashboard;
mod demo;
mod kills;
mod looking;
mod manual;
mod receiver;
mod released;
mod scaling;
mod settings;
mod sources;
mod stage;
mod store;
mod upgrade;
mod webhooks;
