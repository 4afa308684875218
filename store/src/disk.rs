use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tidemark_events::{Commit, Seq};

use crate::folder::{Lock, copy_tree};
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
    _lock: Lock,
}

struct DiskLog {
    db: sled::Db,
    path: PathBuf,
    head: AtomicU64,
    _copy: Option<tempfile::TempDir>,
}

impl DiskStore {
    /// Whether the data folder holds a log.
    pub fn exists(folder: &Path) -> bool {
        folder.join("log").exists()
    }

    /// Whether a daemon holds the data folder.
    pub fn is_in_use(folder: &Path) -> Result<bool, Error> {
        match Lock::shared(folder) {
            Err(Error::InUse(_)) => Ok(true),
            Ok(_) | Err(Error::NoLog(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Opens the log for writing, and creates it if there is none.
    pub fn open(folder: &Path, durability: Durability) -> Result<Self, Error> {
        let lock = Lock::exclusive(folder)?;
        Ok(Self { log: Arc::new(DiskLog::open(folder.join("log"), None)?), durability, _lock: lock })
    }

    /// The log of a daemon that is not running. Opening sled writes to it and locks it, so this reads a copy.
    pub fn open_for_reading(folder: &Path) -> Result<Arc<dyn Log>, Error> {
        let _lock = Lock::shared(folder)?;
        if !Self::exists(folder) {
            return Err(Error::NoLog(folder.to_owned()));
        }
        let copy = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        copy_tree(&folder.join("log"), copy.path()).map_err(Error::io(folder))?;
        Ok(Arc::new(DiskLog::open(copy.path().to_owned(), Some(copy))?))
    }
}

impl DiskLog {
    fn open(path: PathBuf, copy: Option<tempfile::TempDir>) -> Result<Self, Error> {
        let opened = sled::Config::new().path(&path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open();
        let db = opened.map_err(|error| failed(&path, error))?;
        let last = db.last().map_err(|error| failed(&path, error))?;
        let head = last.map(|(_, bytes)| codec::decode::<Commit>(&bytes)).transpose()?.map_or(0, |it| it.last());
        Ok(Self { db, path, head: head.into(), _copy: copy })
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
        let DiskLog { db, path, .. } = &*self.log;
        db.insert(commit.first.to_be_bytes(), codec::encode(commit)?).map_err(|error| failed(path, error))?;
        if self.durability == Durability::Synced {
            self.flush()?;
        }
        self.log.head.store(commit.last(), Ordering::Release);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        let DiskLog { db, path, .. } = &*self.log;
        db.flush().map_err(|error| failed(path, error))?;
        // sled's own flush does not survive a power loss.
        File::open(path.join("db")).and_then(|file| file.sync_data()).map_err(Error::io(path))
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
