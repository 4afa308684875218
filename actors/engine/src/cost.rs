//! What managed servers cost in a UTC calendar month, at list price.

use chrono::{Datelike, NaiveTime};
use serde::{Deserialize, Serialize};
use tidemark_events::{Money, Price, ServerInfo, Span, Time};

use crate::Group;
use crate::paid_hour::hours_started;

/// The cost of the servers that are gone. Those that exist are priced when asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spending {
    month: Time,
    of_the_deleted: Money,
}

pub(crate) fn month_start(now: Time) -> Time {
    let today = now.utc().date_naive();
    today
        .with_day(1)
        .unwrap_or(today)
        .and_time(NaiveTime::MIN)
        .and_utc()
        .into()
}

pub(crate) fn next_month_start(now: Time) -> Time {
    month_start(month_start(now) + Span::hours(32 * 24))
}

impl Group {
    pub fn cost_this_month(&self, now: Time) -> Money {
        let living = self.managed().filter_map(|member| member.info.as_ref());
        living.fold(self.cost_of_the_deleted(now), |sum, info| {
            sum.plus(self.cost_of(info, now))
        })
    }

    pub(crate) fn close_bill(&mut self, info: &ServerInfo, now: Time) {
        let of_the_deleted = self.cost_of_the_deleted(now).plus(self.cost_of(info, now));
        self.memory.spending = Spending {
            month: month_start(now),
            of_the_deleted,
        };
    }

    fn cost_of_the_deleted(&self, now: Time) -> Money {
        let spending = &self.memory.spending;
        if spending.month == month_start(now) {
            spending.of_the_deleted
        } else {
            Money::default()
        }
    }

    /// An hour belongs to the month in which it starts.
    fn cost_of(&self, info: &ServerInfo, now: Time) -> Money {
        let last_month = month_start(now) - Span(1);
        let earlier = if info.created <= last_month {
            hours_started(info.created, last_month)
        } else {
            0
        };
        let hours = hours_started(info.created, now).saturating_sub(earlier);

        let capped = |price: Price| price.hourly.times(hours).min(price.monthly);
        self.prices_of(info)
            .map(capped)
            .fold(Money::default(), Money::plus)
    }

    /// The server's own price, then that of its IPv4 address.
    pub fn prices_of(&self, info: &ServerInfo) -> impl Iterator<Item = Price> + use<> {
        let tariff = self
            .cloud
            .tariff
            .as_ref()
            .filter(|_| info.public_ipv4.is_some());
        info.price
            .into_iter()
            .chain(tariff.and_then(|tariff| tariff.ipv4.get(&info.location).copied()))
    }
}
