//! A small client for the Hetzner Cloud API, tolerant of unknown fields and values.
//!
//! A [`Call`] describes a request and how to read its answer; a [`Client`] sends it through a
//! [`Transport`]. Nothing here retries or waits: the callers own the budget and the clock.

pub mod calls;
mod client;
mod error;
mod metrics;
mod paging;
mod transport;
pub mod wire;

pub use client::{Call, Client, Meter, Outcome, RateLimit};
pub use error::{ApiError, Error, Handling};
pub use metrics::Metrics;
pub use paging::{Listing, PAGE_SIZE, Page};
pub use transport::{
    Body, Direct, HttpTransport, Request, Response, Roots, Transport, TransportError,
};
