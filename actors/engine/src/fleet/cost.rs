//! What servers cost, at list price.

use chrono::{Datelike, NaiveTime};
use serde::{Deserialize, Serialize};
use tidemark_events::{ClockStep, Money, Price, ServerInfo, Span, Time};

use crate::server::paid_hour::hours_started;
use crate::server::{Member, Servers, Setup};

/// The month that a monthly price is for, where there is no calendar to go by.
pub const MINUTES_A_MONTH: u64 = 730 * 60;
pub const HOURS_TO_THE_MONTHLY_PRICE: u32 = 624;

/// What one server costs for the hours that it starts in a period: each of its prices by the hour,
/// but no more than that period's share of the monthly one. Every sum of money comes from here.
pub fn bill(prices: impl IntoIterator<Item = Price>, hours: u32, period_minutes: u64) -> Money {
    let mut sum = Money::default();
    for price in prices {
        let by_the_month = price.monthly.share(period_minutes, MINUTES_A_MONTH);
        sum = sum.plus(price.hourly.times(hours).min(by_the_month));
    }
    sum
}

/// An hour belongs to the period in which it starts. Both ends are in the period.
pub fn hours_between(created: Time, from: Time, until: Time) -> u32 {
    let started_by = |time: Time| {
        if time < created {
            0
        } else {
            hours_started(created, time)
        }
    };
    started_by(until).saturating_sub(started_by(from - Span(1)))
}

pub fn hours_this_month(created: Time, now: Time) -> u32 {
    hours_between(created, month_start(now), now.max(created))
}

pub fn month_start(now: Time) -> Time {
    let today = now.utc().date_naive();
    today
        .with_day(1)
        .unwrap_or(today)
        .and_time(NaiveTime::MIN)
        .and_utc()
        .into()
}

pub fn next_month_start(now: Time) -> Time {
    month_start(month_start(now) + Span::hours(32 * 24))
}

/// The cost of the servers that are gone. Those that exist are priced when asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    month: Time,
    of_the_deleted: Money,
    /// The prices of the last managed server that left, for simulating an empty group.
    pub last_prices: Vec<Price>,
}

impl Spending {
    /// What the group's managed servers have cost in this UTC calendar month.
    pub fn this_month(&self, servers: &Servers, now: Time) -> Money {
        let mut sum = self.of_the_deleted(now);
        for info in servers.managed().filter_map(Member::info) {
            sum = sum.plus(of_server(&servers.setup, info, now));
        }
        sum
    }

    fn of_the_deleted(&self, now: Time) -> Money {
        if self.month == month_start(now) {
            self.of_the_deleted
        } else {
            Money::default()
        }
    }

    /// Adds the final cost of a server that was deleted or handed over.
    pub(super) fn close(&mut self, setup: &Setup, info: &ServerInfo, at: Time) {
        *self = Self {
            month: month_start(at),
            of_the_deleted: self.of_the_deleted(at).plus(of_server(setup, info, at)),
            last_prices: prices_of(setup, info).collect(),
        };
    }

    pub(super) fn follow_clock(&mut self, step: ClockStep) {
        self.month = self.month.min(month_start(step.to));
    }
}

fn of_server(setup: &Setup, info: &ServerInfo, now: Time) -> Money {
    bill(
        prices_of(setup, info),
        hours_this_month(info.created, now),
        MINUTES_A_MONTH,
    )
}

/// The server's own price, then that of its IPv4 address.
pub fn prices_of(setup: &Setup, info: &ServerInfo) -> impl Iterator<Item = Price> + use<> {
    let of_address = match (&setup.tariff, info.public_ipv4) {
        (Some(tariff), Some(_)) => tariff.ipv4.get(&info.location).copied(),
        _ => None,
    };
    info.price.into_iter().chain(of_address)
}
