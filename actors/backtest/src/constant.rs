//! The fleet that never changes, which every policy has to beat.

use serde::Serialize;

use crate::bill::Lifetime;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ConstantFleet {
    pub servers: u32,
    /// In the unit of the figure that it stands beside.
    pub cost: f64,
    pub is_cheaper: bool,
}

/// The smallest that is overloaded in no more than so many minutes.
pub fn smallest(demand: impl Iterator<Item = f64>, overloaded_minutes: usize, least: u32) -> u32 {
    let mut worst_first: Vec<f64> = demand.collect();
    worst_first.sort_unstable_by(|one, other| other.total_cmp(one));
    let needed = worst_first
        .get(overloaded_minutes)
        .map_or(0.0, |it| it.ceil());
    least.max(needed as u32)
}

pub fn lifetimes(servers: u32) -> Vec<Lifetime> {
    vec![Lifetime::THROUGHOUT; servers as usize]
}
