//! What other people and tools do to the project.

use std::time::Duration;

use chrono::TimeDelta;
use strum::VariantArray;

use super::FaultKind;
use crate::fault_log::LoggedFault;
use crate::storm::Storm;
use crate::world::{self, Place, pick};
use tidemark_sim::cloud::{
    Calls, Cloud, Effect, Fault, Health, Pool, QueryFault, ServerRecord, When,
};

/// How a fault that lasts is ended.
pub type Mend = Box<dyn FnOnce(&mut Cloud)>;

pub(super) fn mend(work: impl FnOnce(&mut Cloud) + 'static) -> Option<Mend> {
    Some(Box::new(work))
}

impl Storm {
    pub(super) fn meddle(
        &mut self,
        kind: FaultKind,
        place: &Place,
        length: TimeDelta,
    ) -> Option<()> {
        let ServerRecord {
            id,
            name,
            labels,
            own,
            ..
        } = self.victim(place)?;
        let (shared, site, now) = (
            self.cloud(place),
            place.site.name.clone(),
            self.rehearsal.now(),
        );
        let (cloud, random) = (&mut *shared.lock(), &mut self.random);
        // Some things are never put right, and must then end in a warning.
        let (is_mended, fresh) = (
            random.u8(..6) > 0,
            format!("{site}-extra-{}", now.timestamp()),
        );
        let until = now
            + if is_mended {
                length
            } else {
                TimeDelta::days(1)
            };
        let hidden_series = |server| LoggedFault::SeriesHidden {
            project: place.project,
            server,
            until: now + length,
        };
        let mending = match kind {
            FaultKind::Rival => {
                let pool = pick(random, &[Pool::General, Pool::General, Pool::Actions]);
                cloud.hold_pool(pool, Some(pick(random, &[0, 5, 40, 150, 200])));
                mend(move |cloud| cloud.hold_pool(pool, None))
            }
            FaultKind::BadQueries => {
                use QueryFault::{Negative, NoValue, NotANumber, TwoValues};
                let fault = pick(random, QueryFault::VARIANTS);
                cloud.set_query_fault(Some(fault));
                if matches!(fault, NoValue | TwoValues | NotANumber | Negative) {
                    self.fault_log.note(now, hidden_series(None));
                }
                mend(|cloud| cloud.set_query_fault(None))
            }
            FaultKind::Quota => {
                cloud.set_server_quota(Some(0));
                mend(|cloud| cloud.set_server_quota(None))
            }
            FaultKind::NewImage => {
                cloud.publish_snapshot(world::snapshot(random.u8(..3) == 0));
                cloud.set_boot_time(Duration::from_secs(pick(random, &[60, 60, 600, 1200])));
                mend(|cloud| {
                    cloud.publish_snapshot(world::snapshot(false));
                    cloud.set_boot_time(Duration::from_secs(60));
                })
            }
            FaultKind::SickServer => {
                cloud
                    .set_health(
                        &name,
                        pick(
                            random,
                            &[Health::Unhealthy, Health::Unhealthy, Health::Unknown],
                        ),
                    )
                    .ok()?;
                mend(move |cloud| _ = cloud.set_health(&name, Health::Healthy))
            }
            FaultKind::SharedOutage if !self.fault_log.is_in_outage(&site, now) => {
                cloud.set_site_healthy(&site, false).ok()?;
                self.fault_log.note(
                    now,
                    LoggedFault::Outage {
                        site: site.clone(),
                        until: now + length,
                    },
                );
                mend(move |cloud| _ = cloud.set_site_healthy(&site, true))
            }
            FaultKind::PowerOff if !own => cloud.power_off(&name).ok().map(|()| None)?,
            FaultKind::Deletion => cloud.delete_server(&name).ok().map(|()| None)?,
            FaultKind::Protection => {
                cloud.protect(&name, true).ok()?;
                mend(move |cloud| _ = cloud.protect(&name, !is_mended))
            }
            FaultKind::Relabelling if !own && !labels.is_empty() => {
                cloud.relabel(&name, Default::default()).ok()?;
                if random.bool() {
                    // With no list to show the change, only the look before a destructive call can.
                    let (calls, when) = (
                        Calls::to("GET", "/servers"),
                        When::between(now, now + length),
                    );
                    cloud.inject(Fault {
                        calls,
                        when,
                        effect: Effect::error(503, "unavailable"),
                    });
                }
                self.fault_log.note(
                    now,
                    LoggedFault::Relabelled {
                        project: place.project,
                        server: id,
                        until,
                    },
                );
                mend(move |cloud| _ = is_mended.then(|| cloud.relabel(&name, labels)))
            }
            FaultKind::BadBusyAnswer if place.has_busy() => {
                self.fault_log.note(now, hidden_series(Some(id)));
                cloud
                    .set_jobs_answer(&name, Some(pick(random, &["", "NaN", "-1", "idle"])))
                    .ok()?;
                mend(move |cloud| _ = cloud.set_jobs_answer(&name, None))
            }
            FaultKind::FirewallDetached if !own => {
                cloud.detach_firewall(&name).ok()?;
                let project = place.project;
                self.fault_log.note(
                    now,
                    LoggedFault::FirewallDetached {
                        project,
                        server: id,
                    },
                );
                None
            }
            FaultKind::Copy if !own => {
                cloud.copy_server(&name, &fresh).ok()?;
                mend(move |cloud| _ = is_mended.then(|| cloud.delete_server(&fresh)))
            }
            FaultKind::OwnServerJoins if cloud.targets(&site).len() < place.site.max_targets => {
                cloud.add_own_server(&site, &fresh).ok()?;
                mend(move |cloud| _ = cloud.delete_server(&fresh))
            }
            FaultKind::TargetRemoved if !own => {
                cloud.remove_target(&site, &name).ok().map(|()| None)?
            }
            FaultKind::BalancerReplaced if place.site.load_balancer => {
                cloud.replace_load_balancer(&site).ok().map(|_| None)?
            }
            _ => return None,
        };
        self.mends
            .extend(mending.map(|mend| (now + length, place.project, mend)));
        Some(())
    }
}
