//! Hetzner's routes.

pub(super) mod actions;
pub(super) mod answer;
pub(super) mod balancers;
pub(super) mod catalogue;
pub(super) mod create;
pub(super) mod firewalls;
pub(super) mod gateway;
mod images;
pub(super) mod metrics;
pub(super) mod query;
pub(super) mod rate_limit;
mod rebuild;
pub(super) mod servers;
