//! The head marker: the last event written, kept outside sled so that a shortened log is noticed.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tidemark_events::Seq;

use crate::folder::replace_file;
use crate::{Error, codec};

const NAME: &str = "head";

pub(super) struct Marker {
    file: File,
    path: PathBuf,
}

impl Marker {
    pub fn create(folder: &Path) -> Result<(), Error> {
        replace_file(&folder.join(NAME), &contents(0)?)
    }

    pub fn read(folder: &Path) -> Result<Seq, Error> {
        let path = folder.join(NAME);
        match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::Damaged(format!("{} is missing", path.display())))
            }
            read => codec::decode(&read.map_err(Error::io(&path))?)
                .map(Seq::from_be_bytes)
                .map_err(Error::within(&path)),
        }
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(NAME);
        Ok(Self {
            file: File::options()
                .write(true)
                .open(&path)
                .map_err(Error::io(&path))?,
            path,
        })
    }

    /// In place and within one sector, so it needs no free space and cannot be torn. It is moved only
    /// after the events are durable, so a power loss may leave it behind but never ahead.
    pub fn advance(&self, head: Seq) -> Result<(), Error> {
        self.file
            .write_all_at(&contents(head)?, 0)
            .map_err(Error::io(&self.path))
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(Error::io(&self.path))
    }
}

fn contents(head: Seq) -> Result<Vec<u8>, Error> {
    codec::encode(&head.to_be_bytes())
}
