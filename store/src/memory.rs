use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tidemark_events::{Commit, Seq};

use crate::tail::{BYTES_PER_READ, Tail};
use crate::{Error, Log, Store, codec};

/// The disk store's twin. It keeps encoded bytes, so that simulations exercise the codec too.
/// Clones share one log, which thus outlives a simulated crash.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    tail: Tail,
    cursors: BTreeMap<String, Seq>,
}

impl MemoryStore {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn append(&mut self, commit: &Commit) -> Result<(), Error> {
        codec::encode(commit).map(|envelope| self.contents().tail.push(commit, envelope))
    }

    fn log(&self) -> Arc<dyn Log> {
        Arc::new(self.clone())
    }
}

impl Log for MemoryStore {
    fn head(&self) -> Seq {
        self.contents().tail.head().unwrap_or(0)
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        self.contents().tail.read(from, BYTES_PER_READ)
    }

    fn cursor(&self, name: &str) -> Result<Option<Seq>, Error> {
        Ok(self.contents().cursors.get(name).copied())
    }

    fn keep_cursor(&self, name: &str, seq: Seq) -> Result<(), Error> {
        self.contents().cursors.insert(name.into(), seq);
        Ok(())
    }
}
