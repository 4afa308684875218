//! Servers bought as expensive fallbacks, and the cheaper choices that could replace them.

use tidemark_events::{Money, Price};

use super::choices::Choice;
use super::{Fleet, placement};
use crate::server::{Member, Purpose, Servers};

/// The earlier choices of the template that cost clearly less than this server, with their prices.
pub fn cheaper_choices<'a>(
    servers: &Servers,
    fleet: &'a Fleet,
    member: &Member,
) -> Vec<(&'a Choice, Price)> {
    let choices = &fleet.placements.choices;
    let (Some(info), Some(tariff)) = (member.info(), &servers.setup.tariff) else {
        return Vec::new();
    };
    let is_its = |it: &&Choice| {
        it.placement.server_type == info.server_type && it.placement.location == info.location
    };
    let (Some(own), Some(paid)) = (choices.iter().find(is_its), info.price) else {
        return Vec::new();
    };
    let tier = |it: &Choice| placement::tier(servers.settings(), &fleet.placements, &it.placement);
    let mut cheaper = Vec::new();
    for choice in choices.iter().filter(|it| tier(it) < tier(own)) {
        let price = tariff.price_of(&choice.placement.server_type, &choice.placement.location);
        if let Some(price) = price.filter(|it| paid.hourly.is_clearly_above(it.hourly)) {
            cheaper.push((choice, price));
        }
    }
    cheaper
}

/// How much more a month the server costs than the first of its cheaper choices.
pub fn extra_a_month(servers: &Servers, fleet: &Fleet, member: &Member) -> Option<Money> {
    let (_, first) = *cheaper_choices(servers, fleet, member).first()?;
    Some(member.info()?.price?.monthly.minus(first.monthly))
}

/// The servers in the group's size that an earlier choice would have made cheaper.
pub fn dear_fallbacks<'a>(
    servers: &'a Servers,
    fleet: &'a Fleet,
) -> impl Iterator<Item = (&'a Member, Money)> {
    let has_fallbacks = fleet.placements.choices.len() > 1;
    let staying = servers
        .managed_for(Purpose::Serving)
        .filter(move |it| has_fallbacks && it.is_capacity());
    staying.filter_map(|it| Some((it, extra_a_month(servers, fleet, it)?)))
}
