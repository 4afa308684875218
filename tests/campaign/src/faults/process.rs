//! Faults of the daemon's own machine.

use chrono::TimeDelta;
use http::Method;

use super::FaultKind;
use crate::storm::Storm;
use crate::world::pick;
use tidemark_sim::cloud::Stage;
use tidemark_sim::rehearsal::DiskFault;

impl Storm {
    pub(super) fn hit_the_process(&mut self, kind: FaultKind, length: TimeDelta) {
        let (crash_switch, mut left) = (&self.rehearsal.crash_switch, self.random.u32(..6));
        let mut is_time = move || {
            left = left.wrapping_sub(1);
            left == u32::MAX
        };
        match kind {
            FaultKind::Crash => self.stop_for(length),
            FaultKind::CrashAtCall => {
                let (at, writes) = (
                    pick(&mut self.random, &[Stage::Before, Stage::After]),
                    self.random.u8(..4) > 0,
                );
                crash_switch.crash_on_call(move |request, stage| {
                    stage == at && (!writes || request.method() != Method::GET) && is_time()
                });
            }
            FaultKind::ClockJump => {
                let skew = if self.random.bool() {
                    0
                } else {
                    self.random.i64(-600..=600)
                };
                self.set_skew(skew);
            }
            _ => {
                let crashes = [
                    DiskFault::CrashBefore,
                    DiskFault::CrashAfter,
                    DiskFault::RequestLost,
                    DiskFault::AnswerLost,
                ];
                let fault = if kind == FaultKind::FailingDisk {
                    DiskFault::Error
                } else {
                    pick(&mut self.random, &crashes)
                };
                crash_switch.fail_on_commit(move |commit| {
                    (commit.events.iter().any(|it| it.server().is_some()) && is_time())
                        .then_some(fault)
                });
            }
        }
    }
}
