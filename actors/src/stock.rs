//! Whether Hetzner's list says that a group's server types can be ordered. Only a create proves it.

use tidemark_backtest::report::Availability;
use tidemark_engine::Group;
use tidemark_engine::fleet::placement::choices;
use tidemark_events::{Money, Time};
use tidemark_hetzner::wire::Offer;

use crate::convert;

const OUT_OF_STOCK: &str = "is out of stock";

/// The first choice, then each fallback.
pub(crate) fn of(offers: &[Offer], group: &Group, now: Time) -> Vec<Availability> {
    let choices = choices(
        group.settings().template.as_ref(),
        group.setup().seed.as_ref(),
    );
    choices
        .into_iter()
        .map(|(server_type, location)| availability(offers, server_type, location, now))
        .collect()
}

fn availability(offers: &[Offer], server_type: &str, location: &str, now: Time) -> Availability {
    let offer = offers.iter().find(|it| it.is(server_type));
    let stock = offer.and_then(|offer| offer.locations.iter().find(|it| it.name == location));
    let ends = stock.and_then(|it| it.deprecation.as_ref()?.unavailable_after);
    let (can_be_ordered, state): (_, String) = match (stock, ends) {
        (None, _) => (false, "is not offered".into()),
        (_, Some(end)) if Time::from(end) <= now => (false, "has been retired".into()),
        (Some(stock), _) if stock.available == Some(false) => (false, OUT_OF_STOCK.into()),
        (_, Some(end)) => (true, format!("can be ordered until {}", end.date_naive())),
        _ => (true, "can be ordered".into()),
    };
    let text = format!("{server_type} in {location} {state}");
    Availability {
        server_type: server_type.into(),
        location: location.into(),
        can_be_ordered,
        is_offered: can_be_ordered || state == OUT_OF_STOCK,
        text,
    }
}

/// A type that could stand in for another, with its monthly price.
pub struct Alternative {
    pub server_type: String,
    pub monthly: Money,
}

/// The type itself, then by price the other types of its architecture with at least its cores and
/// memory.
pub(crate) fn alternatives(
    offers: &[Offer],
    server_type: &str,
    location: &str,
) -> Vec<Alternative> {
    let priced = |offer: &Offer| {
        let listed = offer.prices.iter().find(|it| it.location == location)?;
        Some(Alternative {
            server_type: convert::plain(&offer.name),
            monthly: convert::price(listed)?.monthly,
        })
    };
    let Some((first, own)) = offers
        .iter()
        .find(|it| it.is(server_type))
        .and_then(|it| Some((it, priced(it)?)))
    else {
        return Vec::new();
    };
    let can_stand_in = |offer: &&Offer| {
        offer.id != first.id
            && offer.architecture == first.architecture
            && offer.cores >= first.cores
            && offer.memory >= first.memory
            && offer
                .locations
                .iter()
                .any(|it| it.name == location && it.deprecation.is_none())
    };
    let mut all: Vec<Alternative> = offers
        .iter()
        .filter(can_stand_in)
        .filter_map(priced)
        .collect();
    all.sort_by_key(|it| it.monthly);
    all.insert(0, own);
    all
}
