//! The rules of deciding, each as given, when, then.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod advice;
mod audit;
mod caps;
mod fleet;
mod layers;
mod lifecycle;
mod missing_data;
mod orders;
mod policies;
mod properties;
mod scale_in;
mod scale_out;
mod schedules;
