//! A simulated Hetzner Cloud, rehearsals of the real actors against it, and load traces to drive both.

pub mod cloud;
pub mod rehearsal;
pub mod trace;
