//! Ends the simulated process at a chosen call or commit. Nothing gets past a blown fuse.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};
use tidemark_actors::Clock;
use tidemark_events::Commit;
use tidemark_hetzner::Request;
use tidemark_store::{Error, Log, Store};
use tokio::sync::watch;

use crate::cloud::Stage;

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
}

#[derive(Default)]
pub struct Fuse {
    blown: watch::Sender<bool>,
    wiring: Mutex<Wiring>,
}

#[derive(Default)]
struct Wiring {
    on_call: Option<OnCall>,
    on_commit: Option<OnCommit>,
    disk_error: bool,
    struck: Vec<&'static str>,
    commit_times: Option<Vec<DateTime<Utc>>>,
}

impl Fuse {
    pub const STRIKES: &[&str] = &[
        "crash before a call",
        "crash after a call",
        "crash before a flush",
        "crash after a flush",
        "disk error",
    ];

    /// Each time that a trigger fired, as one of `STRIKES`.
    pub fn struck(&self) -> Vec<&'static str> {
        self.wiring().struck.clone()
    }

    /// `trigger` sees each call just before and just after the cloud does.
    pub fn blow_on_call(&self, trigger: impl FnMut(&Request, Stage) -> bool + Send + 'static) {
        self.wiring().on_call = Some(Box::new(trigger));
    }

    pub fn fail_on_commit(
        &self,
        trigger: impl FnMut(&Commit) -> Option<DiskFault> + Send + 'static,
    ) {
        self.wiring().on_commit = Some(Box::new(trigger));
    }

    pub fn disarm(&self) {
        let mut wiring = self.wiring();
        (wiring.on_call, wiring.on_commit) = (None, None);
    }

    /// Whether a write has failed since this was last asked.
    pub fn take_disk_error(&self) -> bool {
        std::mem::take(&mut self.wiring().disk_error)
    }

    pub fn keep_commit_times(&self) {
        self.wiring().commit_times = Some(Vec::new());
    }

    /// When each commit was really written, whatever the daemon's clock said.
    pub fn commit_times(&self) -> Vec<DateTime<Utc>> {
        self.wiring().commit_times.clone().unwrap_or_default()
    }

    pub(super) fn survives(&self, request: &Request, stage: Stage) -> bool {
        if !self.is_blown()
            && self
                .wiring()
                .on_call
                .as_mut()
                .is_some_and(|trigger| trigger(request, stage))
        {
            self.wiring().struck.push(Self::STRIKES[stage as usize]);
            self.blown.send_replace(true);
        }
        !self.is_blown()
    }

    pub(super) fn is_blown(&self) -> bool {
        *self.blown.borrow()
    }

    pub(super) async fn blown(&self) {
        let _ = self.blown.subscribe().wait_for(|blown| *blown).await;
    }

    pub(super) fn mend(&self) {
        self.blown.send_replace(false);
    }

    fn wiring(&self) -> MutexGuard<'_, Wiring> {
        self.wiring.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct FusedStore {
    pub inner: Rc<RefCell<dyn Store>>,
    pub fuse: Arc<Fuse>,
    pub clock: Arc<dyn Clock>,
}

impl Store for FusedStore {
    fn append(&mut self, commit: &Commit) -> Result<(), Error> {
        let crashed = || Error::Unreachable("the process has crashed".into());
        if self.fuse.is_blown() {
            return Err(crashed());
        }
        let mut wiring = self.fuse.wiring();
        let fault = wiring
            .on_commit
            .as_mut()
            .and_then(|trigger| trigger(commit));
        if fault.is_none_or(|fault| fault == DiskFault::CrashAfter) {
            self.inner.borrow_mut().append(commit)?;
            wiring
                .commit_times
                .iter_mut()
                .for_each(|times| times.push(self.clock.instant()));
        }
        wiring
            .struck
            .extend(fault.map(|fault| Fuse::STRIKES[2 + fault as usize]));
        match fault {
            None => return Ok(()),
            Some(DiskFault::Error) => wiring.disk_error = true,
            Some(_) => _ = self.fuse.blown.send_replace(true),
        }
        Err(crashed())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.inner.borrow_mut().flush()
    }

    fn log(&self) -> Arc<dyn Log> {
        self.inner.borrow().log()
    }
}
