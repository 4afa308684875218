//! Ends the simulated process at a chosen call or commit. Nothing gets past a crash.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};
use futures::FutureExt;
use tidemark_actors::Clock;
use tidemark_events::{Commit, Seq};
use tidemark_hetzner::Request;
use tidemark_store::{Appended, Batch, Error, Log, Pending, Store};
use tokio::sync::watch;

use crate::cloud::Stage;

/// Calls and commits take no simulated time, so a loop of them would stop the clock for good.
const MOST_STEPS_IN_A_SECOND: u32 = 50_000;

type OnCall = Box<dyn FnMut(&Request, Stage) -> bool + Send>;
type OnCommit = Box<dyn FnMut(&Commit) -> Option<DiskFault> + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskFault {
    /// The commit was not flushed, and is lost.
    CrashBefore,
    /// The commit is kept, but nobody hears of it.
    CrashAfter,
    /// The write fails, and the process lives to see it.
    Error,
    /// The store answers that it does not know, and has not written.
    RequestLost,
    /// The same answer, although it has written.
    AnswerLost,
}

#[derive(Default)]
pub struct CrashSwitch {
    crashed: watch::Sender<bool>,
    triggers: Mutex<Triggers>,
}

#[derive(Default)]
struct Triggers {
    on_call: Option<OnCall>,
    on_commit: Option<OnCommit>,
    disk_error: bool,
    fired: Vec<&'static str>,
    commit_times: Option<Vec<DateTime<Utc>>>,
    /// The latest second with a call or a commit, and how many it has had.
    second: i64,
    steps: u32,
}

impl CrashSwitch {
    pub const KINDS: &[&str] = &[
        "crash before a call",
        "crash after a call",
        "crash before a flush",
        "crash after a flush",
        "disk error",
        "append lost",
        "append's answer lost",
    ];

    /// Each time that a trigger fired, as one of `KINDS`.
    pub fn fired(&self) -> Vec<&'static str> {
        self.triggers().fired.clone()
    }

    /// `trigger` sees each call just before and just after the cloud does.
    pub fn crash_on_call(&self, trigger: impl FnMut(&Request, Stage) -> bool + Send + 'static) {
        self.triggers().on_call = Some(Box::new(trigger));
    }

    pub fn fail_on_commit(
        &self,
        trigger: impl FnMut(&Commit) -> Option<DiskFault> + Send + 'static,
    ) {
        self.triggers().on_commit = Some(Box::new(trigger));
    }

    pub fn disarm(&self) {
        let mut triggers = self.triggers();
        (triggers.on_call, triggers.on_commit) = (None, None);
    }

    /// Whether a write has failed since this was last asked.
    pub fn take_disk_error(&self) -> bool {
        std::mem::take(&mut self.triggers().disk_error)
    }

    pub fn keep_commit_times(&self) {
        self.triggers().commit_times = Some(Vec::new());
    }

    /// When each commit was really written, whatever the daemon's clock said.
    pub fn commit_times(&self) -> Vec<DateTime<Utc>> {
        self.triggers().commit_times.clone().unwrap_or_default()
    }

    /// Counts a call or a commit, and ends a process that spins.
    pub(super) fn note_step(&self, now: DateTime<Utc>) {
        let mut triggers = self.triggers();
        if triggers.second != now.timestamp() {
            (triggers.second, triggers.steps) = (now.timestamp(), 0);
        }
        triggers.steps = triggers.steps.saturating_add(1);
        if triggers.steps > MOST_STEPS_IN_A_SECOND {
            self.crashed.send_replace(true);
        }
    }

    pub(super) fn is_spinning(&self) -> bool {
        self.triggers().steps > MOST_STEPS_IN_A_SECOND
    }

    pub(super) fn survives(&self, request: &Request, stage: Stage) -> bool {
        if !self.has_crashed()
            && self
                .triggers()
                .on_call
                .as_mut()
                .is_some_and(|trigger| trigger(request, stage))
        {
            self.triggers().fired.push(Self::KINDS[stage as usize]);
            self.crashed.send_replace(true);
        }
        !self.has_crashed()
    }

    pub(super) fn has_crashed(&self) -> bool {
        *self.crashed.borrow()
    }

    pub(super) async fn crashed(&self) {
        let _ = self.crashed.subscribe().wait_for(|crashed| *crashed).await;
    }

    pub(super) fn mend(&self) {
        self.crashed.send_replace(false);
    }

    fn triggers(&self) -> MutexGuard<'_, Triggers> {
        self.triggers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct CrashingStore {
    pub inner: Arc<dyn Store>,
    pub crash_switch: Arc<CrashSwitch>,
    pub clock: Arc<dyn Clock>,
}

impl CrashingStore {
    fn write(&self, batch: Arc<Batch>) -> Result<Appended, Error> {
        let crashed = || Error::Unreachable("the process has crashed".into());
        self.crash_switch.note_step(self.clock.instant());
        if self.crash_switch.has_crashed() {
            return Err(crashed());
        }
        let mut triggers = self.crash_switch.triggers();
        let fault = triggers
            .on_commit
            .as_mut()
            .and_then(|trigger| batch.commits.iter().find_map(trigger));
        let mut answer = Appended::Unknown;
        if matches!(
            fault,
            None | Some(DiskFault::CrashAfter | DiskFault::AnswerLost)
        ) {
            let is_new = self.log().head() == batch.expected_head;
            // A rehearsal's stores work on the caller's thread.
            answer = self
                .inner
                .append(batch.clone())
                .now_or_never()
                .ok_or_else(crashed)??;
            if let Some(times) = &mut triggers.commit_times
                && is_new
            {
                times.extend(batch.commits.iter().map(|_| self.clock.instant()));
            }
        }
        let Some(fault) = fault else {
            return Ok(answer);
        };
        triggers.fired.push(CrashSwitch::KINDS[2 + fault as usize]);
        match fault {
            DiskFault::RequestLost | DiskFault::AnswerLost => return Ok(Appended::Unknown),
            DiskFault::Error => triggers.disk_error = true,
            DiskFault::CrashBefore | DiskFault::CrashAfter => {
                _ = self.crash_switch.crashed.send_replace(true)
            }
        }
        Err(crashed())
    }
}

impl Store for CrashingStore {
    fn log(&self) -> Arc<dyn Log> {
        self.inner.log()
    }

    fn append(&self, batch: Arc<Batch>) -> Pending<Appended> {
        std::future::ready(self.write(batch)).boxed()
    }

    fn cursor(&self, name: String) -> Pending<Option<Seq>> {
        self.inner.cursor(name)
    }

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()> {
        self.inner.keep_cursor(name, seq)
    }

    fn retain_cursors(&self, names: Vec<String>) -> Pending<()> {
        self.inner.retain_cursors(names)
    }
}
