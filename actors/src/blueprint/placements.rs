//! The server types and locations to try, in order.

use tidemark_events::{Placement, Problem, Seed, Template};
use tidemark_hetzner::wire::Offer;
use tidemark_query::words::suggestion;

use super::Inputs;

/// The first choice and each fallback, and the types among them that Hetzner does not list.
pub(super) fn placements(
    template: &Template,
    inputs: &Inputs,
    offers: &[Offer],
    problems: &mut Vec<Problem>,
) -> (Vec<Placement>, Vec<String>) {
    let seed = inputs.seed.as_ref();
    let choices = choices(Some(template), seed);
    let Some(&(server_type, _)) = choices.first() else {
        let message = match &inputs.settings.seed {
            Some(seed) => format!("the project has no server \"{seed}\"; name one of yours, or set template.server_type and template.location"),
            None => "the group has no server to model new ones on; name one, or set template.server_type and template.location".into(),
        };
        problems.push(Problem::new("seed", message));
        return Default::default();
    };

    let locations = || {
        offers.iter().flat_map(|it| {
            it.locations
                .iter()
                .map(|it| &*it.name)
                .chain(it.prices.iter().map(|it| &*it.location))
        })
    };
    let (mut placements, mut unlisted) = (Vec::new(), Vec::new());
    for (server_type, location) in choices {
        let is_seeds = seed.is_some_and(|seed| seed.location == *location);
        if !is_seeds && locations().next().is_some() && locations().all(|known| known != location) {
            problems.push(Problem::new(
                "template.location",
                format!(
                    "Hetzner has no location \"{location}\"{}",
                    suggestion(location, locations())
                ),
            ));
        }
        match offers.iter().find(|it| it.is(server_type)) {
            Some(offer) => placements.push(Placement {
                server_type: offer.name.clone(),
                location: location.clone(),
                architecture: offer.architecture.clone().unwrap_or_else(|| "x86".into()),
                image: 0,
            }),
            None if unlisted.contains(server_type) => {}
            None => unlisted.push(server_type.clone()),
        }
    }
    if placements.is_empty() {
        let hint = suggestion(server_type, offers.iter().map(|it| it.name.as_str()));
        let message =
            format!("Hetzner offers no type \"{server_type}\": it is misspelt or retired{hint}");
        problems.push(Problem::new("template.server_type", message));
    }
    (placements, unlisted)
}

/// Each server type and location to try, in order. Empty if neither the template nor a seed names one.
pub(crate) fn choices<'a>(
    template: Option<&'a Template>,
    seed: Option<&'a Seed>,
) -> Vec<(&'a String, &'a String)> {
    let server_type = template
        .and_then(|it| it.server_type.as_ref())
        .or(seed.map(|seed| &seed.server_type));
    let location = template
        .and_then(|it| it.location.as_ref())
        .or(seed.map(|seed| &seed.location));
    let Some((server_type, location)) = server_type.zip(location) else {
        return Vec::new();
    };
    let fallbacks = template.iter().flat_map(|it| &it.fallback);
    let fallbacks = fallbacks.map(|it| {
        (
            it.server_type.as_ref().unwrap_or(server_type),
            it.location.as_ref().unwrap_or(location),
        )
    });
    [(server_type, location)]
        .into_iter()
        .chain(fallbacks)
        .collect()
}
