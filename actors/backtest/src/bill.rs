//! What a run's servers cost, where there is no calendar to go by.

use std::ops::Range;

use tidemark_engine::fleet::cost::{self, HOURS_TO_THE_MONTHLY_PRICE};
use tidemark_events::{Minute, Money, Price};

const LONGEST_PERIOD_MINUTES: usize = 31 * 1440;

/// In minutes from the run's first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lifetime {
    pub created: usize,
    /// The first minute in which it no longer exists.
    pub deleted: Option<usize>,
}

impl Lifetime {
    pub const THROUGHOUT: Self = Self {
        created: 0,
        deleted: None,
    };
}

/// A price that makes a bill come out in hours' worth.
pub fn an_hours_worth() -> Price {
    Price {
        hourly: Money::whole(1),
        monthly: Money::whole(HOURS_TO_THE_MONTHLY_PRICE),
    }
}

/// The minutes are split into equal periods of at most 31 days. Each caps a server at its share of
/// the monthly price.
pub fn of(servers: &[Lifetime], prices: &[Price], minutes: Range<usize>) -> f64 {
    let periods = minutes.len().div_ceil(LONGEST_PERIOD_MINUTES);
    let start_of = |period: usize| minutes.start + minutes.len() * period / periods;
    let time = |minute: usize| Minute(minute as i64).start();
    let mut sum = Money::default();
    for period in 0..periods {
        let (from, to) = (start_of(period), start_of(period + 1));
        for server in servers {
            let end = server.deleted.map_or(to, |deleted| deleted.min(to));
            if from < end && server.created < end {
                let hours = cost::hours_between(time(server.created), time(from), time(end - 1));
                sum = sum.plus(cost::bill(
                    prices.iter().copied(),
                    hours,
                    (to - from) as u64,
                ));
            }
        }
    }
    sum.to_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_stays_is_capped_and_one_that_is_exchanged_is_not() {
        let month = 730 * 60;
        let halves = [
            Lifetime {
                created: 0,
                deleted: Some(month / 2),
            },
            Lifetime {
                created: month / 2,
                deleted: None,
            },
        ];
        let bill = |servers: &[Lifetime], minutes| of(servers, &[an_hours_worth()], minutes);

        assert_eq!(bill(&[Lifetime::THROUGHOUT], 0..month), 624.0);
        assert_eq!(bill(&[Lifetime::THROUGHOUT], 0..2 * month), 1248.0);
        assert_eq!(bill(&halves, 0..month), 730.0);
        assert_eq!(
            bill(
                &[Lifetime {
                    created: 10,
                    deleted: Some(71)
                }],
                30..month
            ),
            1.0
        );
    }
}
