//! Each webhook's position in the log, and which webhooks keep failing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tidemark_events::{Seq, Warning, WarningKind};

use super::answer::Answer;
use crate::Views;
use crate::journal::Journal;

/// With a webhook's doubling back-off, about a minute of tries.
const FAILURES_BEFORE_WARNING: u32 = 7;
const WAIT_BEFORE_WARNING: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Receiver {
    /// `None` for the heartbeat.
    cursor: Option<Seq>,
    failures: u32,
    is_failing: bool,
    cause: String,
}

/// Keyed by the name that messages use, since an address is a secret.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<BTreeMap<String, Receiver>>>);

impl Progress {
    pub fn forget_all(&self) {
        self.receivers().clear();
    }

    pub(super) fn note_cursor(&self, name: &str, cursor: Seq) {
        self.receivers().entry(name.into()).or_default().cursor = Some(cursor);
    }

    pub(super) fn note_call(&self, name: &str, answer: &Answer) {
        let failure = answer.failure();
        let mut receivers = self.receivers();
        let receiver = receivers.entry(name.into()).or_default();
        receiver.failures = failure
            .as_ref()
            .map_or(0, |_| receiver.failures.saturating_add(1));
        let must_wait_long = failure.is_some() && answer.retry_after > WAIT_BEFORE_WARNING;
        receiver.is_failing = must_wait_long || receiver.failures >= FAILURES_BEFORE_WARNING;
        receiver.cause = failure.unwrap_or_default();
        if must_wait_long {
            let minutes = answer.retry_after.as_secs().div_ceil(60);
            receiver.cause += &format!(", with a wait of {minutes} minutes");
        }
    }

    pub fn cursors(&self) -> Vec<(String, Seq)> {
        let receivers = self.receivers();
        receivers
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it.cursor?)))
            .collect()
    }

    /// Raises or clears the warning, for every project.
    pub(super) fn warn(&self, views: &Views, journal: &Journal) {
        let warning = self.warning();
        journal.warn_every_project(views, WarningKind::WebhookFailing, |_| warning.clone());
    }

    fn warning(&self) -> Option<Warning> {
        let receivers = self.receivers();
        let failing = || receivers.iter().filter(|(_, it)| it.is_failing);
        Some(Warning::WebhookFailing {
            cause: failing().next()?.1.cause.clone(),
            names: failing().map(|(name, _)| name.clone()).collect(),
        })
    }

    fn receivers(&self) -> MutexGuard<'_, BTreeMap<String, Receiver>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
