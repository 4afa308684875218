//! What each server of a model costs: the user's own as what they are, and the others as the
//! template's first choice.

use std::collections::BTreeSet;
use std::ops::Range;

use tidemark_engine::fleet::cost;
use tidemark_engine::fleet::placement::choices;
use tidemark_engine::server::Setup;
use tidemark_engine::{Group, Member};
use tidemark_events::{Money, Price, Seed, ServerInfo, Settings};
use tidemark_query::words::{list, suggestion};

use crate::bill::{self, Lifetime};

/// A server's own price, then that of its address.
type OfAServer = Vec<Price>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices {
    /// The seed's first, since it is the last that a user would hand over.
    own: Vec<Option<OfAServer>>,
    /// Of each server that Tidemark adds.
    pub(crate) added: Option<OfAServer>,
    /// What voids or weakens a cost at these prices.
    pub(crate) warnings: Vec<String>,
}

impl Prices {
    pub fn of(group: &Group, settings: &Settings) -> Self {
        let setup = group.setup();
        let is_own = |it: &&Member| it.is_own() && it.is_running();
        let members = group.members().iter().filter(is_own);
        let mut own: Vec<&ServerInfo> = members.filter_map(Member::info).collect();
        own.sort_by_key(|it| setup.seed.as_ref().is_none_or(|seed| seed.name != *it.name));
        let mut prices = Self {
            own: own.iter().map(|it| of_server(setup, it)).collect(),
            ..Self::default()
        };
        prices.price_the_template(group, settings);
        prices
    }

    /// The first choice that has a price. Stock is left out, so a fallback matters only behind a
    /// choice that is not sold at all.
    fn price_the_template(&mut self, group: &Group, settings: &Settings) {
        let (seed, template) = (seed_of(group, settings), settings.template.as_ref());
        let has_ipv4 = template
            .and_then(|it| it.public_ipv4)
            .or(seed.as_ref().map(|it| it.public_ipv4))
            .unwrap_or(true);
        let choices = choices(template, seed.as_ref());
        if choices.is_empty() {
            let loaded = group.loaded_servers();
            let last = Some(&group.fleet.spending.last_prices).filter(|it| !it.is_empty());
            let typical = loaded.first().and_then(|it| of_server(group.setup(), it));
            self.added = typical.or(last.cloned());
        }
        for (server_type, location) in choices {
            match of_choice(group, server_type, location) {
                Ok((name, price)) => {
                    let tariff = group.setup().tariff.as_ref().filter(|_| has_ipv4);
                    let address = tariff.and_then(|it| it.ipv4.get(location).copied());
                    self.added = Some([price].into_iter().chain(address).collect());
                    self.warnings
                        .extend(of_another_type(group, &name, price.monthly));
                    return;
                }
                Err(why) if self.warnings.contains(&why) => {}
                Err(why) => self.warnings.push(why),
            }
        }
    }

    /// The template's dearest choice, and these prices with every added server of that type.
    pub(crate) fn at_the_dearest(&self, group: &Group) -> Option<(String, Self)> {
        let choices = choices(
            group.settings().template.as_ref(),
            group.setup().seed.as_ref(),
        );
        let priced = choices
            .into_iter()
            .filter_map(|(server_type, location)| of_choice(group, server_type, location).ok());
        let (server_type, price) = priced.max_by_key(|(_, price)| price.monthly)?;
        let mut prices = self.clone();
        let first = prices
            .added
            .as_mut()?
            .first_mut()
            .filter(|it| it.monthly < price.monthly)?;
        *first = price;
        Some((server_type, prices))
    }

    /// `servers` begins with the `own` ones. `None` where a price is not known.
    pub(crate) fn bill(
        &self,
        servers: &[Lifetime],
        own: u32,
        minutes: Range<usize>,
    ) -> Option<f64> {
        let (own, added) = servers.split_at(servers.len().min(own as usize));
        let mut sum = bill::of(added, self.added.as_ref()?, minutes.clone());
        for (server, prices) in own.iter().zip(&self.own) {
            sum += bill::of(&[*server], prices.as_ref()?, minutes.clone());
        }
        Some(sum)
    }
}

pub(crate) fn of_server(setup: &Setup, info: &ServerInfo) -> Option<OfAServer> {
    info.price.map(|_| cost::prices_of(setup, info).collect())
}

/// The one that these settings name, where the group has not read it as its seed yet.
fn seed_of(group: &Group, settings: &Settings) -> Option<Seed> {
    let mut servers = group.members().iter().filter_map(Member::info);
    let named = servers.find(|it| settings.seed.as_deref() == Some(&*it.name));
    let mut seed = group.setup().seed.clone()?;
    if let Some(info) = named {
        seed.server_type.clone_from(&info.server_type);
        seed.location.clone_from(&info.location);
        seed.public_ipv4 = info.public_ipv4.is_some();
    }
    Some(seed)
}

/// The type's name and its price, or a sentence on why it has none.
fn of_choice(group: &Group, server_type: &str, location: &str) -> Result<(String, Price), String> {
    let tariff = group.setup().tariff.as_ref();
    let Some(tariff) = tariff.filter(|it| !it.server_types.is_empty()) else {
        let mut servers = group.members().iter().filter_map(Member::info);
        let alike = servers.find(|it| it.server_type == server_type && it.location == location);
        let price = alike.and_then(|it| it.price).ok_or_else(|| {
            format!("The log has no price of a {server_type} in {location} yet; the daemon reads Hetzner's prices when it starts.")
        })?;
        return Ok((server_type.into(), price));
    };
    let listed = tariff.server_type(server_type).ok_or_else(|| {
        let hint = suggestion(server_type, tariff.server_types.iter().map(|it| &*it.name));
        format!("No server of the type {server_type:?} could be created, since Hetzner's price list lacks it{hint}")
    })?;
    let price = listed.prices.get(location).ok_or_else(|| {
        let places = list(listed.prices.keys(), "and");
        format!("No {server_type} could be created in {location:?}, since Hetzner's price list has it only in {places}.")
    })?;
    Ok((listed.name.clone(), *price))
}

/// The model's servers are all equally strong, whatever their type.
fn of_another_type(group: &Group, server_type: &str, monthly: Money) -> Option<String> {
    let loaded = group.loaded_servers();
    let types: BTreeSet<&str> = loaded.iter().map(|it| &*it.server_type).collect();
    let currency = group.setup().tariff.as_ref().map_or("", |it| &it.currency);
    types.iter().any(|it| *it != server_type).then(|| {
        format!(
            "Each added server is priced as a {server_type}, at {monthly} {currency} a month. The \
             simulation cannot see how fast that type is, and assumes that it carries as much as \
             today's {}.",
            list(&types, "and")
        )
    })
}
