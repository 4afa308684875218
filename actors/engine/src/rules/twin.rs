//! A second daemon on a copy of the data folder has this log's id, and shows only as work undone.

use tidemark_events::{Minute, WarningKind};

use crate::{Group, count};

const REVERSALS: u32 = 3;
pub const WITHIN_MINUTES: u32 = 15;

/// How often the group's attaching or detaching was undone lately, if that is too often.
pub fn too_many_reversals(group: &Group, now: Minute) -> Option<u32> {
    let reversals = group.memory.reversals.iter();
    let recent = count(reversals.filter(|minute| now <= **minute + WITHIN_MINUTES));
    (recent >= REVERSALS).then_some(recent)
}

/// From the read that shows it until the user runs `adopt`.
pub fn is_suspected(group: &Group, now: Minute) -> bool {
    group.warnings.get(WarningKind::AnotherController).is_some()
        || too_many_reversals(group, now).is_some()
}
