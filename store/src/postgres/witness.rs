//! The newest commit that this daemon has seen, kept in its data folder. A failover to a replica that
//! was behind leaves a log that looks whole, and only a witness outside the database can tell.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tidemark_events::Seq;

use crate::format::envelope;
use crate::{Error, replace_file};

const NAME: &str = "postgres-head";

/// A commit, told from any other in its place by its envelope's checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Seen {
    pub last: Seq,
    pub checksum: [u8; 4],
}

impl Seen {
    /// The start of the envelope is enough.
    pub fn of(last: Seq, envelope: &[u8]) -> Self {
        let checksum = envelope.get(1..).and_then(<[u8]>::first_chunk);
        Self {
            last,
            checksum: checksum.copied().unwrap_or_default(),
        }
    }

    fn encode(self) -> Vec<u8> {
        envelope::wrap(&[&self.last.to_be_bytes()[..], &self.checksum].concat())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (last, checksum) = envelope::open(bytes).ok()?.1.split_first_chunk()?;
        Some(Self {
            last: Seq::from_be_bytes(*last),
            checksum: *checksum.first_chunk()?,
        })
    }
}

pub(crate) struct Witness {
    pub(super) seen: Seen,
    path: PathBuf,
    /// `None` until it is kept, and for a command that only reads.
    file: Option<File>,
}

impl Witness {
    pub fn exists(folder: &Path) -> bool {
        folder.join(NAME).exists()
    }

    pub fn remove(folder: &Path) -> Result<(), Error> {
        match std::fs::remove_file(folder.join(NAME)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(folder)(error)),
            _ => Ok(()),
        }
    }

    pub(super) fn blank(folder: &Path) -> Self {
        Self {
            seen: Seen::default(),
            path: folder.join(NAME),
            file: None,
        }
    }

    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        let mut witness = Self::blank(folder);
        if Self::exists(folder) {
            let bytes = std::fs::read(&witness.path).map_err(Error::io(&witness.path))?;
            let damaged =
                || Error::io(&witness.path)(std::io::Error::other("it is damaged; delete it"));
            witness.seen = Seen::decode(&bytes).ok_or_else(damaged)?;
        }
        Ok(witness)
    }

    /// From now on, the file follows.
    pub(super) fn keep(&mut self) -> Result<(), Error> {
        if self.file.is_some() {
            return Ok(());
        }
        replace_file(&self.path, &self.seen.encode())?;
        let file = File::options().write(true).open(&self.path);
        self.file = Some(file.map_err(Error::io(&self.path))?);
        Ok(())
    }

    /// In place and unsynced: a file that is behind only notices less, so a failure stops nothing.
    pub(super) fn advance(&mut self, seen: Seen) {
        if seen.last > self.seen.last {
            self.seen = seen;
            if let Some(file) = &self.file {
                let _ = file.write_all_at(&seen.encode(), 0);
            }
        }
    }

    pub(super) fn objection(&self) -> Error {
        Error::LostCommits {
            seen: self.seen.last,
            witness: self.path.clone(),
        }
    }
}
