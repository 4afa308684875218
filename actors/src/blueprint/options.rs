//! What a server gets wherever it is placed: networks, firewalls, keys and addresses.

use std::collections::BTreeSet;

use tidemark_events::{Problem, ServerOptions, Template};
use tidemark_hetzner::wire::Named;
use tidemark_hetzner::{Error, Listing, calls};
use tidemark_query::words::suggestion;

use super::{Inputs, Lookup};

impl Lookup<'_> {
    /// With the first of its networks, if there are several.
    pub(super) async fn options(
        &self,
        template: &Template,
        inputs: &Inputs,
        problems: &mut Vec<Problem>,
    ) -> Result<(ServerOptions, Option<u64>), Error> {
        let seed = inputs.seed.as_ref();
        let mut ids = async |field, listing, names: &[String]| {
            self.ids(field, listing, names, problems).await
        };
        let public_ipv4 = template
            .public_ipv4
            .or(seed.map(|seed| seed.public_ipv4))
            .unwrap_or(true);
        let balancer_is_private = inputs
            .balancer
            .as_ref()
            .is_some_and(|balancer| balancer.private_targets);
        let networks = match &template.networks {
            Some(names) => ids("networks", calls::networks(), names).await?,
            None => seed.map(|seed| seed.networks.clone()).unwrap_or_default(),
        };
        let first_network = networks.first().copied().filter(|_| networks.len() > 1);
        let options = ServerOptions {
            networks: sorted(networks),
            firewalls: match &template.firewalls {
                Some(names) => sorted(ids("firewalls", calls::firewalls(), names).await?),
                None => seed.map(|seed| seed.firewalls.clone()).unwrap_or_default(),
            },
            ssh_keys: sorted(ids("ssh_keys", calls::ssh_keys(), &template.ssh_keys).await?),
            placement_group: ids(
                "placement_group",
                calls::placement_groups(),
                template.placement_group.as_slice(),
            )
            .await?
            .pop(),
            labels: template.labels.clone(),
            user_data_digest: None,
            public_ipv4,
            use_private_ip: template.use_private_ip.unwrap_or(
                !public_ipv4 || seed.map_or(balancer_is_private, |seed| seed.private_target),
            ),
        };
        Ok((options, first_network))
    }

    async fn ids(
        &self,
        field: &str,
        listing: Listing<Named>,
        names: &[String],
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<u64>, Error> {
        let all = if names.is_empty() {
            Vec::new()
        } else {
            self.budget.list(self.purpose, listing).await?
        };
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

/// The order in the template must not make servers outdated.
fn sorted(ids: Vec<u64>) -> Vec<u64> {
    BTreeSet::from_iter(ids).into_iter().collect()
}

pub(super) fn check_reachable(
    options: &ServerOptions,
    inputs: &Inputs,
    problems: &mut Vec<Problem>,
) {
    let mut refuse = |field: &str, message: String| {
        problems.push(Problem::new(format!("template.{field}"), message))
    };
    if !options.public_ipv4 && options.networks.is_empty() {
        return refuse(
            "networks",
            "a server without a public IPv4 address needs a network; name one, or set public_ipv4 \
             = true"
                .into(),
        );
    }
    let Some(balancer) = &inputs.balancer else {
        return;
    };
    let name = &balancer.name;
    if options.use_private_ip
        && !options
            .networks
            .iter()
            .any(|network| balancer.networks.contains(network))
    {
        refuse(
            "networks",
            format!(
                "{name} is in none of the new servers' networks, so it could not reach their \
                 private addresses; attach it to one, or set use_private_ip = false"
            ),
        );
    } else if !options.use_private_ip && !options.public_ipv4 {
        refuse(
            "use_private_ip",
            format!(
                "must be true, since {name} cannot otherwise reach a server without a public IPv4 \
                 address"
            ),
        );
    }
}
