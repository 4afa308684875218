//! Whether Hetzner's list says that a group's server types can be ordered. Only a create proves it.

use tidemark_backtest::report::Availability;
use tidemark_engine::Group;
use tidemark_engine::fleet::placement::choices;
use tidemark_events::Time;
use tidemark_hetzner::wire::Offer;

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
    let (can_be_ordered, state) = match (stock, ends) {
        (None, _) => (false, "is not offered".into()),
        (_, Some(end)) if Time::from(end) <= now => (false, "has been retired".into()),
        (Some(stock), _) if stock.available == Some(false) => (false, "is out of stock".into()),
        (_, Some(end)) => (true, format!("can be ordered until {}", end.date_naive())),
        _ => (true, "can be ordered".into()),
    };
    let text = format!("{server_type} in {location} {state}");
    Availability {
        server_type: server_type.into(),
        location: location.into(),
        can_be_ordered,
        text,
    }
}
