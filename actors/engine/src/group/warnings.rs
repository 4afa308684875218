//! The warnings that a group or a project has raised and not cleared.

use serde::{Deserialize, Serialize};
use tidemark_events::{Event, Time, Warning, WarningKind};

/// At most one warning of each kind, with the time when it began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Warnings(pub Vec<(Time, Warning)>);

impl Warnings {
    pub fn get(&self, kind: WarningKind) -> Option<&Warning> {
        let mut all = self.0.iter().map(|(_, warning)| warning);
        all.find(|warning| warning.kind() == kind)
    }

    /// The event that makes `wanted` the warning of this kind. `None` if nothing would change.
    pub fn change(&self, kind: WarningKind, wanted: Option<Warning>) -> Option<Event> {
        if self.get(kind) == wanted.as_ref() {
            return None;
        }
        Some(match wanted {
            Some(warning) => Event::WarningRaised { warning },
            None => Event::WarningCleared { warning: kind },
        })
    }

    pub(crate) fn apply(&mut self, event: &Event, at: Time) {
        match event {
            Event::WarningRaised { warning } => {
                match self.0.iter_mut().find(|it| it.1.kind() == warning.kind()) {
                    Some((_, earlier)) => *earlier = warning.clone(),
                    None => self.0.push((at, warning.clone())),
                }
            }
            Event::WarningCleared { warning } => self.0.retain(|it| it.1.kind() != *warning),
            Event::ClockStepped(step) => {
                for (since, _) in &mut self.0 {
                    step.move_time(since);
                }
            }
            _ => {}
        }
    }
}
