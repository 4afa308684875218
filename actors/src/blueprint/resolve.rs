//! Fills a template in from the seed and looks its names up, so that nothing is bought in vain.

use std::collections::{BTreeMap, BTreeSet};

use tidemark_engine::settings::misfits;
use tidemark_engine::words::suggestion;
use tidemark_events::{Blueprint, Fittings, Placement, Problem, Template};
use tidemark_hetzner::wire::{Named, Offer};
use tidemark_hetzner::{Error, Listing, calls};

use super::{Inputs, Unresolved, UserData};
use crate::Outside;
use crate::budget::{Budget, Purpose};

pub(crate) struct Lookup<'a> {
    pub outside: &'a Outside,
    pub budget: &'a Budget,
    pub purpose: Purpose,
}

impl Lookup<'_> {
    /// `None` for a group without a template.
    pub async fn resolve(&self, inputs: &Inputs) -> Result<Option<Blueprint>, Unresolved> {
        let Some(template) = &inputs.settings.template else { return Ok(None) };
        let all_misfits = inputs.balancer.iter().flat_map(|balancer| misfits(&inputs.settings, &inputs.mark, balancer));
        let mut problems: Vec<Problem> = all_misfits.filter(|problem| problem.field.starts_with("template")).collect();
        let fittings = self.fittings(template, inputs, &mut problems).await?;
        check_reachable(&fittings, inputs, &mut problems);
        let offers = self.budget.list(self.purpose, calls::server_types()).await?;
        let (placements, unlisted_types) = placements(template, inputs, &offers, &mut problems);
        match self.with_latest(template, Blueprint { placements, unlisted_types, fittings }, true).await {
            Err(Unresolved::Refused(more)) => problems.extend(more),
            blueprint if problems.is_empty() => return blueprint.map(Some),
            _ => {}
        }
        Err(Unresolved::Refused(problems))
    }

    /// Looks only at what changes with a deploy: the newest snapshot and the user data.
    pub async fn renew(&self, inputs: &Inputs, blueprint: Blueprint) -> Result<Blueprint, Unresolved> {
        let Some(template) = &inputs.settings.template else { return Ok(blueprint) };
        self.with_latest(template, blueprint, template.image_selector.is_some()).await
    }

    async fn with_latest(
        &self,
        template: &Template,
        mut blueprint: Blueprint,
        images_too: bool,
    ) -> Result<Blueprint, Unresolved> {
        blueprint.fittings.user_data_digest = UserData::read(&self.outside.folder, template)?.map(|data| data.digest());
        let mut images = BTreeMap::new();
        for placement in blueprint.placements.iter_mut().filter(|_| images_too) {
            placement.image = match images.get(&placement.architecture) {
                Some(image) => *image,
                None => self.image(template, &placement.architecture).await?,
            };
            images.insert(placement.architecture.clone(), placement.image);
        }
        Ok(blueprint)
    }

    async fn fittings(
        &self,
        template: &Template,
        inputs: &Inputs,
        problems: &mut Vec<Problem>,
    ) -> Result<Fittings, Error> {
        let seed = inputs.seed.as_ref();
        let mut ids = async |field, listing, names: &[String]| self.ids(field, listing, names, problems).await;
        let public_ipv4 = template.public_ipv4.or(seed.map(|seed| seed.public_ipv4)).unwrap_or(true);
        let balancer_is_private = inputs.balancer.as_ref().is_some_and(|balancer| balancer.private_targets);
        Ok(Fittings {
            networks: match &template.networks {
                Some(names) => ids("networks", calls::networks(), names).await?,
                None => seed.map(|seed| seed.networks.clone()).unwrap_or_default(),
            },
            firewalls: match &template.firewalls {
                Some(names) => ids("firewalls", calls::firewalls(), names).await?,
                None => seed.map(|seed| seed.firewalls.clone()).unwrap_or_default(),
            },
            ssh_keys: ids("ssh_keys", calls::ssh_keys(), &template.ssh_keys).await?,
            placement_group: ids("placement_group", calls::placement_groups(), template.placement_group.as_slice())
                .await?
                .pop(),
            labels: template.labels.clone(),
            user_data_digest: None,
            public_ipv4,
            use_private_ip: template
                .use_private_ip
                .unwrap_or(!public_ipv4 || seed.map_or(balancer_is_private, |seed| seed.private_target)),
        })
    }

    async fn ids(
        &self,
        field: &str,
        listing: Listing<Named>,
        names: &[String],
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<u64>, Error> {
        let all = if names.is_empty() { Vec::new() } else { self.budget.list(self.purpose, listing).await? };
        let mut ids = BTreeSet::new();
        for name in names {
            match all.iter().find(|it| it.name == *name).or_else(|| all.iter().find(|it| name.parse() == Ok(it.id))) {
                Some(found) => _ = ids.insert(found.id),
                None => {
                    let hint = suggestion(name, all.iter().map(|it| it.name.as_str()));
                    problems.push(Problem::new(
                        format!("template.{field}"),
                        format!("the project has none named \"{name}\"{hint}"),
                    ));
                }
            }
        }
        Ok(ids.into_iter().collect())
    }
}

fn check_reachable(fittings: &Fittings, inputs: &Inputs, problems: &mut Vec<Problem>) {
    let mut refuse = |field: &str, message: String| problems.push(Problem::new(format!("template.{field}"), message));
    if !fittings.public_ipv4 && fittings.networks.is_empty() {
        return refuse(
            "networks",
            "a server without a public IPv4 address needs a network; name one, or set public_ipv4 = true".into(),
        );
    }
    let Some(balancer) = &inputs.balancer else { return };
    let name = &balancer.name;
    if fittings.use_private_ip && !fittings.networks.iter().any(|network| balancer.networks.contains(network)) {
        refuse(
            "networks",
            format!(
                "{name} is in none of the new servers' networks, so it could not reach their private addresses; attach it to one, or set use_private_ip = false"
            ),
        );
    } else if !fittings.use_private_ip && !fittings.public_ipv4 {
        refuse(
            "use_private_ip",
            format!("must be true, since {name} cannot otherwise reach a server without a public IPv4 address"),
        );
    }
}

/// The first choice and each fallback, and the types among them that Hetzner does not list.
fn placements(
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
        offers
            .iter()
            .flat_map(|it| it.locations.iter().map(|it| &*it.name).chain(it.prices.iter().map(|it| &*it.location)))
    };
    let (mut placements, mut unlisted) = (Vec::new(), Vec::new());
    for (server_type, location) in choices {
        let is_seeds = seed.is_some_and(|seed| seed.location == *location);
        if !is_seeds && locations().next().is_some() && locations().all(|known| known != location) {
            problems.push(Problem::new(
                "template.location",
                format!("Hetzner has no location \"{location}\"{}", suggestion(location, locations())),
            ));
        }
        match offers.iter().find(|it| it.name == *server_type || server_type.parse() == Ok(it.id)) {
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
        let message = format!("Hetzner offers no type \"{server_type}\": it is misspelt or retired{hint}");
        problems.push(Problem::new("template.server_type", message));
    }
    (placements, unlisted)
}

/// Each server type and location to try, in order. Empty if neither the template nor a seed names one.
pub(crate) fn choices<'a>(
    template: Option<&'a Template>,
    seed: Option<&'a tidemark_events::Seed>,
) -> Vec<(&'a String, &'a String)> {
    let server_type = template.and_then(|it| it.server_type.as_ref()).or(seed.map(|seed| &seed.server_type));
    let location = template.and_then(|it| it.location.as_ref()).or(seed.map(|seed| &seed.location));
    let Some((server_type, location)) = server_type.zip(location) else { return Vec::new() };
    let fallbacks = template.iter().flat_map(|it| &it.fallback);
    let fallbacks =
        fallbacks.map(|it| (it.server_type.as_ref().unwrap_or(server_type), it.location.as_ref().unwrap_or(location)));
    [(server_type, location)].into_iter().chain(fallbacks).collect()
}
