//! The writing side of a data folder. `docs/log-format.md` describes its files.

mod archive;
mod beside;
mod live;
mod marker;
mod reader;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use tidemark_events::{Commit, Seq};

use crate::folder::{Lock, SCRATCH_PREFIX, names_in, replace_file, sync};
use crate::{Error, Log, Store, codec};
use archive::Archive;
pub(crate) use beside::Beside;
use live::Live;
use marker::Marker;
use reader::DiskLog;

pub(crate) const LOG: &str = "log";
/// A busy day is sealed in parts, since what is not sealed is also held in memory.
const LARGEST_TAIL_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Synced,
    /// For demos and restores: the last day's commits are written only by `flush`.
    Unsynced,
}

pub struct DiskStore {
    log: Arc<DiskLog>,
    durability: Durability,
    marker: Marker,
    live: Option<Live>,
    /// The last event that is on disk.
    durable: Seq,
    _lock: Lock,
}

impl DiskStore {
    /// Whether the data folder holds a log.
    pub fn exists(folder: &Path) -> bool {
        folder.join(LOG).exists()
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
        if !Self::exists(folder) {
            // They would describe a log that is gone.
            Beside::of(folder).clear()?;
            let scratch = tempfile::tempdir_in(folder).map_err(Error::io(folder))?;
            Marker::create(scratch.path())?;
            std::fs::rename(scratch.path(), folder.join(LOG))
                .and_then(|()| sync(folder))
                .map_err(Error::io(folder))?;
        }
        let log = Arc::new(DiskLog::load(folder, true)?);
        Ok(Self {
            marker: Marker::open(&log.path)?,
            durable: log.head(),
            log,
            durability,
            live: None,
            _lock: lock,
        })
    }

    /// The log of a daemon that is not running, as it is now.
    pub fn open_for_reading(folder: &Path) -> Result<Arc<dyn Log>, Error> {
        let _lock = Lock::shared(folder)?;
        if !Self::exists(folder) {
            return Err(Error::NoLog(folder.to_owned()));
        }
        Ok(Arc::new(DiskLog::load(folder, false)?))
    }

    /// Makes the commits durable. Each is its first event's number and its envelope.
    fn persist<'a>(
        &mut self,
        commits: impl Iterator<Item = (Seq, &'a [u8])>,
        head: Seq,
    ) -> Result<(), Error> {
        let is_first = self.live.is_none();
        let live = self.live.take().map_or_else(|| self.open_live(), Ok)?;
        let live = self.live.insert(live);
        for (first, envelope) in commits {
            live.insert(first, envelope)?;
        }
        live.sync()?;
        self.marker.advance(head)?;
        self.durable = head;
        // From here on, a database that cannot be opened is damage and not an unfinished creation.
        if is_first { self.marker.sync() } else { Ok(()) }
    }

    fn open_live(&self) -> Result<Live, Error> {
        let folder = &self.log.path;
        let sealed = self.log.contents().sealed();
        let path = Live::path(folder, sealed + 1);
        self.remove_leftovers((self.durable > sealed).then_some(&path))?;
        let live = Live::open(&path)?;
        [&path.join("conf"), &path, folder]
            .into_iter()
            .try_for_each(|it| sync(it))
            .map_err(Error::io(&path))?;
        Ok(live)
    }

    /// Databases that were sealed or never used, and files whose writing was cut off.
    fn remove_leftovers(&self, in_use: Option<&Path>) -> Result<(), Error> {
        for name in names_in(&self.log.path)? {
            let path = self.log.path.join(&name);
            if name.starts_with(SCRATCH_PREFIX) {
                std::fs::remove_file(&path).map_err(Error::io(&path))?;
            } else if name.starts_with(live::PREFIX) && Some(&*path) != in_use {
                std::fs::remove_dir_all(&path).map_err(Error::io(&path))?;
            }
        }
        Ok(())
    }

    /// A crash between any two steps loses nothing: the archive counts once it has its name, and the
    /// database is removed only after that. `stepped` lets a test crash there.
    fn seal(&mut self, mut stepped: impl FnMut()) -> Result<(), Error> {
        let contents = self.log.contents();
        let archive = Archive {
            first: contents.sealed() + 1,
            last: contents.head(),
        };
        let bytes = archive.contents(&contents.tail)?;
        drop(contents);
        stepped();
        replace_file(&archive.path(&self.log.path), &bytes)?;
        stepped();
        let mut contents = self.log.contents_mut();
        contents.archives.push(archive);
        contents.tail = Default::default();
        drop(contents);
        (self.live, self.durable) = (None, archive.last);
        self.marker.advance(archive.last)?;
        stepped();
        self.remove_leftovers(None)?;
        stepped();
        Ok(())
    }
}

impl Store for DiskStore {
    fn append(&mut self, commit: &Commit) -> Result<(), Error> {
        if self
            .log
            .contents()
            .tail
            .is_finished(commit.at, LARGEST_TAIL_BYTES)
        {
            self.seal(|| {})?;
        }
        let envelope = codec::encode(commit)?;
        if self.durability == Durability::Synced {
            self.persist([(commit.first, &*envelope)].into_iter(), commit.last())?;
        }
        self.log.contents_mut().tail.push(commit, envelope);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        let tail = self.log.contents().tail.clone();
        match tail.head().filter(|head| *head > self.durable) {
            Some(head) => self.persist(tail.envelopes(self.durable + 1), head),
            None => Ok(()),
        }
    }

    fn log(&self) -> Arc<dyn Log> {
        self.log.clone()
    }
}
