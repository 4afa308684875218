//! The sliding windows of the rate cap and the cost guard.

use serde::{Deserialize, Serialize};
use tidemark_events::{Allowance, Minute, ServerName};

use super::removal;
use crate::Group;
use crate::count;

/// A slot of the rate cap, of the cost guard, or of both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub server: ServerName,
    /// `None` while the create is still being tried, which keeps its slots taken.
    pub minute: Option<Minute>,
    pub by_policy: bool,
    pub creation: bool,
}

/// When each of the allowance's slots that is taken at `now` is free again.
pub fn slots_taken(
    group: &Group,
    allowance: Allowance,
    uses_a_slot: fn(&Addition) -> bool,
    now: Minute,
) -> impl Iterator<Item = Minute> + Clone {
    let additions = group
        .memory
        .additions
        .iter()
        .filter(move |addition| uses_a_slot(addition));
    additions
        .map(move |it| it.minute.unwrap_or(now) + allowance.within)
        .filter(move |frees| *frees > now)
}

/// How many slots it has. A percentage is of the size that the first decision in its window saw.
pub fn limit(group: &Group, allowance: Allowance, now: Minute) -> u32 {
    let (sizes, start) = (
        &group.memory.sizes,
        now + 1 - allowance.within.whole_minutes(),
    );
    let then = sizes
        .iter()
        .rfind(|(minute, _)| *minute <= start)
        .or(sizes.first());
    let size = match then {
        Some((_, size)) if start < now => *size,
        _ => group.size(),
    };
    allowance.servers.of(size)
}

/// Whether the cost guard would keep the group from having so many servers at once.
pub fn cost_guard_cuts(group: &Group, servers: u32, now: Minute) -> bool {
    group.settings().cost_guard.is_some_and(|guard| {
        let free = limit(group, guard, now).saturating_sub(count(slots_taken(
            group,
            guard,
            |it| it.creation,
            now,
        )));
        servers
            > group.size()
                + count(
                    group
                        .managed()
                        .filter(|it| removal::may_take_back(group, it)),
                )
                + free
    })
}
