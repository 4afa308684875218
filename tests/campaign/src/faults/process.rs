//! Faults of the daemon's own machine.

use chrono::TimeDelta;
use http::Method;

use super::FaultKind;
use crate::storm::Storm;
use crate::world::pick;
use tidemark_sim::cloud::{Calls, Effect, Fault, Stage, When};
use tidemark_sim::rehearsal::DiskFault;

const DAY: i64 = 86_400;

impl Storm {
    pub(super) fn hit_the_process(&mut self, kind: FaultKind, length: TimeDelta) {
        let (crash_switch, mut left) = (&self.rehearsal.crash_switch, self.random.u32(..6));
        let mut is_time = move || {
            left = left.wrapping_sub(1);
            left == u32::MAX
        };
        match kind {
            FaultKind::Crash => {
                if self.rehearsal.now().timestamp() % 2 == 0 {
                    self.rehearsal.note_stop();
                }
                self.stop_for(length)
            }
            FaultKind::CrashAtCall => {
                let (at, writes) = (
                    pick(&mut self.random, &[Stage::Before, Stage::After]),
                    self.random.u8(..4) > 0,
                );
                crash_switch.crash_on_call(move |request, stage| {
                    stage == at && (!writes || request.method() != Method::GET) && is_time()
                });
            }
            FaultKind::ClockJump => self.jump_the_clock(),
            FaultKind::ClockJumpWhileDown => {
                self.stop_for(length);
                self.jump_the_clock();
            }
            FaultKind::NoDate => {
                let now = self.rehearsal.now();
                for project in [0, 1] {
                    self.project(project).lock().inject(Fault {
                        calls: Calls::all(),
                        when: When::between(now, now + length),
                        effect: Effect::NoDate,
                    });
                }
                // A daemon that has heard Hetzner's time never goes back to the host's.
                if self.random.bool() {
                    self.stop_for(TimeDelta::zero());
                    self.jump_the_clock();
                }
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

    fn jump_the_clock(&mut self) {
        let most = pick(
            &mut self.random,
            &[0, 0, 0, 60, 600, 600, 1800, DAY, 365 * DAY],
        );
        let skew = self.random.i64(-most..=most);
        self.set_skew(skew);
    }
}
