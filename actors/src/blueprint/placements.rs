//! The server types and locations to try, in order, and what is known to be wrong with each.

use std::collections::{BTreeMap, BTreeSet};

use tidemark_engine::fleet::placement::choices;
use tidemark_events::{Blueprint, Placement, Problem, Template, UnusablePlacement};
use tidemark_hetzner::wire::{Image, Location, Offer};
use tidemark_hetzner::{Error, calls};
use tidemark_query::words::suggestion;

use super::pool::Pool;
use super::{Inputs, Lookup};
use crate::convert::plain;

/// The newest image for each architecture, or why it has none.
pub(super) type Images = BTreeMap<String, Result<Image, Problem>>;

/// The data that each choice is checked against.
struct Catalogue<'a> {
    inputs: &'a Inputs,
    offers: &'a [Offer],
    locations: Vec<Location>,
    images: Images,
    pool: Option<Pool<'a>>,
}

impl Lookup<'_> {
    /// Fills in the blueprint's choices. Problems are returned only if no choice is usable, or if
    /// `template.locations` is wrong.
    pub(super) async fn place(
        &self,
        template: &Template,
        inputs: &Inputs,
        blueprint: &mut Blueprint,
    ) -> Result<Vec<Problem>, Error> {
        let choices = choices(Some(template), inputs.seed.as_ref());
        let Some(&(first_type, _)) = choices.first() else {
            return Ok(vec![no_seed(inputs)]);
        };
        let offers = self.list(calls::server_types()).await?;
        let mut offered = Vec::new();
        for (server_type, location) in choices {
            match offers.iter().find(|offer| offer.is(server_type)) {
                Some(offer) => offered.push((offer, location)),
                None if blueprint.unlisted_types.contains(server_type) => {}
                None => blueprint.unlisted_types.push(server_type.clone()),
            }
        }
        if offered.is_empty() {
            let hint = suggestion(first_type, offers.iter().map(|it| it.name.as_str()));
            let message =
                format!("Hetzner offers no type \"{first_type}\": it is misspelt or retired{hint}");
            return Ok(vec![Problem::new("template.server_type", message)]);
        }

        let has_zone = inputs
            .balancer
            .as_ref()
            .is_some_and(|it| it.network_zone.is_some());
        let leaves_the_seed = offered
            .iter()
            .any(|(_, location)| !is_the_seeds(inputs, location));
        let needs_zones = template.locations.len() > 1 || (has_zone && leaves_the_seed);
        let pool = match &template.primary_ips {
            Some(selector) => Some(Pool {
                selector,
                addresses: self.list(Pool::listing(selector)).await?,
            }),
            None => None,
        };
        blueprint.auto_deleted_ips = pool.as_ref().map(Pool::auto_deleted).unwrap_or_default();
        let catalogue = Catalogue {
            pool,
            inputs,
            offers: &offers,
            locations: match needs_zones {
                true => self.list(calls::locations()).await?,
                false => Vec::new(),
            },
            images: self
                .images(
                    template,
                    offered.iter().map(|(offer, _)| architecture(offer)),
                )
                .await?,
        };
        if let Some(problem) = catalogue.unfit_spread(&template.locations) {
            return Ok(vec![problem]);
        }
        let images = catalogue.images.values().flatten();
        let deprecated = images.filter(|it| it.deprecation.is_some() || it.deprecated.is_some());
        blueprint.deprecated_images = deprecated.map(|it| it.id).collect();
        for (offer, location) in offered {
            match catalogue.placement(offer, location) {
                Ok(placement) => blueprint.placements.push(placement),
                Err(unusable) => blueprint.unusable.push(*unusable),
            }
        }
        let mut problems = Vec::new();
        for unusable in blueprint
            .unusable
            .iter()
            .filter(|_| blueprint.placements.is_empty())
        {
            if !problems.contains(&unusable.problem) {
                problems.push(unusable.problem.clone());
            }
        }
        Ok(problems)
    }

    pub(super) async fn images(
        &self,
        template: &Template,
        architectures: impl Iterator<Item = &str>,
    ) -> Result<Images, Error> {
        let mut images = Images::new();
        for architecture in architectures.collect::<BTreeSet<_>>() {
            images.insert(
                architecture.into(),
                self.image(template, architecture).await?,
            );
        }
        Ok(images)
    }
}

impl Catalogue<'_> {
    fn placement(
        &self,
        offer: &Offer,
        location: &str,
    ) -> Result<Placement, Box<UnusablePlacement>> {
        let architecture = architecture(offer);
        let unusable = |image, problem| {
            Box::new(UnusablePlacement {
                server_type: offer.name.clone(),
                location: location.into(),
                architecture: architecture.into(),
                image,
                problem,
            })
        };
        let image = self.images[architecture]
            .as_ref()
            .map_err(|problem| unusable(None, problem.clone()))?;
        let problem = self
            .unknown_location(location)
            .or_else(|| self.other_zone(location))
            .or_else(|| small_disk(offer, image))
            .or_else(|| self.pool.as_ref()?.problem_in(location));
        match problem {
            Some(problem) => Err(unusable(Some(image.id), problem)),
            None => Ok(Placement {
                server_type: offer.name.clone(),
                location: location.into(),
                architecture: architecture.into(),
                image: image.id,
            }),
        }
    }

    fn unknown_location(&self, location: &str) -> Option<Problem> {
        let mut known = BTreeSet::new();
        for offer in self.offers {
            known.extend(offer.locations.iter().map(|it| &*it.name));
            known.extend(offer.prices.iter().map(|it| &*it.location));
        }
        if is_the_seeds(self.inputs, location) || known.is_empty() || known.contains(location) {
            return None;
        }
        let message = format!(
            "Hetzner has no location \"{location}\"{}",
            suggestion(location, known)
        );
        Some(Problem::new("template.location", message))
    }

    fn zone_of(&self, location: &str) -> Option<&String> {
        let listed = self.locations.iter().find(|it| it.name == location)?;
        listed.network_zone.as_ref()
    }

    /// Refuses `locations` if any of them is wrong. A bad fallback is only skipped, but skipping a
    /// location would give a spread that the user did not ask for.
    fn unfit_spread(&self, locations: &[String]) -> Option<Problem> {
        let mut zones = locations
            .iter()
            .filter_map(|it| Some((it, self.zone_of(it)?)));
        if let Some((first, zone)) = zones.next()
            && let Some((second, other)) = zones.find(|(_, other)| *other != zone)
        {
            let message = format!(
                "{first} is in the network zone {}, and {second} in {}; a network and a load \
             balancer span one zone, so keep to one zone, or make two groups",
                plain(zone),
                plain(other)
            );
            return Some(Problem::new("template.locations", message));
        }
        let problem = locations
            .iter()
            .find_map(|it| self.unknown_location(it).or_else(|| self.other_zone(it)))?;
        Some(Problem::new("template.locations", problem.message))
    }

    /// Refuses a location outside the load balancer's network zone. A server there would be created
    /// and billed, and could never be attached.
    fn other_zone(&self, location: &str) -> Option<Problem> {
        let balancer = self.inputs.balancer.as_ref()?;
        let wanted = balancer.network_zone.as_ref()?;
        let zone = self.zone_of(location)?;
        (zone != wanted).then(|| {
            let message = format!(
                "{location} is in the network zone {}, and {} takes only targets in {wanted}; \
                 choose a location there",
                plain(zone),
                balancer.name
            );
            Problem::new("template.location", message)
        })
    }
}

fn small_disk(offer: &Offer, image: &Image) -> Option<Problem> {
    let (disk, needed) = (offer.disk?, image.disk_size?);
    (needed > disk).then(|| {
        let message = format!(
            "the image {} needs a disk of {needed} GB, and {} has {disk} GB; choose a larger \
             type, or take the snapshot on a smaller one",
            image.id, offer.name
        );
        Problem::new("template.server_type", message)
    })
}

fn architecture(offer: &Offer) -> &str {
    offer.architecture.as_deref().unwrap_or("x86")
}

fn is_the_seeds(inputs: &Inputs, location: &str) -> bool {
    inputs
        .seed
        .as_ref()
        .is_some_and(|seed| seed.location == location)
}

fn no_seed(inputs: &Inputs) -> Problem {
    let lack = match &inputs.settings.seed {
        Some(seed) => format!("the project has no server \"{seed}\"; name one of yours"),
        None => "the group has no server to model new ones on; name one".into(),
    };
    Problem::new(
        "seed",
        format!("{lack}, or set template.server_type and template.location"),
    )
}
