//! The disk store's twin. It keeps encoded bytes, so that simulations exercise the format too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tidemark_events::{Commit, Seq};

use crate::store::done;
use crate::tail::{BYTES_PER_READ, Tail};
use crate::{Appended, Batch, Epoch, Error, Log, Pending, Store, format};

/// Clones share one log, which thus outlives a simulated crash.
#[derive(Clone, Default)]
pub struct MemoryStore {
    contents: Arc<Mutex<Contents>>,
    epoch: Epoch,
}

#[derive(Default)]
struct Contents {
    tail: Tail,
    epoch: Epoch,
    cursors: BTreeMap<String, Seq>,
}

impl MemoryStore {
    /// A new writer of the same log. Every earlier one is fenced.
    pub fn take_over(&self) -> Self {
        let mut contents = self.contents();
        contents.epoch.0 += 1;
        Self {
            contents: self.contents.clone(),
            epoch: contents.epoch,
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

    fn epoch(&self) -> Epoch {
        self.epoch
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

impl Log for MemoryStore {
    fn head(&self) -> Seq {
        self.contents().tail.head().unwrap_or(0)
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        self.contents().tail.read(from, BYTES_PER_READ)
    }
}
