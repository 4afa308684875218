//! The reading side of a data folder: archives from disk, and what is not sealed yet from memory.

use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tidemark_events::{Commit, Seq, Time};

use super::archive::Archive;
use super::live::Live;
use super::marker::Marker;
use super::{LOG, SideFiles};
use crate::tail::{BYTES_PER_READ, Tail};
use crate::{Error, Log};

pub(super) struct DiskLog {
    pub path: PathBuf,
    pub side_files: SideFiles,
    /// Only the holder of the folder's exclusive lock leaves files in it.
    is_writable: bool,
    contents: RwLock<Contents>,
}

pub(super) struct Contents {
    pub archives: Vec<Archive>,
    pub tail: Tail,
}

impl Contents {
    pub fn sealed(&self) -> Seq {
        self.archives.last().map_or(0, |archive| archive.last)
    }

    pub fn head(&self) -> Seq {
        self.tail.head().unwrap_or(self.sealed())
    }
}

impl DiskLog {
    /// Changes nothing in the folder.
    pub fn load(folder: &Path, is_writable: bool) -> Result<Self, Error> {
        let path = folder.join(LOG);
        let written = Marker::read(&path)?.head;
        let mut contents = Contents {
            archives: Archive::all_in(&path)?,
            tail: Tail::default(),
        };
        let first = contents.sealed() + 1;
        let live = Live::path(&path, first);
        match live.exists().then(|| Live::load(&live, first)) {
            // A crash while the database was being created, before anything in it was acknowledged.
            Some(Err(Error::Damaged(_))) if written < first => {}
            loaded => contents.tail = loaded.transpose()?.unwrap_or_default(),
        }
        if contents.head() < written {
            return Err(Error::Damaged(format!(
                "it ends at event {}, but {written} were written",
                contents.head()
            )));
        }
        Ok(Self {
            path,
            side_files: SideFiles::of(folder),
            is_writable,
            contents: contents.into(),
        })
    }

    pub fn contents(&self) -> RwLockReadGuard<'_, Contents> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn contents_mut(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents
            .write()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Log for DiskLog {
    fn head(&self) -> Seq {
        self.contents().head()
    }

    fn read(&self, from: Seq) -> Result<Vec<Commit>, Error> {
        let (contents, from) = (self.contents(), from.max(1));
        let Some(&archive) = contents
            .archives
            .get(contents.archives.partition_point(|it| it.last < from))
        else {
            return contents.tail.read(from, BYTES_PER_READ);
        };
        drop(contents);
        archive.read(&self.path, from)
    }

    fn scrub(&self) -> Result<(), Error> {
        let archives = self.contents().archives.clone();
        archives
            .into_iter()
            .try_for_each(|archive| archive.scrub(&self.path))
    }

    fn snapshot(&self, edition: &str, until: Time) -> Option<Vec<u8>> {
        self.side_files.snapshot(edition, self.head(), until)
    }

    fn keep_snapshot(
        &self,
        edition: &str,
        seq: Seq,
        at: Time,
        envelope: &[u8],
    ) -> Result<(), Error> {
        if self.is_writable {
            self.side_files.keep_snapshot(edition, seq, at, envelope)
        } else {
            Ok(())
        }
    }
}
