//! A simulated Hetzner Cloud, rehearsals of the real actors against it, and load traces to drive both.

pub mod campaign;
pub mod cloud;
pub mod model;
pub mod parallel;
pub mod rehearsal;
pub mod trace;
