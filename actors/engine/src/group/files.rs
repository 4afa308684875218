//! The configuration files that have been applied to a shared log.

use serde::{Deserialize, Serialize};
use tidemark_events::{Commit, Event};

const MOST_REMEMBERED: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AppliedFiles {
    /// The file in force is last.
    fingerprints: Vec<String>,
    /// The daemon that applied the file in force.
    applied_by: String,
}

impl AppliedFiles {
    pub fn apply(&mut self, commit: &Commit) {
        if let Some(Event::FileApplied {
            fingerprint,
            daemon,
        }) = commit.events.first()
        {
            self.fingerprints.retain(|it| it != fingerprint);
            self.fingerprints.push(fingerprint.clone());
            if self.fingerprints.len() > MOST_REMEMBERED {
                self.fingerprints.remove(0);
            }
            self.applied_by.clone_from(daemon);
        }
    }

    pub fn is_in_force(&self, fingerprint: &str) -> bool {
        self.fingerprints.last().is_some_and(|it| it == fingerprint)
    }

    /// Whether another daemon's file has replaced this file, which a takeover must then not bring
    /// back. If `daemon` applied the file in force, an earlier file is just an undone edit.
    pub fn is_superseded(&self, fingerprint: &str, daemon: &str) -> bool {
        let was_applied = self.fingerprints.iter().any(|it| it == fingerprint);
        was_applied && !self.is_in_force(fingerprint) && self.applied_by != daemon
    }
}
