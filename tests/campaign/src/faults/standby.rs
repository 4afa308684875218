//! Faults of two daemons that share a database.

use chrono::TimeDelta;

use super::FaultKind;
use crate::storm::Storm;

impl FaultKind {
    pub const OF_A_PAIR: [Self; 5] = [
        Self::Freeze,
        Self::FreezeBeforeWrite,
        Self::CutOff,
        Self::DatabaseAway,
        Self::CrashAtCommit,
    ];
}

impl Storm {
    pub(super) fn hit_the_pair(&mut self, kind: FaultKind, length: TimeDelta) -> Option<()> {
        let (pair, until) = (self.rehearsal.pair()?, self.rehearsal.now() + length);
        let host = if self.random.u8(..4) > 0 {
            pair.acting()
        } else {
            1 - pair.acting()
        };
        match kind {
            FaultKind::Freeze => pair.freeze(host, until),
            FaultKind::FreezeBeforeWrite => pair.freeze_before_a_write(Some(length)),
            FaultKind::CutOff => pair.cut_off(host, until),
            _ => {
                pair.cut_off(0, until);
                pair.cut_off(1, until);
            }
        }
        Some(())
    }
}
