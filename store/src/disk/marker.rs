//! The head marker: the last event written, kept outside sled so that a shortened log is noticed.
//! Every release reads it first, so it also says which of them can read the log.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tidemark_events::Seq;

use super::folder::replace_file;
use crate::Error;
use crate::format::envelope::{self, Format};
use crate::format::release::Release;

const NAME: &str = "head";

pub(super) struct Marker {
    file: File,
    path: PathBuf,
}

pub(super) struct Marked {
    pub head: Seq,
    /// `None` in format 1.
    oldest_reader: Option<Release>,
}

impl Marker {
    pub fn create(folder: &Path) -> Result<(), Error> {
        replace_file(&folder.join(NAME), &contents(0))
    }

    pub fn read(folder: &Path) -> Result<Marked, Error> {
        let path = folder.join(NAME);
        match std::fs::read(&path) {
            Ok(bytes) => parse(&bytes).map_err(Error::within(&path)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::Damaged(format!("{} is missing", path.display())))
            }
            Err(error) => Err(Error::io(&path)(error)),
        }
    }

    /// Shuts earlier releases out before anything is written that they could not read. This one
    /// rename is the whole upgrade, so a kill or a full disk leaves a log of either format.
    pub fn open_for_writing(folder: &Path) -> Result<Self, Error> {
        let (marked, path) = (Self::read(folder)?, folder.join(NAME));
        if marked.oldest_reader != Some(Release::OLDEST_READER) {
            replace_file(&path, &contents(marked.head))?;
        }
        let file = File::options()
            .write(true)
            .open(&path)
            .map_err(Error::io(&path))?;
        Ok(Self { file, path })
    }

    /// In place and within one sector, so it needs no free space and cannot be torn. It is moved
    /// only after the events are durable, so a power loss may leave it behind but never ahead.
    pub fn advance(&self, head: Seq) -> Result<(), Error> {
        self.file
            .write_all_at(&contents(head), 0)
            .map_err(Error::io(&self.path))
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(Error::io(&self.path))
    }
}

fn contents(head: Seq) -> Vec<u8> {
    envelope::wrap(&[&head.to_be_bytes()[..], &Release::OLDEST_READER.0].concat())
}

fn parse(bytes: &[u8]) -> Result<Marked, Error> {
    let cut_short = || Error::Damaged("a record is cut short".into());
    let (format, payload) = envelope::open(bytes)?;
    let (head, rest) = payload.split_first_chunk().ok_or_else(cut_short)?;
    let mut marked = Marked {
        head: Seq::from_be_bytes(*head),
        oldest_reader: None,
    };
    if format == Format::Two {
        let oldest_reader = Release(*rest.first_chunk().ok_or_else(cut_short)?);
        oldest_reader.check()?;
        marked.oldest_reader = Some(oldest_reader);
    }
    Ok(marked)
}
