//! Which type, location and image a new server gets. One choice's trouble is its own.

use super::spread::{self, Spread};
use tidemark_events::{Cap, Minute, Placement, Rollback, Warning, WarningKind};

use crate::state::backoff::Backoff;
use crate::state::placements::Choice;
use crate::{Group, Managed};

const FAILED_BOOTS_BEFORE_ROLLBACK: u32 = 2;

/// The choices that are left for a requested server, best first.
pub fn candidates(group: &Group, managed: &Managed) -> Vec<Placement> {
    let requested = managed.requested.minute();
    let all = &group.placements.choices;
    let is_untried = |choice: &&Choice| {
        let mut tried = managed.placements_tried.iter();
        !tried.any(|it| it.is_same_choice(&choice.placement))
    };
    // A back-off that began after the request is another server's news, and one call settles it.
    let is_ready = |choice: &&Choice| {
        choice
            .backoff(requested)
            .is_none_or(|it| it.until <= requested || it.since >= managed.requested)
    };
    let mut choices: Vec<&Choice> = all.iter().filter(is_untried).filter(is_ready).collect();
    if choices.is_empty() {
        choices.extend(all.last());
    }
    // A boot that fails costs a server and many minutes, so such a choice goes behind the others.
    let spread = Spread::of(group);
    choices.sort_by_key(|choice| {
        let failed = choice.failed_boots.as_ref();
        let location = Some(&*choice.placement.location);
        (
            failed
                .filter(|it| it.is_remembered(requested))
                .map(|it| it.since),
            tier(group, &choice.placement),
            location != managed.location.as_deref(),
            spread.servers_in(location),
        )
    });
    choices
        .iter()
        .map(|choice| in_force(group, &choice.placement))
        .collect()
}

/// Its place in the template's order. One type shares a place over all the locations of a spread.
fn tier(group: &Group, placement: &Placement) -> Option<usize> {
    let is_spread = |it: &Placement| spread::locations(group).contains(&it.location);
    group.placements.choices.iter().position(|choice| {
        let other = &choice.placement;
        other.is_same_choice(placement)
            || (other.server_type == placement.server_type
                && is_spread(other)
                && is_spread(placement))
    })
}

/// Where every choice has a back-off, the one that ends first.
pub fn common_backoff(group: &Group, now: Minute) -> Option<&Backoff> {
    let mut soonest: Option<&Backoff> = None;
    for choice in &group.placements.choices {
        let backoff = choice.backoff(now)?;
        if soonest.is_none_or(|soonest| backoff.until < soonest.until) {
            soonest = Some(backoff);
        }
    }
    soonest
}

/// Why Hetzner has refused every choice, until it makes a server again.
pub fn standing_refusal(group: &Group, now: Minute) -> Option<Cap> {
    let cap = common_backoff(group, now)?.cap;
    (cap != Cap::FailedBoots).then_some(cap)
}

/// One of the blueprint's placements, with the image that it is created from.
pub fn in_force(group: &Group, placement: &Placement) -> Placement {
    Placement {
        image: image_of(group, placement),
        ..placement.clone()
    }
}

pub fn image_of(group: &Group, placement: &Placement) -> u64 {
    let Some(Warning::ImageRolledBack { images }) =
        group.warnings.get(WarningKind::ImageRolledBack)
    else {
        return placement.image;
    };
    let rollback = images.iter().find(|it| it.failed == placement.image);
    rollback.map_or(placement.image, |it| it.earlier)
}

/// An image that has served is never rolled back: its failures have another cause, and an earlier
/// image would bring back earlier code.
pub fn rollbacks_due(group: &Group) -> Vec<Rollback> {
    let Some(blueprint) = &group.cloud.blueprint else {
        return Vec::new();
    };
    let images = &group.placements.images;
    let mut rollbacks = Vec::new();
    for failing in images {
        let is_newest = blueprint
            .placements
            .iter()
            .any(|it| it.image == failing.image);
        if !is_newest || failing.has_served || failing.failed_boots < FAILED_BOOTS_BEFORE_ROLLBACK {
            continue;
        }
        let earlier = images
            .iter()
            .find(|it| it.has_served && it.architecture == failing.architecture);
        rollbacks.extend(earlier.map(|earlier| Rollback {
            failed: failing.image,
            earlier: earlier.image,
        }));
    }
    rollbacks
}
