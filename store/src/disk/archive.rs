//! A sealed stretch of the log: an immutable file of blocks, named for its first and last event.

use super::folder::names_in;
use crate::Error;
use crate::format::block::{self, Header};
use crate::format::envelope;
use crate::tail::Tail;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use tidemark_events::{Commit, Seq};

/// Before compression. A read decodes one block.
const BLOCK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Archive {
    pub first: Seq,
    pub last: Seq,
}

impl Archive {
    /// In order, and without a gap from the first event on.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>, Error> {
        let mut all: Vec<Self> = names_in(folder)?
            .iter()
            .filter_map(|name| Self::named(name))
            .collect();
        all.sort();
        all.iter().try_fold(1, |next, it| {
            if it.first == next {
                Ok(it.last + 1)
            } else {
                Err(Error::missing(next))
            }
        })?;
        Ok(all)
    }

    fn named(name: &str) -> Option<Self> {
        let (first, last) = name.strip_suffix(".archive")?.split_once('-')?;
        Some(Self {
            first: first.parse().ok()?,
            last: last.parse().ok().filter(|last| *last < Seq::MAX)?,
        })
    }

    pub fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{:012}-{:012}.archive", self.first, self.last))
    }

    pub fn contents(self, tail: &Tail) -> Result<Vec<u8>, Error> {
        let (mut bytes, mut next) = (Vec::new(), self.first);
        while next <= self.last {
            let run = tail.run(next, BLOCK_BYTES);
            let last = run.last().ok_or(Error::missing(next))?.last;
            bytes.extend(block::encode(
                last,
                run.iter().map(|stored| &*stored.envelope),
            )?);
            next = last + 1;
        }
        Ok(bytes)
    }

    pub fn read(self, folder: &Path, from: Seq) -> Result<Vec<Commit>, Error> {
        let path = self.path(folder);
        let find = || {
            let mut file = File::open(&path)?;
            loop {
                let header = Header::read(&mut file)?;
                if header.last >= from {
                    return header.envelope(&mut file);
                }
                file.seek_relative(header.bytes.into())?;
            }
        };
        let mut run: Vec<Commit> =
            block::decode(&find().map_err(unreadable(&path))?).map_err(Error::within(&path))?;
        run.retain(|commit| commit.last() >= from);
        run.first()
            .filter(|commit| commit.first <= from)
            .ok_or(Error::missing(from))
            .map_err(Error::within(&path))?;
        Ok(run)
    }

    /// Tests every checksum, without decoding.
    pub fn scrub(self, folder: &Path) -> Result<(), Error> {
        let path = self.path(folder);
        let mut file = File::open(&path).map_err(Error::io(&path))?;
        loop {
            let header = Header::read(&mut file).map_err(unreadable(&path))?;
            envelope::open(&header.envelope(&mut file).map_err(unreadable(&path))?)
                .map_err(Error::within(&path))?;
            if header.last == self.last {
                return Ok(());
            }
        }
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::Damaged(format!("{} is cut short", path.display())),
        _ => Error::io(path)(error),
    }
}
