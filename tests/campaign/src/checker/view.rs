//! What one read of the inventory can have seen, by the answers that the cloud gave meanwhile.

use chrono::TimeDelta;
use tidemark_events::{Minute, Settings};
use tidemark_sim::cloud::{Cloud, Health, ListedServer, Shown};

use super::{Clock, Evidence, Violation, require};
use crate::fault_log::Instant;
use crate::world::Place;

/// From a list until its read is logged: the other list and a look-up, each as slow as can be.
const READ_TAKES: TimeDelta = TimeDelta::seconds(45);
/// No read begins earlier in its minute.
const POLL_SECOND: TimeDelta = TimeDelta::seconds(18);
/// When the budget allows one call a minute, a server list waits a minute for the health.
pub(super) const OLDEST_LIST: TimeDelta = TimeDelta::seconds(135);
/// A clock that starts this little behind the log makes no step, and the log does not show it.
const UNSEEN_SETBACK: TimeDelta = TimeDelta::seconds(30);

/// What the answers that a read may rest on say of one question.
#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub surely: bool,
    pub possibly: bool,
}

impl Answer {
    pub const YES: Self = Self {
        surely: true,
        possibly: true,
    };

    fn of<T>(answers: &[Shown<T>], says: impl Fn(&T) -> bool) -> Self {
        let yes = answers.iter().filter(|it| says(&it.value)).count();
        Self {
            surely: yes > 0 && yes == answers.len(),
            possibly: yes > 0,
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            surely: self.surely && other.surely,
            possibly: self.possibly && other.possibly,
        }
    }
}

/// The answers while a read was under way, or else the one before them.
fn latest<T>(answers: &[Shown<T>], (earliest, at): (Instant, Instant)) -> &[Shown<T>] {
    let given = &answers[..answers.partition_point(|it| it.time <= at)];
    let older = given.partition_point(|it| it.time < earliest);
    let latest = &given[older.min(given.len().saturating_sub(1))..];
    let too_old = latest.partition_point(|it| it.time < at - OLDEST_LIST);
    &latest[too_old..]
}

/// The cloud as one read can have seen it.
pub(super) struct View<'a> {
    pub cloud: &'a Cloud,
    clock: &'a Clock,
    pub place: &'a Place,
    pub settings: &'a Settings,
    pub at: Instant,
    pub minute: Minute,
    under_way: (Instant, Instant),
    /// A call for a server since then may be newer than the read.
    pub began: Instant,
}

impl<'a> View<'a> {
    pub fn of(
        all: &'a Evidence<'a>,
        place: &'a Place,
        settings: &'a Settings,
        at: Instant,
        minute: Minute,
    ) -> Result<Self, Violation> {
        let cloud = all.clouds[place.project];
        let answers = &cloud.record().answers;
        let began_at_most = all.clock.time(at) - minute.start().utc();
        let under_way = (at - READ_TAKES.max(began_at_most - POLL_SECOND), at);
        let Some(list) = latest(&answers.server_lists, under_way).first() else {
            let text = "it logs an inventory without a server list".into();
            return Err(Violation::new(at, "inventory", text));
        };
        let has_health =
            !place.site.load_balancer || !latest(&answers.balancer_lists, under_way).is_empty();
        require(has_health, at, "inventory", || {
            "it logs an inventory without the targets' health".into()
        })?;
        let is_dated = all.clock.showed(minute, at - OLDEST_LIST, at);
        require(is_dated, at, "inventory", || {
            format!("it is filed under {}", minute.clock())
        })?;
        Ok(Self {
            cloud,
            clock: &all.clock,
            place,
            settings,
            at,
            minute,
            under_way,
            began: list.time,
        })
    }

    /// A deleted server that is still listed counts until something else gives it away.
    pub fn is_listed(&self, id: u64, says: impl Fn(&ListedServer) -> bool) -> Answer {
        let lists = latest(&self.cloud.record().answers.server_lists, self.under_way);
        let mut answer = Answer::of(lists, |all| all.get(&id).is_some_and(&says));
        answer.surely &= lists
            .iter()
            .all(|it| it.value.get(&id).is_none_or(|it| !it.deleted));
        answer
    }

    /// By the daemon's time too, which a restart may have set back a little.
    pub fn may_precede(&self, call: Instant) -> bool {
        let seems_earlier_by = self.clock.time(self.began) - self.clock.time(call);
        if self.clock.unbroken_since(self.began) > call && seems_earlier_by.abs() <= UNSEEN_SETBACK
        {
            return true;
        }
        let seems_later = seems_earlier_by <= TimeDelta::zero();
        call >= self.began || (seems_later && self.began - call <= OLDEST_LIST)
    }

    pub fn may_be_unknown(&self, id: u64) -> bool {
        let lists = latest(&self.cloud.record().answers.balancer_lists, self.under_way);
        lists
            .iter()
            .any(|it| it.value.get(&id) == Some(&Health::Unknown))
    }

    pub fn is_own(&self, id: u64) -> Answer {
        let answers = &self.cloud.record().answers;
        if !self.place.site.load_balancer {
            return self.is_listed(id, |it| it.has_role);
        }
        let targets = latest(&answers.balancer_lists, self.under_way);
        self.is_listed(id, |_| true)
            .and(Answer::of(targets, |all| all.contains_key(&id)))
    }

    /// Running, and healthy on the load balancer. Without one, a managed server's probe stands in.
    pub fn is_healthy(&self, id: u64, is_managed: bool) -> Answer {
        let answers = &self.cloud.record().answers;
        let runs = self.is_listed(id, |it| it.running);
        let passes = if self.place.site.load_balancer {
            Answer::of(latest(&answers.balancer_lists, self.under_way), |all| {
                all.get(&id) == Some(&Health::Healthy)
            })
        } else if is_managed && self.settings.ready.is_some() {
            let probes = answers.probes.get(&id).map_or(&[][..], Vec::as_slice);
            let mut ready = Answer::of(latest(probes, self.under_way), |is_ready| *is_ready);
            // A probe of a server that is gone reaches nobody, and so is not in the record.
            let deleted = self
                .cloud
                .record()
                .servers
                .get(&id)
                .and_then(|it| it.deleted);
            ready.surely &= deleted.is_none_or(|at| at > self.at);
            ready
        } else {
            Answer::YES
        };
        runs.and(passes)
    }
}
