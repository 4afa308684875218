use serde::Serialize;
use tidemark_events::{Commit, Event, GroupName, Minute, Seq};

use crate::{REVISION, State, decide};

const MISMATCHES_LISTED: usize = 20;

/// The result of recomputing every decision from the events before it.
#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub checked: u64,
    /// Decisions that another revision of the engine made.
    pub unchecked: u64,
    pub mismatched: u64,
    /// The first few.
    pub mismatches: Vec<Mismatch>,
}

#[derive(Debug, Serialize)]
pub struct Mismatch {
    pub seq: Seq,
    pub group: GroupName,
    pub minute: Minute,
    pub recorded: Vec<Event>,
    pub recomputed: Vec<Event>,
}

impl Verification {
    /// Checks a commit, with all that the decision in it led to, against the state before it.
    pub fn check(&mut self, before: &State, commit: &Commit) {
        let (Some(Event::Decided(decision)), Some(name)) = (commit.events.first(), &commit.group)
        else {
            return;
        };
        if decision.revision != REVISION {
            return self.unchecked += 1;
        }
        self.checked += 1;
        let group = before.groups.get(name);
        let recomputed = group
            .map(|it| decide(it, &before.context(it), decision.minute))
            .unwrap_or_default();
        if recomputed != commit.events {
            self.mismatched += 1;
            if self.mismatches.len() < MISMATCHES_LISTED {
                let (seq, group, recorded) = (commit.first, name.clone(), commit.events.clone());
                self.mismatches.push(Mismatch {
                    seq,
                    group,
                    minute: decision.minute,
                    recorded,
                    recomputed,
                });
            }
        }
    }
}
