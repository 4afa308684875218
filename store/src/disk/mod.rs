//! The log in a data folder. `docs/internals/log-format.md` describes its files.

mod archive;
pub(crate) mod folder;
mod live;
mod marker;
mod reader;
mod side_files;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tidemark_events::Seq;

use crate::postgres::Witness;
use crate::store::done;
use crate::{Appended, Batch, Epoch, Error, Log, Pending, Store};
pub use folder::replace_file;
use folder::{Lock, sync};
use marker::Marker;
use reader::DiskLog;
pub(crate) use side_files::SideFiles;
use writer::Writer;

pub(crate) const LOG: &str = "log";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Synced,
    /// For demos and restores: the unsealed commits are written only by `flush`.
    Unsynced,
}

pub struct DiskStore {
    log: Arc<DiskLog>,
    writer: Mutex<Writer>,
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
        if Witness::exists(folder) {
            return Err(Error::MovedToDatabase(folder.to_owned()));
        }
        if !Self::exists(folder) {
            // They would describe a log that is gone.
            SideFiles::of(folder).clear()?;
            let scratch = tempfile::tempdir_in(folder).map_err(Error::io(folder))?;
            Marker::create(scratch.path())?;
            std::fs::rename(scratch.path(), folder.join(LOG))
                .and_then(|()| sync(folder))
                .map_err(Error::io(folder))?;
        }
        let log = Arc::new(DiskLog::load(folder, true)?);
        let writer = Mutex::new(Writer::new(log.clone(), durability));
        Ok(Self {
            log,
            writer,
            _lock: lock,
        })
    }

    /// The log of a daemon that is not running, as it is now.
    pub fn open_for_reading(folder: &Path) -> Result<Arc<dyn Log>, Error> {
        let _lock = Lock::shared(folder)?;
        if Witness::exists(folder) {
            return Err(Error::MovedToDatabase(folder.to_owned()));
        }
        if !Self::exists(folder) {
            return Err(Error::NoLog(folder.to_owned()));
        }
        Ok(Arc::new(DiskLog::load(folder, false)?))
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self, batch: &Batch) -> Result<Appended, Error> {
        let mut writer = self.writer();
        // The folder's lock keeps every other writer out, so one epoch is enough.
        if let Some(answer) = batch.answer_without_writing(Epoch::default(), self.log.head()) {
            return Ok(answer);
        }
        writer.write(&batch.commits)?;
        Ok(Appended::Durable)
    }
}

impl Store for DiskStore {
    fn log(&self) -> Arc<dyn Log> {
        self.log.clone()
    }

    fn append(&self, batch: Arc<Batch>) -> Pending<Appended> {
        done(self.write(&batch))
    }

    fn cursor(&self, name: String) -> Pending<Option<Seq>> {
        done(self.log.side_files.cursor(&name))
    }

    fn keep_cursor(&self, name: String, seq: Seq) -> Pending<()> {
        done(self.log.side_files.keep_cursor(&name, seq))
    }

    fn retain_cursors(&self, names: Vec<String>) -> Pending<()> {
        done(self.log.side_files.retain_cursors(&names))
    }

    fn flush(&self) -> Result<(), Error> {
        self.writer().flush()
    }
}
