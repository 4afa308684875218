//! The disk store's twin. It keeps encoded bytes, so that simulations exercise the format too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tidemark_events::{Commit, Seq};
use tokio::time::Instant;

use crate::store::done;
use crate::tail::{BYTES_PER_READ, Tail};
use crate::{Appended, Batch, Epoch, Error, Leadership, Log, Pending, SharedStore, Store, format};

/// Clones share one log, which thus outlives a simulated crash.
#[derive(Clone, Default)]
pub struct MemoryStore {
    contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
struct Contents {
    tail: Tail,
    epoch: Epoch,
    /// Its holder and its end, on the runtime's clock.
    lease: Option<(String, Instant)>,
    cursors: BTreeMap<String, Seq>,
}

impl MemoryStore {
    /// As a look would find it.
    pub fn leadership(&self) -> Leadership {
        let contents = self.contents();
        let running = contents
            .lease
            .as_ref()
            .filter(|(_, ends)| Instant::now() < *ends);
        Leadership {
            epoch: contents.epoch,
            leader: running.map(|(holder, _)| holder.clone()),
        }
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, batch: &Batch) -> Result<Appended, Error> {
        let mut contents = self.contents();
        if let Some(answer) =
            batch.answer_without_writing(contents.epoch, contents.tail.head().unwrap_or(0))
        {
            return Ok(answer);
        }
        for commit in &batch.commits {
            contents.tail.push(commit, format::encode_commit(commit)?);
        }
        Ok(Appended::Durable)
    }
}

impl Store for MemoryStore {
    fn log(&self) -> Arc<dyn Log> {
        Arc::new(self.clone())
    }

    fn append(&self, batch: Arc<Batch>) -> Pending<Appended> {
        done(self.write(&batch))
    }

    fn cursor(&self, name: String) -> Pending<Option<Seq>> {
        done(Ok(self.contents().cursors.get(&name).copied()))
    }

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()> {
        self.contents().cursors.insert(name, seq);
        done(Ok(()))
    }

    fn retain_cursors(&self, names: Vec<String>) -> Pending<()> {
        self.contents()
            .cursors
            .retain(|name, _| names.contains(name));
        done(Ok(()))
    }
}

impl SharedStore for MemoryStore {
    fn look(&self) -> Pending<Leadership> {
        done(Ok(self.leadership()))
    }

    fn claim(&self, address: String, length: Duration) -> Pending<Option<Epoch>> {
        let (mut contents, now) = (self.contents(), Instant::now());
        if contents.lease.as_ref().is_some_and(|(_, ends)| now < *ends) {
            return done(Ok(None));
        }
        contents.epoch.0 += 1;
        contents.lease = Some((address, now + length));
        done(Ok(Some(contents.epoch)))
    }

    fn renew(&self, epoch: Epoch, length: Duration) -> Pending<bool> {
        let mut contents = self.contents();
        let is_current = contents.epoch == epoch;
        if is_current && let Some((_, ends)) = &mut contents.lease {
            *ends = Instant::now() + length;
        }
        done(Ok(is_current))
    }
}

impl Log for MemoryStore {
    fn head(&self) -> Seq {
        self.contents().tail.head().unwrap_or(0)
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        self.contents().tail.read(from, BYTES_PER_READ)
    }
}
