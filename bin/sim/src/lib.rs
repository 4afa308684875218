//! A simulated Hetzner Cloud, and rehearsals of the real actors against it.

pub mod cloud;
pub mod rehearsal;
