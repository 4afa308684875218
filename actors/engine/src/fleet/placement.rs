//! Which type, location and image a new server gets. Each choice backs off separately.

use tidemark_events::{
    AddCause, Cap, Hook, Minute, Placement, Rollback, Seed, Settings, Template, Time,
};

use super::backoff::Backoff;
use super::choices::{Choice, Placements};
use super::spread::{self, Spread};
use super::state::Fleet;
use crate::server::{Member, Purpose, Request, Servers, Setup};

const FAILED_BOOTS_BEFORE_ROLLBACK: u32 = 2;

/// The choices that are left for a requested server, best first.
pub fn candidates(servers: &Servers, fleet: &Fleet, request: &Request) -> Vec<Placement> {
    if request.origin.cause == AddCause::Exchange {
        let cheaper = fleet.rollout.as_ref().and_then(|it| it.exchanges_for());
        return Vec::from_iter(cheaper.map(|it| in_force(&fleet.placements, it)));
    }
    let (placements, requested_at) = (&fleet.placements, request.origin.added.since);
    let requested = requested_at.minute();
    let all = &placements.choices;
    let is_untried = |choice: &&Choice| {
        let mut tried = request.refused.iter();
        !tried.any(|it| it.is_same_choice(&choice.placement))
    };
    // Ignore a back-off that began after the request: another server caused it, and one call shows
    // whether it still applies.
    let is_ready = |choice: &&Choice| {
        choice
            .backoff(requested)
            .is_none_or(|it| it.until <= requested || it.since >= requested_at)
    };
    let mut choices: Vec<&Choice> = all.iter().filter(is_untried).filter(is_ready).collect();
    if choices.is_empty() {
        choices.extend(all.last());
    }
    // Choices with failed boots go last, since a failed boot costs a server and many minutes.
    let spread = Spread::of(servers, fleet);
    choices.sort_by_key(|choice| {
        let failed = choice.failed_boots.as_ref();
        let location = Some(&*choice.placement.location);
        (
            failed
                .filter(|it| it.is_remembered(requested))
                .map(|it| it.since),
            tier(servers.settings(), placements, &choice.placement),
            location != request.location.as_deref(),
            spread.servers_in(location),
        )
    });
    let rollout = fleet
        .rollout
        .as_ref()
        .filter(|_| request.origin.cause == AddCause::Renewal);
    let with_its_image =
        |choice: &&Choice| match rollout.is_some_and(|it| it.tries_image(choice.placement.image)) {
            true => choice.placement.clone(),
            false => in_force(placements, &choice.placement),
        };
    choices.iter().map(with_its_image).collect()
}

/// The choice's rank in the template. One type has the same rank in all locations of a spread.
pub(super) fn tier(
    settings: &Settings,
    placements: &Placements,
    placement: &Placement,
) -> Option<usize> {
    let is_spread = |it: &Placement| spread::locations(settings).contains(&it.location);
    placements.choices.iter().position(|choice| {
        let other = &choice.placement;
        other.is_same_choice(placement)
            || (other.server_type == placement.server_type
                && is_spread(other)
                && is_spread(placement))
    })
}

/// If every choice has a back-off, the back-off that ends first.
pub fn common_backoff(placements: &Placements, now: Minute) -> Option<&Backoff> {
    let mut soonest: Option<&Backoff> = None;
    for choice in &placements.choices {
        let backoff = choice.backoff(now)?;
        if soonest.is_none_or(|soonest| backoff.until < soonest.until) {
            soonest = Some(backoff);
        }
    }
    soonest
}

/// Why Hetzner has refused every choice. `None` again once it creates a server.
pub fn standing_refusal(placements: &Placements, now: Minute) -> Option<Cap> {
    let cap = common_backoff(placements, now)?.cap;
    (cap != Cap::FailedBoots).then_some(cap)
}

/// One of the blueprint's choices, with the image that new servers get after holds and rollbacks.
pub fn in_force(placements: &Placements, placement: &Placement) -> Placement {
    Placement {
        image: image_of(placements, placement),
        ..placement.clone()
    }
}

fn image_of(placements: &Placements, placement: &Placement) -> u64 {
    if let Some(earlier) = placements.used_in_place_of(placement.image) {
        return earlier;
    }
    let rollback = placements
        .rollbacks
        .iter()
        .find(|it| it.failed == placement.image);
    rollback.map_or(placement.image, |it| it.earlier)
}

/// An image that has served is never rolled back: its failures have another cause, and an earlier
/// image would bring back earlier code.
pub fn rollbacks_due(setup: &Setup, placements: &Placements) -> Vec<Rollback> {
    let Some(blueprint) = &setup.blueprint else {
        return Vec::new();
    };
    let images = &placements.images;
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

/// When Hetzner last refused a create, which may mean that the blueprint is out of date.
pub fn last_refusal(placements: &Placements) -> Option<Time> {
    let refusals = placements.choices.iter().flat_map(|it| &it.refused);
    let of_hetzner = refusals.filter(|backoff| !matches!(backoff.cap, Cap::Hook | Cap::PrimaryIps));
    of_hetzner.map(|backoff| backoff.since).max()
}

/// Whether the server was created from another image, template or release than a new server gets.
pub fn is_outdated(setup: &Setup, placements: &Placements, member: &Member) -> bool {
    let (Some(today), Some(managed), Purpose::Serving) =
        (&setup.blueprint, member.managed(), member.purpose())
    else {
        return false;
    };
    // With no `deploy` hook, a server gets a new release only by being replaced.
    if setup.release.is_some()
        && member.release != setup.release
        && !setup.hooks.contains(&Hook::Deploy)
    {
        return true;
    }
    let info = &managed.seen.info;
    // Ignore the seed's IPv6 setting, or an upgrade from 0.1 would outdate servers.
    let template = setup.settings().template.as_ref();
    let wants_ipv6 = template.and_then(|it| it.public_ipv6);
    if wants_ipv6.is_some_and(|wanted| wanted != info.public_ipv6.is_some()) {
        return true;
    }
    let mut images = today
        .placements
        .iter()
        .map(|it| (it, image_of(placements, it)));
    match &managed.spec {
        Some(spec) => {
            spec.options != today.options
                || !images.any(|(it, image)| {
                    it.is_same_choice(&spec.placement) && image == spec.placement.image
                })
        }
        None => !images
            .any(|(it, image)| info.image == Some(image) && info.server_type == it.server_type),
    }
}

/// Each server type and location to try, in order. Empty if neither the template nor a seed names
/// one.
pub fn choices<'a>(
    template: Option<&'a Template>,
    seed: Option<&'a Seed>,
) -> Vec<(&'a String, &'a String)> {
    let server_type = template
        .and_then(|it| it.server_type.as_ref())
        .or(seed.map(|seed| &seed.server_type));
    let locations: Vec<&String> = match template {
        Some(template) if !template.locations.is_empty() => template.locations.iter().collect(),
        Some(Template {
            location: Some(location),
            ..
        }) => vec![location],
        _ => seed.map(|seed| &seed.location).into_iter().collect(),
    };
    let Some(server_type) = server_type.filter(|_| !locations.is_empty()) else {
        return Vec::new();
    };
    let mut choices: Vec<_> = locations.iter().map(|it| (server_type, *it)).collect();
    for fallback in template.iter().flat_map(|it| &it.fallback) {
        let server_type = fallback.server_type.as_ref().unwrap_or(server_type);
        match &fallback.location {
            Some(location) => choices.push((server_type, location)),
            None => choices.extend(locations.iter().map(|it| (server_type, *it))),
        }
    }
    choices
}
