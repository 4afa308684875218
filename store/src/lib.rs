//! The append-only log: on sled or in PostgreSQL for the daemon, and in memory for simulations.

pub mod backup;
mod disk;
mod error;
pub mod format;
mod memory;
mod postgres;
mod shared;
mod store;
mod tail;
mod writer_thread;

use tidemark_events::{Commit, Seq, Time};

pub use disk::{DiskStore, Durability, replace_file};
pub use error::Error;

pub use memory::MemoryStore;
pub use postgres::{Database, PostgresStore};
pub use shared::{Leadership, SharedStore};
pub use store::{Appended, Batch, Epoch, Pending, Store};
pub use writer_thread::WriterThread;

const EVENTS_AT_HAND: Seq = 1000;

/// The reading side. Any number of threads may read while the one writer appends.
pub trait Log: Send + Sync {
    /// The last event that is durable.
    fn head(&self) -> Seq;

    /// Commits in order, from the one that holds event `from`: at least one unless `from` is past
    /// the head, and otherwise as many as are convenient.
    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error>;

    /// Whether reading from here is too quick to need a thread of its own.
    fn is_at_hand(&self, from: Seq) -> bool {
        self.head() < from.saturating_add(EVENTS_AT_HAND)
    }

    /// Tests the checksums of what was not read when the log was opened.
    fn scrub(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The newest intact snapshot of this edition that was taken by `until`. Snapshots are a cache.
    fn snapshot(&self, _edition: &str, _until: Time) -> Option<Vec<u8>> {
        None
    }

    fn keep_snapshot(
        &self,
        _edition: &str,
        _seq: Seq,
        _at: Time,
        _envelope: &[u8],
    ) -> Result<(), Error> {
        Ok(())
    }
}

/// Every commit from the one that holds event `from` to the head as it is now.
pub fn commits(log: &dyn Log, from: Seq) -> impl Iterator<Item = Result<Commit, Error>> {
    let (head, mut next) = (log.head(), from.max(1));
    let mut batch = Vec::new().into_iter();
    std::iter::from_fn(move || {
        if next > head {
            return None;
        }
        let wanted = std::mem::replace(&mut next, Seq::MAX);
        if batch.len() == 0 {
            batch = match log.read(wanted) {
                Ok(commits) => commits.into_iter(),
                Err(error) => return Some(Err(error)),
            };
        }
        let commit = batch
            .next()
            .filter(|commit: &Commit| (commit.first..commit.next()).contains(&wanted));
        next = commit.as_ref().map_or(next, Commit::next);
        Some(commit.ok_or_else(|| Error::missing(wanted)))
    })
}
