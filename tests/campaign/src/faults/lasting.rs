//! Faults of the cloud that last up to two hours: long enough for a group that they stall to show it.

use std::time::Duration;

use chrono::TimeDelta;
use tidemark_events::Hook;
use tidemark_sim::cloud::{Calls, Effect, Fault, NamedFault, Snapshot, When};
use tidemark_sim::rehearsal::HookFault;

use super::meddling::mend;
use super::{Chore, FaultKind};
use crate::fault_log::{Instant, LoggedFault};
use crate::storm::Storm;
use crate::world::{self, Place, pick};

impl Storm {
    pub(super) fn end_of_a_lasting_fault(&mut self) -> Instant {
        let length = TimeDelta::minutes(self.random.i64(5..=120));
        self.last_mend.min(self.rehearsal.now() + length)
    }

    pub(super) fn start_lasting_fault(&mut self, kind: FaultKind, place: &Place) -> Option<()> {
        let (now, until) = (self.rehearsal.now(), self.end_of_a_lasting_fault());
        let named = match kind {
            FaultKind::LateMetrics => return self.delay_metrics(place, until),
            FaultKind::LockedDelete => return self.lock_a_dead_server(place, until),
            FaultKind::BrokenSnapshot => return self.publish(world::snapshot(true), place, until),
            FaultKind::LargeSnapshot => {
                let project = place.project;
                let logged = LoggedFault::LargeSnapshot { project, until };
                self.fault_log.note(now, logged);
                let large = Snapshot {
                    disk_gigabytes: Some(60),
                    ..world::snapshot(false)
                };
                return self.publish(large, place, until);
            }
            FaultKind::FailingSnapshot => {
                let failing = Snapshot {
                    fails_after: Some(Duration::from_secs(self.random.u64(180..900))),
                    ..world::snapshot(false)
                };
                return self.publish(failing, place, until);
            }
            FaultKind::LostCreateAndClone => return self.lose_creates(place, until),
            FaultKind::DateStep => return self.step_the_date(until),
            FaultKind::RunnersExitEarly if place.site.jobs?.are_last => {
                NamedFault::RunnersExitEarly
            }
            FaultKind::ReadsFailInTurn => NamedFault::ReadsFailInTurn,
            FaultKind::TargetsPutBack => {
                self.chores.push((until, place.clone(), Chore::Adopt));
                NamedFault::TargetsPutBack
            }
            FaultKind::BadHook => {
                let hook = pick(&mut self.random, &Hook::OF_A_LIFE);
                let fault = pick(&mut self.random, &[HookFault::Fails, HookFault::Hangs]);
                self.rehearsal
                    .hooks
                    .lock()
                    .faults
                    .push((hook, fault, until));
                return Some(());
            }
            FaultKind::SlowSelectors => NamedFault::SlowSelectors,
            FaultKind::RevisedMetrics => NamedFault::NewestMinuteLow,
            FaultKind::NoStock => NamedFault::NoStock,
            FaultKind::FailingLocation => NamedFault::LocationFails,
            FaultKind::DeletedStillListed => NamedFault::DeletedStillListed,
            FaultKind::ReadyAnswers400 => NamedFault::ReadyAnswers400,
            FaultKind::Overload => NamedFault::OverloadFailsHealth,
            _ => return None,
        };
        let cloud = self.cloud(place);
        cloud.lock().start_fault(named, now, Some(until));
        Some(())
    }

    /// The delay changes as it goes, and is now and then too long to be waited for.
    fn delay_metrics(&mut self, place: &Place, until: Instant) -> Option<()> {
        let of_servers = Calls::to("GET", "/servers/*/metrics");
        let calls = pick(&mut self.random, &[Calls::all(), Calls::all(), of_servers]);
        let mut from = self.rehearsal.now();
        while from < until {
            let next = until.min(from + TimeDelta::minutes(self.random.i64(3..60)));
            let minutes = pick(&mut self.random, &[0, 1, 2, 2, 3, 4, 5, 7, 9, 12, 15, 18]);
            self.cloud(place).lock().inject(Fault {
                calls: calls.clone(),
                when: When::between(from, next),
                effect: Effect::LateMetrics(minutes),
            });
            from = next;
        }
        Some(())
    }

    /// Only the server list shows what was created, and a stranger turns up beside it.
    fn lose_creates(&mut self, place: &Place, until: Instant) -> Option<()> {
        let (now, shared) = (self.rehearsal.now(), self.cloud(place));
        for fault in [NamedFault::LostCreateAnswer, NamedFault::LookUpsFail] {
            shared.lock().start_fault(fault, now, Some(until));
        }
        let site = place.site.name.clone();
        let clone = format!("{site}-clone-{}", now.timestamp());
        let name = clone.clone();
        let copy = mend(move |cloud| {
            let mut servers = cloud.living_servers().into_iter();
            let newest = servers.rfind(|it| !it.own && it.name.starts_with(&site));
            if let Some(original) = newest.map(|it| it.name.clone()) {
                _ = cloud.copy_server(&original, &name);
            }
        })?;
        // The storm waits in whole seconds.
        let halfway = now + TimeDelta::seconds((until - now).num_seconds() / 2);
        let delete = mend(move |cloud| _ = cloud.delete_server(&clone))?;
        self.mends.push((halfway, place.project, copy));
        self.mends.push((until, place.project, delete));
        Some(())
    }

    /// Hetzner has one clock, so both projects show the step.
    fn step_the_date(&mut self, until: Instant) -> Option<()> {
        let (now, seconds) = (self.rehearsal.now(), pick(&mut self.random, &[32, -32]));
        for project in [0, 1] {
            self.project(project).lock().inject(Fault {
                calls: Calls::all(),
                when: When::between(now, until),
                effect: Effect::DateAhead(seconds),
            });
        }
        let by = TimeDelta::seconds(seconds.into());
        self.fault_log
            .note(now, LoggedFault::DateStepped { by, until });
        Some(())
    }

    /// A second server dies later, and must not wait for the first.
    fn lock_a_dead_server(&mut self, place: &Place, until: Instant) -> Option<()> {
        let (first, now) = (
            self.victim(place).filter(|it| !it.own)?,
            self.rehearsal.now(),
        );
        let cloud = self.cloud(place);
        cloud.lock().power_off(&first.name).ok()?;
        cloud.lock().inject(Fault {
            calls: Calls::to("DELETE", &format!("/servers/{}", first.id)),
            when: When::between(now, until),
            effect: Effect::error(423, "locked"),
        });
        let site = place.site.name.clone();
        let kill_another = mend(move |cloud| {
            let second = cloud
                .living_servers()
                .into_iter()
                .find(|it| !it.own && it.id != first.id && it.name.starts_with(&site))
                .map(|it| it.name.clone());
            _ = second.map(|name| cloud.power_off(&name));
        })?;
        let later = until.min(now + TimeDelta::minutes(self.random.i64(5..20)));
        self.mends.push((later, place.project, kill_another));
        Some(())
    }

    fn publish(&mut self, snapshot: Snapshot, place: &Place, until: Instant) -> Option<()> {
        self.cloud(place).lock().publish_snapshot(snapshot);
        let publish_a_good_one = mend(|cloud| _ = cloud.publish_snapshot(world::snapshot(false)))?;
        self.mends.push((until, place.project, publish_a_good_one));
        Some(())
    }
}
