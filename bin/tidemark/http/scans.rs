//! Work on the log for a reader. It runs on threads of its own, a few at a time, and stops when the
//! reader leaves, so that it delays no order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use actix_web::http::StatusCode;
use actix_web::web;
use tidemark_events::{Commit, Seq, Time};
use tidemark_store::{Error, Log};
use tokio::sync::Semaphore;

use super::Refusal;
use crate::runtime::as_a_reader;

pub const SCANS_AT_ONCE: usize = 2;

pub struct Scans {
    log: Arc<dyn Log>,
    turns: Arc<Semaphore>,
}

/// The log, for as long as someone waits for the answer.
struct Awaited {
    log: Arc<dyn Log>,
    is_abandoned: AtomicBool,
}

/// It is dropped with the request.
struct Waiter(Arc<Awaited>);

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, Ordering::Relaxed);
    }
}

impl Scans {
    pub fn of(log: Arc<dyn Log>) -> Self {
        Self {
            log,
            turns: Arc::new(Semaphore::new(SCANS_AT_ONCE)),
        }
    }

    pub async fn run<T: Send + 'static, E: Into<Refusal> + Send + 'static>(
        &self,
        scan: impl FnOnce(&dyn Log) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = self.turns.clone().acquire_owned().await;
        let log = Arc::new(Awaited {
            log: self.log.clone(),
            is_abandoned: false.into(),
        });
        let _waiter = Waiter(log.clone());
        let outcome = web::block(move || {
            let _turn = turn;
            as_a_reader(|| scan(&*log))
        });
        let failed = |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "reading the log failed");
        outcome.await.map_err(failed)?.map_err(Into::into)
    }
}

impl Log for Awaited {
    fn head(&self) -> Seq {
        self.log.head()
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        if self.is_abandoned.load(Ordering::Relaxed) {
            return Err(Error::Unreachable("the reader has left".into()));
        }
        as_a_reader(|| self.log.read(from))
    }

    fn snapshot(&self, edition: &str, until: Time) -> Option<Vec<u8>> {
        self.log.snapshot(edition, until)
    }
}
