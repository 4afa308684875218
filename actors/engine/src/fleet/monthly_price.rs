//! Old servers stay, and young servers come and go. Hetzner stops charging for a server at its
//! monthly price, so a server that stays is a seventh cheaper than a series of short-lived ones.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tidemark_events::{Decision, ServerId, Time};

use super::cost;
use crate::count::count;
use crate::server::{Member, Servers, Setup, ownership};

/// A server that is idle in less than this share of hours is cheaper to keep than to buy again.
const IDLE_PERCENT: usize = 15;
const LEAST_HOURS_KNOWN: usize = 24;
/// A server that was not needed for this long is no longer kept. It is longer than a night's lull.
const LONGEST_IDLE_HOURS: usize = 8;
const HOURS_KEPT: usize = 7 * 24;

/// The most servers that the group needed in each hour of the last week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    hour: i64,
    /// Newest first.
    hourly: VecDeque<u32>,
}

impl Usage {
    pub(crate) fn note(&mut self, decision: &Decision) {
        // Use the forecast's need, not the size: `auto` keeps the oldest servers whatever the load.
        let forecast = decision.forecast.as_ref();
        let servers = forecast.map_or(decision.size, |it| it.needs);
        let hour = decision.minute.0.div_euclid(60);
        match self.hourly.front_mut() {
            Some(most) if hour == self.hour => *most = servers.max(*most),
            _ => {
                self.hourly.truncate(HOURS_KEPT - 1);
                self.hourly.push_front(servers);
                self.hour = hour;
            }
        }
    }
}

/// The servers that are nearly always needed.
pub struct Oldest(Vec<ServerId>);

impl Oldest {
    pub fn of(servers: &Servers, usage: &Usage) -> Self {
        let capacity = || servers.members.iter().filter(|it| it.is_capacity());
        // Servers that stay anyway, such as the user's own, cover the constant need first.
        let may_go = |it: &&Member| ownership::may_remove(&servers.setup, it);
        let staying = count(capacity().filter(|it| !may_go(it)));
        let mut managed: Vec<_> = capacity()
            .filter(may_go)
            .filter_map(|it| it.info())
            .map(|it| (it.created, it.id))
            .collect();
        managed.sort_unstable();
        let needed = nearly_always_needed(usage, servers.settings().min);
        managed.truncate(needed.saturating_sub(staying) as usize);
        Self(managed.into_iter().map(|(_, id)| id).collect())
    }

    pub fn count(&self) -> u32 {
        count(self.0.iter())
    }

    /// 0 for a young server. Among the oldest servers, the number rises with age.
    pub fn seniority(&self, member: &Member) -> usize {
        let position = self.0.iter().position(|id| Some(*id) == member.id());
        position.map_or(0, |position| self.0.len() - position)
    }
}

fn nearly_always_needed(usage: &Usage, min: u32) -> u32 {
    let hourly = &usage.hourly;
    if hourly.len() < LEAST_HOURS_KNOWN {
        return min;
    }
    let mut sizes: Vec<u32> = hourly.iter().copied().collect();
    let lately = sizes
        .iter()
        .take(LONGEST_IDLE_HOURS)
        .max()
        .copied()
        .unwrap_or(0);
    let (_, usual, _) = sizes.select_nth_unstable(hourly.len() * IDLE_PERCENT / 100);
    lately.min(*usual).max(min)
}

/// Whether the server has reached its monthly price, and so costs nothing until the month ends.
pub fn is_free(setup: &Setup, member: &Member, now: Time) -> bool {
    let Some(info) = member.info().filter(|it| it.price.is_some()) else {
        return false;
    };
    let hours = cost::hours_this_month(info.created, now);
    cost::prices_of(setup, info).all(|price| price.hourly.times(hours) >= price.monthly)
}
