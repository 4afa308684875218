//! Releases, good and bad, and faults of the user's own proxy.

use std::time::Duration;

use chrono::TimeDelta;
use tidemark_engine::orders::Command;
use tidemark_events::{Hook, Quantity, Span};
use tidemark_sim::cloud::Snapshot;
use tidemark_sim::rehearsal::HookFault;

use super::FaultKind;
use crate::storm::Storm;
use crate::world::{Place, pick};

impl Storm {
    /// Each has a name of its own. The simulated cloud fails those that begin with `bad`.
    pub(super) fn release(&mut self, place: &Place) -> Option<()> {
        let (is_bad, has_image) = (self.random.u8(..3) == 0, self.random.u8(..3) == 0);
        let quality = if is_bad && !has_image { "bad" } else { "v" };
        let release = format!("{quality}-{}", self.random.u32(..));
        let snapshot = Snapshot {
            fails_after: is_bad.then_some(Duration::from_secs(300)),
            ..Snapshot::default()
        };
        let image = has_image.then(|| {
            self.cloud(place)
                .lock()
                .publish_snapshot(snapshot)
                .to_string()
        });
        let surge = pick(&mut self.random, &[Quantity::ONE, Quantity::Percent(50)]);
        let watch = Span::minutes(pick(&mut self.random, &[0, 2, 10, 10]));
        self.order(
            place,
            Command::Deploy {
                release,
                image,
                surge,
                watch,
            },
        )
    }

    pub(super) fn hit_the_proxy(
        &mut self,
        kind: FaultKind,
        place: &Place,
        length: TimeDelta,
    ) -> Option<()> {
        if kind == FaultKind::ProxyRestart {
            return self
                .cloud(place)
                .lock()
                .set_proxy(&place.site.name, Vec::new())
                .ok();
        }
        let hook = pick(&mut self.random, &[Hook::Route, Hook::Route, Hook::Deploy]);
        let fault = pick(
            &mut self.random,
            &[HookFault::Fails, HookFault::FailsLate, HookFault::Hangs],
        );
        let until = self.rehearsal.now() + length;
        self.rehearsal
            .hooks
            .lock()
            .faults
            .push((hook, fault, until));
        Some(())
    }
}
