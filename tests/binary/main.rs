//! End to end, through the binary. Every endpoint is a `sim-cloud` on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod api;
mod bad_input;
mod clocks;
mod container;
mod cost;
mod dashboard;
mod demo;
mod drill;
mod escapes;
mod estates;
mod exports;
mod far_end;
mod hooks;
mod kills;
mod looking;
mod manual;
mod network;
mod orders;
mod postgres;
mod receiver;
mod released;
mod reloads;
mod remote;
mod scaling;
mod scans;
mod settings;
mod sources;
mod stage;
mod standby;
mod store;
mod told;
mod troubles;
mod upgrade;
mod webhooks;
mod workers;
