use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tidemark_events::{Commit, Seq};

use crate::{Error, Log, Store, codec};

const CACHE_BYTES: u64 = 1 << 20;
const COMMITS_PER_READ: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Synced,
    /// For demos and benchmarks: safe against nothing, and flushed when the store is dropped.
    Unsynced,
}

pub struct DiskStore {
    log: Arc<DiskLog>,
    durability: Durability,
}

struct DiskLog {
    db: sled::Db,
    path: PathBuf,
    head: AtomicU64,
}

impl DiskStore {
    /// Whether the data folder holds a log.
    pub fn exists(folder: &Path) -> bool {
        folder.join("log").exists()
    }

    /// Opens the log for writing, and creates it if there is none.
    pub fn open(folder: &Path, durability: Durability) -> Result<Self, Error> {
        let path = folder.join("log");
        let opened = sled::Config::new().path(&path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open();
        let db = opened.map_err(|error| match error {
            sled::Error::Io(cause) if cause.to_string().contains("lock") => Error::InUse(folder.to_owned()),
            error => failed(&path, error),
        })?;
        let last = db.last().map_err(|error| failed(&path, error))?;
        let head = last.map(|(_, bytes)| codec::decode::<Commit>(&bytes)).transpose()?.map_or(0, |it| it.last());
        Ok(Self { log: Arc::new(DiskLog { db, path, head: head.into() }), durability })
    }

    /// The log of a daemon that is not running.
    pub fn open_for_reading(folder: &Path) -> Result<Arc<dyn Log>, Error> {
        Ok(Self::open(folder, Durability::Unsynced)?.log())
    }
}

fn failed(path: &Path, error: sled::Error) -> Error {
    match error {
        sled::Error::Io(cause) => Error::Io { path: path.to_owned(), cause },
        error => Error::Damaged(error.to_string()),
    }
}

impl Store for DiskStore {
    fn append(&mut self, commit: &Commit) -> Result<(), Error> {
        let DiskLog { db, path, head } = &*self.log;
        db.insert(commit.first.to_be_bytes(), codec::encode(commit)?).map_err(|error| failed(path, error))?;
        if self.durability == Durability::Synced {
            db.flush().map_err(|error| failed(path, error))?;
            // sled's own flush does not survive a power loss.
            File::open(path.join("db"))
                .and_then(|file| file.sync_data())
                .map_err(|error| failed(path, error.into()))?;
        }
        head.store(commit.last(), Ordering::Release);
        Ok(())
    }

    fn log(&self) -> Arc<dyn Log> {
        self.log.clone()
    }
}

impl Log for DiskLog {
    fn head(&self) -> Seq {
        self.head.load(Ordering::Acquire)
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        let head = self.head();
        let mut commits = Vec::new();
        let holding = self.db.get_lt(from.saturating_add(1).to_be_bytes()).map(|entry| entry.map(|(_, bytes)| bytes));
        let mut next = holding.map_err(|error| failed(&self.path, error))?.filter(|_| from <= head);
        // Walking by key keeps to the cache's size, which an iterator does not.
        while let Some(bytes) = next.take() {
            let commit: Commit = codec::decode(&bytes)?;
            if commit.next() <= head && commits.len() < COMMITS_PER_READ {
                next = self.db.get(commit.next().to_be_bytes()).map_err(|error| failed(&self.path, error))?;
            }
            commits.push(commit);
        }
        Ok(commits)
    }
}
