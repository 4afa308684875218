//! Crashes at a chosen instant. Once the fuse has blown, nothing reaches the cloud or the log.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use tidemark_events::Commit;
use tidemark_hetzner::Request;
use tidemark_store::{Error, Log, Store};
use tokio::sync::watch;

use crate::cloud::Stage;

type Trigger = Box<dyn FnMut(&Request, Stage) -> bool + Send>;

#[derive(Default)]
pub struct Fuse {
    blown: watch::Sender<bool>,
    on_call: Mutex<Option<Trigger>>,
}

impl Fuse {
    /// `trigger` is asked before and after every call, and blows the fuse by answering yes.
    pub fn blow_on_call(&self, trigger: impl FnMut(&Request, Stage) -> bool + Send + 'static) {
        *self.on_call.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(trigger));
    }

    pub(super) fn survives(&self, request: &Request, stage: Stage) -> bool {
        let mut trigger = self.on_call.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.is_blown() && trigger.as_mut().is_some_and(|trigger| trigger(request, stage)) {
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
}

pub(super) struct FusedStore {
    pub inner: Rc<RefCell<dyn Store>>,
    pub fuse: Arc<Fuse>,
}

impl Store for FusedStore {
    fn append(&mut self, commit: &Commit) -> Result<(), Error> {
        if self.fuse.is_blown() {
            return Err(Error::Unreachable("the process has crashed".into()));
        }
        self.inner.borrow_mut().append(commit)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.inner.borrow_mut().flush()
    }

    fn log(&self) -> Arc<dyn Log> {
        self.inner.borrow().log()
    }
}
