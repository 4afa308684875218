//! Makes commits durable in the live database, and seals that into archives.

use std::path::Path;
use std::sync::Arc;

use tidemark_events::{Commit, Seq};

use super::Durability;
use super::archive::Archive;
use super::folder::{SCRATCH_PREFIX, names_in, replace_file, sync};
use super::live::{self, Live};
use super::marker::Marker;
use super::reader::DiskLog;
use crate::{Error, Log, format};

/// A busy stretch is sealed in parts, since what is not sealed is also held in memory.
const LARGEST_TAIL_BYTES: usize = 8 << 20;

pub(super) struct Writer {
    log: Arc<DiskLog>,
    durability: Durability,
    /// Neither is opened before the first write, so that a start that fails changes nothing.
    marker: Option<Marker>,
    live: Option<Live>,
    /// The last event that is on disk.
    durable: Seq,
}

impl Writer {
    pub fn new(log: Arc<DiskLog>, durability: Durability) -> Self {
        Self {
            durable: log.head(),
            log,
            durability,
            marker: None,
            live: None,
        }
    }

    pub fn write(&mut self, commits: &[Commit]) -> Result<(), Error> {
        let (Some(first), Some(last)) = (commits.first(), commits.last()) else {
            return Ok(());
        };
        self.marker()?;
        if self
            .log
            .contents()
            .tail
            .is_finished(first.at, LARGEST_TAIL_BYTES)
        {
            self.seal(|| {})?;
        }
        let envelopes = commits
            .iter()
            .map(format::encode_commit)
            .collect::<Result<Vec<_>, _>>()?;
        if self.durability == Durability::Synced {
            let keyed = commits
                .iter()
                .zip(&envelopes)
                .map(|(commit, envelope)| (commit.first, &**envelope));
            self.persist(keyed, last.last())?;
        }
        let mut contents = self.log.contents_mut();
        for (commit, envelope) in commits.iter().zip(envelopes) {
            contents.tail.push(commit, envelope);
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        let tail = self.log.contents().tail.clone();
        let unwritten = tail.run(self.durable + 1, usize::MAX);
        let Some(last) = unwritten.last() else {
            return Ok(());
        };
        self.persist(
            unwritten
                .iter()
                .map(|stored| (stored.first, &*stored.envelope)),
            last.last,
        )
    }

    fn marker(&mut self) -> Result<&Marker, Error> {
        let marker = match self.marker.take() {
            Some(marker) => marker,
            None => Marker::open_for_writing(&self.log.path)?,
        };
        Ok(self.marker.insert(marker))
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
        self.marker()?.advance(head)?;
        self.durable = head;
        // From here on, a database that cannot be opened is damage and not an unfinished creation.
        if is_first {
            self.marker()?.sync()
        } else {
            Ok(())
        }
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

    /// A crash between any two steps loses nothing: the archive counts once it has its name, and
    /// the database is removed only after that. `stepped` lets a test crash there.
    pub fn seal(&mut self, mut stepped: impl FnMut()) -> Result<(), Error> {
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
        self.marker()?.advance(archive.last)?;
        stepped();
        self.remove_leftovers(None)?;
        stepped();
        Ok(())
    }
}
