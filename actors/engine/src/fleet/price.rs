//! Which servers are expensive. A server with no price from Hetzner is neither expensive nor cheap.

use tidemark_events::{Money, Price, Time};

use super::cost::{self, MINUTES_A_MONTH};
use super::spread::Spread;
use crate::server::Member;

/// What a server that has started `hours` this month adds to the bill by the end of the month.
pub fn rest_of_month(price: Price, hours: u32, now: Time) -> Money {
    let hours_left = cost::next_month_start(now).since(now).0.div_ceil(3600);
    let bill = |hours| cost::bill([price], hours, MINUTES_A_MONTH);
    bill(hours.saturating_add(hours_left)).minus(bill(hours))
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub price: Price,
    pub rest_of_month: Money,
}

impl Cost {
    pub fn of(member: &Member, now: Time) -> Option<Self> {
        let info = member.info()?;
        let (price, hours) = (info.price?, cost::hours_this_month(info.created, now));
        Some(Self {
            price,
            rest_of_month: rest_of_month(price, hours, now),
        })
    }

    /// False for servers of the same price, among which age and the paid hour decide instead.
    pub fn is_dearer_than(self, other: Self) -> bool {
        !is_one_price(self.price, other.price)
            && self.rest_of_month.is_clearly_above(other.rest_of_month)
    }
}

fn is_one_price(one: Price, other: Price) -> bool {
    !one.hourly.is_clearly_above(other.hourly) && !other.hourly.is_clearly_above(one.hourly)
}

/// The costs that a server is compared with. Empty if all of the servers have the same price.
pub struct Rivals(Vec<Cost>);

impl Rivals {
    /// Leaves out a location's last server, since a location is not emptied to save money.
    pub fn among<'a>(
        members: impl Iterator<Item = &'a Member> + Clone,
        spread: &Spread<'_>,
        now: Time,
    ) -> Self {
        let mut prices = members.clone().map(|it| it.info().and_then(|it| it.price));
        let first = prices.next();
        if prices.all(|it| Some(it) == first) {
            return Self(Vec::new());
        }
        let may_go_for_its_price = members.filter(|it| spread.servers_in(it.location()) != 1);
        Self(
            may_go_for_its_price
                .filter_map(|it| Cost::of(it, now))
                .collect(),
        )
    }

    pub fn dearer_than(&self, member: &Member, now: Time) -> usize {
        if self.0.is_empty() {
            return 0;
        }
        let own = Cost::of(member, now);
        let is_dearer = |rival: &&Cost| own.is_some_and(|own| rival.is_dearer_than(own));
        self.0.iter().filter(is_dearer).count()
    }
}

/// The costs of `member` and the cheapest of `others` to the month's end, if `member` costs more.
pub fn against_the_cheapest<'a>(
    member: &Member,
    others: impl Iterator<Item = &'a Member>,
    now: Time,
) -> Option<(Money, Money)> {
    let own = Cost::of(member, now)?;
    let has_another_price = |it: &&Member| it.info().is_some_and(|it| it.price != Some(own.price));
    let costs = others
        .filter(has_another_price)
        .filter_map(|it| Cost::of(it, now));
    let cheapest = costs
        .filter(|it| own.is_dearer_than(*it))
        .map(|it| it.rest_of_month)
        .min()?;
    Some((own.rest_of_month, cheapest))
}
