//! The two request budgets. Both report through the same header names.

use http::{HeaderMap, HeaderName};
use serde::Serialize;

use crate::cloud::Scenario;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pool {
    General,
    Actions,
}

const LIMIT: HeaderName = HeaderName::from_static("ratelimit-limit");
pub(crate) const REMAINING: HeaderName = HeaderName::from_static("ratelimit-remaining");
const RESET: HeaderName = HeaderName::from_static("ratelimit-reset");

/// Credit is counted in 3600ths of a request, so that each second refills a whole number.
const REQUEST: i64 = 3600;

pub(crate) struct Bucket {
    pub per_hour: u32,
    /// A rival takes whatever is above this many requests.
    pub held_at: Option<u32>,
    credit: i64,
    refilled: i64,
}

impl Bucket {
    fn new(per_hour: u32, now: i64) -> Self {
        Self {
            per_hour,
            held_at: None,
            credit: i64::from(per_hour) * REQUEST,
            refilled: now,
        }
    }

    pub fn take(&mut self) -> bool {
        let allowed = self.credit >= REQUEST;
        if allowed {
            self.spend(1);
        }
        allowed
    }

    pub fn spend(&mut self, requests: u32) {
        self.credit = (self.credit - i64::from(requests) * REQUEST).max(0);
    }

    pub fn write_headers(&self, headers: &mut HeaderMap) {
        let rate = i64::from(self.per_hour.max(1));
        let until_full = (rate * REQUEST - self.credit + rate - 1) / rate;
        headers.insert(LIMIT, self.per_hour.into());
        headers.insert(REMAINING, (self.credit / REQUEST).into());
        headers.insert(RESET, (self.refilled + until_full).into());
    }
}

pub(crate) struct Budgets {
    general: Bucket,
    actions: Bucket,
}

impl Budgets {
    pub fn new(scenario: &Scenario, now: i64) -> Self {
        Self {
            general: Bucket::new(scenario.general_rate_limit, now),
            actions: Bucket::new(scenario.actions_rate_limit, now),
        }
    }

    /// The pool's bucket, refilled up to `now`.
    pub fn at(&mut self, pool: Pool, now: i64) -> &mut Bucket {
        let bucket = match pool {
            Pool::General => &mut self.general,
            Pool::Actions => &mut self.actions,
        };
        let ceiling = bucket.per_hour.min(bucket.held_at.unwrap_or(u32::MAX));
        let refill = (now - bucket.refilled).min(3600) * i64::from(bucket.per_hour);
        bucket.credit = (bucket.credit + refill).min(i64::from(ceiling) * REQUEST);
        bucket.refilled = now;
        bucket
    }
}
