//! Hetzner stops charging for a server at its monthly price, so one that stays is a seventh cheaper
//! than servers that are exchanged. The old ones therefore stay, and the young come and go.

use tidemark_events::{ServerId, Time};

use super::{cost, ownership};
use crate::{Group, Member, count};

/// A server that is idle in fewer hours than this is cheaper kept than exchanged.
const IDLE_PERCENT: usize = 15;
const LEAST_HOURS_KNOWN: usize = 24;
/// Longer than a night's trough. A server that has had no use for so long is no longer kept.
const LONGEST_IDLE_HOURS: usize = 8;

/// The servers that are nearly always needed.
pub struct Oldest(Vec<ServerId>);

impl Oldest {
    pub fn of(group: &Group) -> Self {
        let capacity = || group.members.iter().filter(|it| it.is_capacity());
        // Those that stay anyway, such as the user's own, carry that load first.
        let may_go = |it: &&Member| it.managed.is_some() && ownership::may_remove(group, it);
        let staying = count(capacity().filter(|it| !may_go(it)));
        let mut managed: Vec<_> = capacity()
            .filter(may_go)
            .filter_map(|it| it.info.as_ref())
            .map(|it| (it.created, it.id))
            .collect();
        managed.sort_unstable();
        managed.truncate(nearly_always_needed(group).saturating_sub(staying) as usize);
        Self(managed.into_iter().map(|(_, id)| id).collect())
    }

    pub fn count(&self) -> u32 {
        count(self.0.iter())
    }

    /// 0 for a young server. It rises with age among the oldest.
    pub fn seniority(&self, member: &Member) -> usize {
        let position = self.0.iter().position(|id| Some(*id) == member.id());
        position.map_or(0, |position| self.0.len() - position)
    }
}

fn nearly_always_needed(group: &Group) -> u32 {
    let hourly = &group.memory.usage.hourly;
    if hourly.len() < LEAST_HOURS_KNOWN {
        return group.settings().min;
    }
    let mut sizes: Vec<u32> = hourly.iter().copied().collect();
    let lately = sizes
        .iter()
        .take(LONGEST_IDLE_HOURS)
        .max()
        .copied()
        .unwrap_or(0);
    let (_, usual, _) = sizes.select_nth_unstable(hourly.len() * IDLE_PERCENT / 100);
    lately.min(*usual).max(group.settings().min)
}

/// Whether it has reached its monthly price, and so costs nothing until the month ends.
pub fn is_free(group: &Group, member: &Member, now: Time) -> bool {
    let Some(info) = member.info.as_ref().filter(|it| it.price.is_some()) else {
        return false;
    };
    let hours = cost::hours_this_month(info.created, now);
    cost::prices_of(group, info).all(|price| price.hourly.times(hours) >= price.monthly)
}
