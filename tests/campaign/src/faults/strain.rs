//! Faults inside several of a group's servers, which leave it short for up to two hours.

use tidemark_sim::cloud::{Cloud, Health, NoSuch, USUAL_MEMORY_USE};

use super::FaultKind;
use super::meddling::mend;
use crate::storm::Storm;
use crate::world::{Place, pick};

impl Storm {
    pub(super) fn strain(&mut self, kind: FaultKind, place: &Place) -> Option<()> {
        let (until, shared) = (self.end_of_a_lasting_fault(), self.cloud(place));
        let mut cloud = shared.lock();
        let servers = cloud.living_servers().into_iter();
        let mut names: Vec<String> = servers
            .filter(|it| it.name.starts_with(&place.site.name))
            .filter(|it| it.own || kind != FaultKind::OtherWork)
            .map(|it| it.name.clone())
            .collect();
        self.random.shuffle(&mut names);
        names.truncate(match kind {
            FaultKind::MostServersSick => names.len().checked_sub(1)?,
            FaultKind::OtherWork => 1,
            _ => names.len(),
        });

        let share = pick(&mut self.random, &[0.6, 0.8, 0.95]);
        for name in &names {
            set_strain(&mut cloud, kind, name, Some(share)).ok()?;
        }
        let relieve = mend(move |cloud| {
            for name in &names {
                _ = set_strain(cloud, kind, name, None);
            }
        })?;
        self.mends.push((until, place.project, relieve));
        Some(())
    }
}

fn set_strain(
    cloud: &mut Cloud,
    kind: FaultKind,
    server: &str,
    share: Option<f64>,
) -> Result<(), NoSuch> {
    match kind {
        FaultKind::OtherWork => cloud.set_other_work(server, share.unwrap_or(0.0)),
        FaultKind::FullMemory => cloud.set_memory_use(server, share.unwrap_or(USUAL_MEMORY_USE)),
        _ => cloud.set_health(server, share.map_or(Health::Healthy, |_| Health::Unhealthy)),
    }
}
