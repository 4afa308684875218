//! What a seed came to, and the story of a failure.

use tidemark_events::{Commit, Event, Record};
use tidemark_query::words::sentence;

use super::Coverage;
use super::checker::Violation;
use super::fault_log::Instant;

pub struct Outcome {
    pub violation: Option<Violation>,
    pub coverage: Coverage,
    pub group_minutes: i64,
    /// Each commit, with the cloud's time at which it was written.
    pub log: Vec<(Instant, Commit)>,
    /// Each fault and each write call, for the story of a failure.
    pub(super) notes: Vec<(Instant, String)>,
}

impl Outcome {
    /// The last `lines` events, faults and write calls that led to the violation.
    pub fn story(&self, lines: usize, with_routine: bool) -> String {
        let is_routine = |event: &Event| match event {
            Event::Decided(it) => !it.acts(),
            _ => matches!(
                event,
                Event::MetricsRead { .. } | Event::InventoryRead { .. } | Event::QueueRead { .. }
            ),
        };
        let group = self.violation.as_ref().and_then(|it| it.group.as_deref());
        let commits = self.log.iter().filter(|(_, it)| {
            with_routine || group.is_none() || it.group.is_none() || it.group.as_deref() == group
        });
        let events =
            commits.flat_map(|(at, commit)| commit.records().map(move |record| (*at, record)));
        let events = events
            .filter(|(_, it)| with_routine || !is_routine(it.event))
            .map(|(at, it)| (at, line(at, &it)));
        let mut all: Vec<_> = events.chain(self.notes.iter().cloned()).collect();
        all.retain(|(at, _)| {
            self.violation
                .as_ref()
                .is_none_or(|it| at.timestamp() <= it.at.timestamp())
        });
        all.sort_by_key(|(at, _)| at.timestamp());
        all[all.len().saturating_sub(lines)..]
            .iter()
            .map(|(at, text)| format!("{} {text}\n", at.format("%T")))
            .collect()
    }
}

/// It names the daemon's time where that is not the cloud's.
fn line(at: Instant, record: &Record<'_>) -> String {
    let (seq, text) = (record.seq, sentence(record.event));
    let subject = record.subject().unwrap_or("-");
    match record.at.0 == at.timestamp() {
        true => format!("#{seq} [{subject}] {text}"),
        false => format!(
            "#{seq} [{subject}] (at {}) {text}",
            record.at.utc().format("%T")
        ),
    }
}
