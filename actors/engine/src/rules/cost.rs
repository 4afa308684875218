//! What servers cost, at list price.

use chrono::{Datelike, NaiveTime};
use tidemark_events::{Money, Price, ServerInfo, Span, Time};

use super::paid_hour::hours_started;
use crate::Group;

/// A month of monthly prices, where there is no calendar to go by.
pub const MINUTES_A_MONTH: u64 = 30 * 1440;

/// Each price by the hour for `minutes`, but no more than its monthly price for `period_minutes`.
pub fn bill(prices: impl Iterator<Item = Price>, minutes: u64, period_minutes: u64) -> Money {
    let mut sum = Money::default();
    for price in prices {
        let by_the_hour = price.hourly.share(minutes, 60);
        let by_the_month = price.monthly.share(period_minutes, MINUTES_A_MONTH);
        sum = sum.plus(by_the_hour.min(by_the_month));
    }
    sum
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

/// What the group's managed servers have cost in this UTC calendar month.
pub fn this_month(group: &Group, now: Time) -> Money {
    let mut sum = of_the_deleted(group, now);
    for info in group.managed().filter_map(|member| member.info.as_ref()) {
        sum = sum.plus(of_server(group, info, now));
    }
    sum
}

pub fn of_the_deleted(group: &Group, now: Time) -> Money {
    let spending = &group.memory.spending;
    if spending.month == month_start(now) {
        spending.of_the_deleted
    } else {
        Money::default()
    }
}

/// An hour belongs to the month in which it starts.
pub fn of_server(group: &Group, info: &ServerInfo, now: Time) -> Money {
    let last_month = month_start(now) - Span(1);
    let earlier = if info.created <= last_month {
        hours_started(info.created, last_month)
    } else {
        0
    };
    let hours = hours_started(info.created, now).saturating_sub(earlier);
    bill(
        prices_of(group, info),
        u64::from(hours) * 60,
        MINUTES_A_MONTH,
    )
}

/// The server's own price, then that of its IPv4 address.
pub fn prices_of(group: &Group, info: &ServerInfo) -> impl Iterator<Item = Price> + use<> {
    let of_address = match (&group.cloud.tariff, info.public_ipv4) {
        (Some(tariff), Some(_)) => tariff.ipv4.get(&info.location).copied(),
        _ => None,
    };
    info.price.into_iter().chain(of_address)
}
