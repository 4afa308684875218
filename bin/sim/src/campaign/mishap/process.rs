//! Mishaps of the daemon's own machine.

use chrono::TimeDelta;
use http::Method;

use super::Mishap;
use crate::campaign::storm::Storm;
use crate::campaign::world::pick;
use crate::cloud::Stage;
use crate::rehearsal::DiskFault;

impl Storm {
    pub(super) fn hit_the_process(&mut self, mishap: Mishap, length: TimeDelta) {
        let (fuse, mut left) = (&self.rehearsal.fuse, self.random.u32(..6));
        let mut is_time = move || {
            left = left.wrapping_sub(1);
            left == u32::MAX
        };
        match mishap {
            Mishap::Crash => self.stop_for(length),
            Mishap::CrashAtCall => {
                let (at, writes) = (
                    pick(&mut self.random, &[Stage::Before, Stage::After]),
                    self.random.u8(..4) > 0,
                );
                fuse.blow_on_call(move |request, stage| {
                    stage == at && (!writes || request.method() != Method::GET) && is_time()
                });
            }
            Mishap::ClockJump => {
                let skew = if self.random.bool() {
                    0
                } else {
                    self.random.i64(-600..=600)
                };
                self.set_skew(skew);
            }
            _ => {
                let crashes = [DiskFault::CrashBefore, DiskFault::CrashAfter];
                let fault = if mishap == Mishap::FailingDisk {
                    DiskFault::Error
                } else {
                    pick(&mut self.random, &crashes)
                };
                fuse.fail_on_commit(move |commit| {
                    (commit.events.iter().any(|it| it.server().is_some()) && is_time())
                        .then_some(fault)
                });
            }
        }
    }
}
