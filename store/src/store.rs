//! The writing side of a log. Each store is one implementation of it.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tidemark_events::{Commit, Seq};

use crate::{Error, Log};

pub type Pending<T> = BoxFuture<'static, Result<T, Error>>;

/// One writer's time in charge of a log. Each later writer has a higher one. A log that no lease was
/// ever taken on is in the default one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub u64);

/// Commits that share one sync.
#[derive(Debug)]
pub struct Batch {
    pub epoch: Epoch,
    /// The event that the log must end with. The first commit follows it.
    pub expected_head: Seq,
    pub commits: Vec<Commit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    Durable,
    /// The epoch or the head is not the log's. Nothing was written, and this writer must stop.
    Fenced,
    /// The store's answer was lost. Appending the same batch again finds out what became of it.
    Unknown,
}

pub trait Store: Send + Sync {
    fn log(&self) -> Arc<dyn Log>;

    /// As [`Log::read`], for a caller that must not block on a network.
    fn read(&self, from: Seq) -> Pending<Vec<Commit>> {
        done(self.log().read(from))
    }

    /// No commit is visible in the log before it is durable.
    fn append(&self, batch: Arc<Batch>) -> Pending<Appended>;

    /// The last event that a named reader is done with.
    fn cursor(&self, name: String) -> Pending<Option<Seq>>;

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()>;

    /// Forgets the cursors of all other readers.
    fn retain_cursors(&self, names: Vec<String>) -> Pending<()>;

    /// For a store that was told not to sync each batch.
    fn flush(&self) -> Result<(), Error> {
        Ok(())
    }
}

impl Batch {
    pub fn of_one(epoch: Epoch, commit: Commit) -> Self {
        Self {
            epoch,
            expected_head: commit.first.saturating_sub(1),
            commits: vec![commit],
        }
    }

    pub fn last(&self) -> Seq {
        self.commits.last().map_or(self.expected_head, Commit::last)
    }

    /// The answer of a log at this epoch and head, unless the batch is still to be written.
    pub(crate) fn answer_without_writing(&self, epoch: Epoch, head: Seq) -> Option<Appended> {
        if epoch != self.epoch {
            Some(Appended::Fenced)
        } else if head == self.last() {
            // An epoch has one writer, so this is the same batch again.
            Some(Appended::Durable)
        } else if head != self.expected_head {
            Some(Appended::Fenced)
        } else {
            None
        }
    }
}

/// For a store that does its work on the caller's thread.
pub(crate) fn done<T: Send + 'static>(outcome: Result<T, Error>) -> Pending<T> {
    std::future::ready(outcome).boxed()
}
