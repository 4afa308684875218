//! Edits of the configuration file.

use crate::fault_log::LoggedFault;
use chrono::TimeDelta;
use serde_json::json;
use tidemark_events::Keys;
use tidemark_settings::change::{Request, patched};

use super::{Chore, FaultKind};
use crate::storm::Storm;
use crate::world::Place;

impl Storm {
    pub(super) fn edit_file(
        &mut self,
        kind: FaultKind,
        place: &Place,
        length: TimeDelta,
    ) -> Option<()> {
        let name = place.site.name.as_str().into();
        let keys = self.rehearsal.plan.groups.get(&name)?.clone();
        let with_max = |max: u32| Some(patched(&keys, &json!({ "max": max }).into()));
        let (ballast, later) = (place.ballast, self.rehearsal.now() + length);
        match kind {
            FaultKind::FailedReload => self.reload_with(place, with_max(0)).xor(Some(())),
            FaultKind::FileConflict => {
                let range = json!({ "min": ballast + 6, "max": ballast + 8 });
                self.set(place, Request::Patch(range.into()), "storm")?;
                self.chores.push((later, place.clone(), Chore::Reset));
                let file = with_max(ballast + self.random.u32(4..=5));
                if self.random.bool() {
                    return self.reload_with(place, file);
                }
                self.write_file(place, file);
                self.stop_for(TimeDelta::zero());
                Some(())
            }
            FaultKind::OutOfTheFile => {
                // Whether or not the reload gets through, the next start finds the group gone.
                self.write_file(place, None);
                self.reload_with(place, None);
                let live = patched(&keys, &json!({ "mode": "live" }).into());
                self.chores
                    .push((later, place.clone(), Chore::PutBack(live)));
                Some(())
            }
            _ => {
                let max = ballast + self.random.u32(4..=8);
                self.reload_with(place, with_max(max))
            }
        }
    }

    /// An edit that is refused is taken back, so that the next start does not fail on it.
    pub(super) fn reload_with(&mut self, place: &Place, keys: Option<Keys>) -> Option<()> {
        let earlier = self.write_file(place, keys);
        let began = self.rehearsal.now();
        let outcome = self.rehearsal.reload();
        let until = self.rehearsal.now();
        self.fault_log.note(began, LoggedFault::Reload { until });
        if let Some(Ok(())) = outcome {
            return Some(());
        }
        self.write_file(place, earlier);

        None
    }

    /// Returns what the file had for the group.
    fn write_file(&mut self, place: &Place, keys: Option<Keys>) -> Option<Keys> {
        let groups = &mut self.rehearsal.plan.groups;
        let name = place.site.name.as_str().into();
        match keys {
            Some(keys) => groups.insert(name, keys),
            None => groups.remove(&name),
        }
    }
}
