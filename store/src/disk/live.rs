//! The sled database that makes commits durable until they are sealed. Each stretch gets a new one,
//! since sled's files never shrink.

use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
use std::panic;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tidemark_events::{Commit, Seq};

use super::folder::{copy_tree, names_in, sync};
use crate::tail::Tail;
use crate::{Error, format};

const CACHE_BYTES: u64 = 1 << 20;
pub(super) const PREFIX: &str = "live-";

pub(super) struct Live {
    db: sled::Db,
    path: PathBuf,
}

impl Live {
    pub fn path(folder: &Path, first: Seq) -> PathBuf {
        folder.join(format!("{PREFIX}{first:012}"))
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let opened = sled::Config::new()
            .path(path)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None)
            .open();
        Ok(Self {
            db: opened.map_err(failed(path))?,
            path: path.to_owned(),
        })
    }

    /// Opening sled repairs it by cutting it short, so a copy is opened and the original stays as
    /// it is.
    pub fn load(path: &Path, first: Seq) -> Result<Tail, Error> {
        let copy = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        copy_tree(path, copy.path())?;
        let loaded = without_panic(|| Self::open(copy.path())?.commits_from(first));
        loaded
            .unwrap_or_else(|| Err(Error::Damaged("the database cannot be opened".into())))
            .map_err(Error::within(path))
    }

    /// Walking by key keeps to the cache's size, which an iterator does not.
    fn commits_from(&self, mut next: Seq) -> Result<Tail, Error> {
        let mut tail = Tail::default();
        while let Some(envelope) = self
            .db
            .get(next.to_be_bytes())
            .map_err(failed(&self.path))?
        {
            let commit: Commit = format::decode_commit(&envelope)?;
            if commit.first != next || commit.events.is_empty() {
                return Err(Error::missing(next));
            }
            next = commit.next();
            tail.push(&commit, envelope.to_vec());
        }
        match self
            .db
            .get_gt(next.to_be_bytes())
            .map_err(failed(&self.path))?
        {
            Some(_) => Err(Error::missing(next)),
            None => Ok(tail),
        }
    }

    pub fn insert(&self, first: Seq, envelope: &[u8]) -> Result<(), Error> {
        self.db
            .insert(first.to_be_bytes(), envelope)
            .map(drop)
            .map_err(failed(&self.path))
    }

    /// sled's own flush does not survive a power loss, and leaves out the large pages in `blobs`.
    pub fn sync(&self) -> Result<(), Error> {
        self.db.flush().map_err(failed(&self.path))?;
        let blobs = self.path.join("blobs");
        let large: Vec<PathBuf> = names_in(&blobs)?
            .iter()
            .map(|name| blobs.join(name))
            .collect();
        let folder = (!large.is_empty()).then_some(blobs);
        for path in large
            .into_iter()
            .chain(folder)
            .chain([self.path.join("db")])
        {
            // sled may remove a blob that it has replaced.
            sync(&path)
                .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
                .map_err(Error::io(&path))?;
        }
        Ok(())
    }
}

fn failed(path: &Path) -> impl Fn(sled::Error) -> Error {
    move |error| match error {
        sled::Error::Io(cause)
            if !matches!(cause.kind(), UnexpectedEof | InvalidData | InvalidInput) =>
        {
            Error::io(path)(cause)
        }
        _ => Error::Damaged("the database cannot be read".into()),
    }
}

/// sled panics on many kinds of damage.
fn without_panic<T>(work: impl FnOnce() -> T + panic::UnwindSafe) -> Option<T> {
    static HOOK: Mutex<()> = Mutex::new(());
    let _only = HOOK.lock().unwrap_or_else(PoisonError::into_inner);
    let usual = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(work);
    panic::set_hook(usual);
    outcome.ok()
}
