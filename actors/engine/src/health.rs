//! What each read of the inventory does to servers' lives: health, deadlines and the brake.

use tidemark_events::{Health, Minute, Power, ServerId};

use crate::group::count;
use crate::history::Counted;
use crate::window::OLDEST_END_MINUTES;
use crate::{Group, Life, Member};

/// Kept whatever the rules need, so that a change of preset finds its windows filled.
const LEAST_HISTORY_MINUTES: u32 = 21;

impl Group {
    pub(crate) fn take_health(&mut self, minute: Minute) {
        let is_new_minute = self.cloud.read_in.is_some_and(|earlier| earlier < minute);
        // Minutes in which nothing was read keep the servers that counted before them.
        if self.cloud.read_in.is_some() {
            self.open_history(minute - 1);
        }
        for index in 0..self.members.len() {
            self.follow_health(index, minute, is_new_minute);
        }
        let (unhealthy, servers) = self.outage();
        let braked = unhealthy >= 2 && unhealthy * 2 > servers;
        let stopped = braked || self.is_frozen(self.at);
        let lifted = self.memory.deadlines_stopped && !stopped;
        if lifted {
            self.memory.last_change = minute;
        }
        (self.memory.braked, self.memory.deadlines_stopped) = (braked, stopped);
        if stopped || lifted {
            self.restart_deadlines();
        } else {
            self.fail_the_overdue();
        }
        self.cloud.read_in = Some(minute);
        self.open_history(minute);
        self.history.count(minute, self.counted_in(minute));
    }

    /// Unhealthy servers, out of those in service. Servers on their way are left out, or adding
    /// some during an outage would lift the brake.
    pub(crate) fn outage(&self) -> (u32, u32) {
        let unhealthy = count(
            self.members
                .iter()
                .filter(|it| matches!(it.life, Life::Unhealthy { .. })),
        );
        (
            unhealthy,
            unhealthy
                + count(
                    self.members
                        .iter()
                        .filter(|it| matches!(it.life, Life::Healthy { .. })),
                ),
        )
    }

    fn follow_health(&mut self, index: usize, minute: Minute, is_new_minute: bool) {
        let member = &mut self.members[index];
        let elapsed = u32::from(is_new_minute && member.info.is_some());
        member.life = match (member.life, member.health) {
            (Life::Leaving { .. }, _) | (Life::Healthy { .. }, Health::Healthy) => return,
            (earlier, Health::Healthy) => {
                match earlier {
                    _ if member.managed.is_none() => {}
                    Life::OnItsWay { .. } => {
                        self.memory.failed_boots = None;
                        member
                            .boot_minutes(minute)
                            .into_iter()
                            .for_each(|minutes| self.forecaster.note_boot(minutes));
                    }
                    Life::Failed { .. } => {
                        self.memory.replacements_owed =
                            self.memory.replacements_owed.saturating_sub(1)
                    }
                    _ => {}
                }
                Life::Healthy { since: minute }
            }
            (Life::Healthy { .. }, _) => Life::Unhealthy { minutes: 0 },
            (Life::Unhealthy { minutes }, Health::Unhealthy) => Life::Unhealthy {
                minutes: minutes + elapsed,
            },
            (
                Life::OnItsWay {
                    minutes,
                    minutes_off,
                },
                _,
            ) => Life::OnItsWay {
                minutes: minutes + elapsed,
                minutes_off: if member.power() == Some(Power::Off) {
                    minutes_off + elapsed
                } else {
                    0
                },
            },
            (Life::Unhealthy { .. } | Life::Failed { .. }, _) => return,
        };
    }

    pub(crate) fn restart_deadlines(&mut self) {
        for member in &mut self.members {
            match &mut member.life {
                Life::OnItsWay {
                    minutes,
                    minutes_off,
                } => (*minutes, *minutes_off) = (0, 0),
                Life::Unhealthy { minutes } => *minutes = 0,
                _ => {}
            }
        }
    }

    fn fail_the_overdue(&mut self) {
        // One that cannot be deleted for being late would otherwise be capacity for ever.
        let is_stuck = |index: &usize| {
            self.members[*index].is_on_its_way() && self.obstacle(&self.members[*index]).is_some()
        };
        let stuck: Vec<usize> = (0..self.members.len()).filter(is_stuck).collect();
        let settings = &self.config.settings;
        let successor = self
            .orders
            .renewal
            .as_ref()
            .and_then(|renewal| renewal.successor.as_ref());
        for (index, member) in self.members.iter_mut().enumerate() {
            let stays = member.managed.is_none() || member.maintenance;
            let failed = match member.life {
                Life::Unhealthy { minutes } => minutes >= settings.heal_after.whole_minutes(),
                Life::OnItsWay { minutes, .. } => {
                    (stays || stuck.contains(&index))
                        && minutes > settings.readiness_deadline.whole_minutes()
                }
                _ => false,
            };
            if failed {
                member.life = Life::Failed { announced: false };
                self.memory.replacements_owed +=
                    u32::from(!stays && successor != Some(&member.name));
            }
        }
    }

    /// Makes sure that every minute up to `until` has a row.
    pub(crate) fn open_history(&mut self, until: Minute) {
        if until < self.history.end() {
            return;
        }
        self.history.forget_before(
            until - (self.longest_window().max(LEAST_HISTORY_MINUTES) + OLDEST_END_MINUTES),
        );
        for minute in self.history.end().through(until) {
            self.history.count(minute, self.counted_in(minute));
        }
    }

    fn counted_in(&self, minute: Minute) -> Counted {
        let mut servers: Vec<ServerId> = self.serving(minute).filter_map(Member::id).collect();
        let standing_in = servers.is_empty() && self.memory.braked;
        if standing_in {
            let in_service = self
                .members
                .iter()
                .filter(|it| it.is_running() && it.is_capacity() && !it.is_on_its_way());
            servers.extend(in_service.filter_map(Member::id));
        }
        servers.sort_unstable();
        let is_warming =
            |it: &&Member| !standing_in && self.phase(it, minute) == crate::Phase::Warming;
        let warming = self
            .members
            .iter()
            .filter(is_warming)
            .filter_map(Member::id)
            .collect();
        Counted {
            servers: servers.into(),
            standing_in,
            warming,
        }
    }
}
