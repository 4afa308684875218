use std::sync::{Arc, PoisonError, RwLock};

use tidemark_events::{Commit, Seq};

use crate::{Error, Log, Store, codec};

const COMMITS_PER_READ: usize = 256;

/// The disk store's twin. It keeps encoded bytes, so that simulations exercise the codec too.
/// Clones share one log, which thus outlives a simulated crash.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<RwLock<Vec<Stored>>>);

struct Stored {
    last: Seq,
    bytes: Vec<u8>,
}

impl Store for MemoryStore {
    fn append(&mut self, commit: &Commit) -> Result<(), Error> {
        let stored = Stored { last: commit.last(), bytes: codec::encode(commit)? };
        self.0.write().unwrap_or_else(PoisonError::into_inner).push(stored);
        Ok(())
    }

    fn log(&self) -> Arc<dyn Log> {
        Arc::new(self.clone())
    }
}

impl Log for MemoryStore {
    fn head(&self) -> Seq {
        self.0.read().unwrap_or_else(PoisonError::into_inner).last().map_or(0, |stored| stored.last)
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let start = all.partition_point(|stored| stored.last < from);
        all.iter().skip(start).take(COMMITS_PER_READ).map(|stored| codec::decode(&stored.bytes)).collect()
    }
}
