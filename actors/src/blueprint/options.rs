//! What a new server gets whatever its type and location: networks, firewalls, keys and addresses.

use tidemark_engine::server::routing::selector::selects;
use tidemark_events::{Balancer, Blueprint, Problem, ServerOptions, Template};
use tidemark_hetzner::wire::Named;
use tidemark_hetzner::{Error, Listing, calls};
use tidemark_query::words::suggestion;

use super::{Inputs, Lookup};
use crate::convert::sorted;

impl Lookup<'_> {
    /// Returns a blueprint that has no choices yet.
    pub(super) async fn options(
        &self,
        template: &Template,
        inputs: &Inputs,
        problems: &mut Vec<Problem>,
    ) -> Result<Blueprint, Error> {
        let seed = inputs.seed.as_ref();
        let networks = match &template.networks {
            Some(names) => {
                self.ids("networks", calls::networks(), names, problems)
                    .await?
            }
            None => seed.map(|seed| seed.networks.clone()).unwrap_or_default(),
        };
        let firewalls = match &template.firewalls {
            Some(names) => {
                self.ids("firewalls", calls::firewalls(), names, problems)
                    .await?
            }
            None => seed.map(|seed| seed.firewalls.clone()).unwrap_or_default(),
        };
        let ssh_keys = self
            .ids("ssh_keys", calls::ssh_keys(), &template.ssh_keys, problems)
            .await?;
        let names = [
            template.placement_group.as_slice(),
            &template.more_placement_groups,
        ]
        .concat();
        let placement_groups = self
            .ids(
                "placement_group",
                calls::placement_groups(),
                &names,
                problems,
            )
            .await?;

        let public_ipv4 = template.primary_ips.is_some()
            || template
                .public_ipv4
                .or(seed.map(|seed| seed.public_ipv4))
                .unwrap_or(true);
        // `public_ipv4 = false` alone means no public address, so the seed's IPv6 is not copied.
        let seeds_ipv6 = seed
            .filter(|_| template.public_ipv4 != Some(false))
            .and_then(|seed| seed.public_ipv6);
        let balancer_is_private = inputs
            .balancer
            .as_ref()
            .is_some_and(|balancer| balancer.private_targets);
        let is_private =
            !public_ipv4 || seed.map_or(balancer_is_private, |seed| seed.private_target);
        Ok(Blueprint {
            first_network: networks.first().copied().filter(|_| networks.len() > 1),
            public_ipv6: template.public_ipv6.or(seeds_ipv6),
            more_placement_groups: placement_groups.iter().skip(1).copied().collect(),
            options: ServerOptions {
                networks: sorted(networks),
                firewalls: sorted(firewalls),
                ssh_keys: sorted(ssh_keys),
                placement_group: placement_groups.first().copied(),
                labels: template.labels.clone(),
                user_data_digest: None,
                primary_ips: template.primary_ips.clone(),
                public_ipv4,
                use_private_ip: template.use_private_ip.unwrap_or(is_private),
            },
            ..Blueprint::default()
        })
    }

    async fn ids<T: Into<Named> + Clone + 'static>(
        &self,
        field: &str,
        listing: Listing<T>,
        names: &[String],
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<u64>, Error> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.list(listing).await?;
        let all: Vec<Named> = listed.into_iter().map(Into::into).collect();
        let mut ids = Vec::new();
        for name in names {
            match all
                .iter()
                .find(|it| it.name == *name)
                .or_else(|| all.iter().find(|it| name.parse() == Ok(it.id)))
            {
                Some(found) => ids.push(found.id),
                None => {
                    let hint = suggestion(name, all.iter().map(|it| it.name.as_str()));
                    problems.push(Problem::new(
                        format!("template.{field}"),
                        format!("the project has none named \"{name}\"{hint}"),
                    ));
                }
            }
        }
        Ok(ids)
    }
}

pub(super) fn check_reachable(blueprint: &Blueprint, inputs: &Inputs, problems: &mut Vec<Problem>) {
    let options = &blueprint.options;
    if !blueprint.is_public() && options.networks.is_empty() {
        let message = "a server without a public address needs a network; name one, or set public_ipv4 = true";
        return problems.push(Problem::new("template.networks", message));
    }
    let Some(balancer) = &inputs.balancer else {
        return;
    };
    let labels = inputs.owner.added_to(&options.labels);
    let selectors: Vec<_> = balancer
        .selectors
        .iter()
        .filter(|it| selects(it, &labels))
        .collect();
    if selectors.is_empty() {
        problems.extend(unreachable_directly(options, balancer));
    }
    // Hetzner leaves a server that lacks the address out of a selector's targets, with no error.
    problems.extend(
        selectors
            .into_iter()
            .find_map(|it| unreachable_by(it, options, balancer)),
    );
}

fn shares_a_network(options: &ServerOptions, balancer: &Balancer) -> bool {
    options
        .networks
        .iter()
        .any(|network| balancer.networks.contains(network))
}

fn unreachable_directly(options: &ServerOptions, balancer: &Balancer) -> Option<Problem> {
    let name = &balancer.name;
    if options.use_private_ip && !shares_a_network(options, balancer) {
        let message = format!(
            "{name} is in none of the new servers' networks, so it could not reach their private \
             addresses; attach the load balancer to one, or set use_private_ip = false"
        );
        return Some(Problem::new("template.networks", message));
    }
    (!options.use_private_ip && !options.public_ipv4).then(|| {
        let message = format!(
            "must be true, since {name} cannot otherwise reach a server without a public IPv4 \
             address"
        );
        Problem::new("template.use_private_ip", message)
    })
}

fn unreachable_by(
    selector: &String,
    options: &ServerOptions,
    balancer: &Balancer,
) -> Option<Problem> {
    let target = format!("the selector \"{selector}\" of {}", balancer.name);
    if balancer.private_selectors.contains(selector) {
        return (!shares_a_network(options, balancer)).then(|| {
            let message = format!(
                "{target} uses private addresses; name a network that the load balancer is in"
            );
            Problem::new("template.networks", message)
        });
    }
    (!options.public_ipv4).then(|| {
        let message = format!(
            "{target} uses public IPv4 addresses, so it would never list a new server; set \
             public_ipv4 = true, or have the selector use private addresses"
        );
        Problem::new("template.public_ipv4", message)
    })
}
