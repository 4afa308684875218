//! The sliding windows of the rate cap and the cost guard.

use tidemark_events::{Allowance, Minute};

use super::state::{Addition, Sizing};
use crate::count::count;
use crate::fleet::{Fleet, removal};
use crate::server::Servers;

/// When each of the allowance's slots that is taken at `now` is free again.
pub fn slots_taken(
    sizing: &Sizing,
    allowance: Allowance,
    uses_a_slot: fn(&Addition) -> bool,
    now: Minute,
) -> impl Iterator<Item = Minute> + Clone {
    let additions = sizing
        .additions
        .iter()
        .filter(move |addition| uses_a_slot(addition));
    additions
        .map(move |it| it.minute.unwrap_or(now) + allowance.within)
        .filter(move |frees| *frees > now)
}

/// How many slots the allowance has. A percentage is of the size that the first decision in the
/// window saw.
pub fn limit(servers: &Servers, sizing: &Sizing, allowance: Allowance, now: Minute) -> u32 {
    let (sizes, start) = (&sizing.sizes, now + 1 - allowance.within.whole_minutes());
    let then = sizes
        .iter()
        .rfind(|(minute, _)| *minute <= start)
        .or(sizes.first());
    let size = match then {
        Some((_, size)) if start < now => *size,
        _ => servers.size(),
    };
    allowance.servers.of(size)
}

/// Whether the cost guard would keep the group from having `wanted` servers at once.
pub fn cost_guard_cuts(
    servers: &Servers,
    fleet: &Fleet,
    sizing: &Sizing,
    wanted: u32,
    now: Minute,
) -> bool {
    let Some(guard) = servers.settings().cost_guard else {
        return false;
    };
    let taken = count(slots_taken(sizing, guard, |it| it.creation, now));
    let free = limit(servers, sizing, guard, now).saturating_sub(taken);
    wanted > servers.size() + count(removal::takeable(servers, fleet)) + free
}
