//! The data folder's lock (one writer, or any number of readers), and durable writes in it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::Error;

pub(crate) const SCRATCH_PREFIX: &str = ".tmp";

/// Held for as long as the folder is in use. The system releases it when a process dies.
pub(crate) struct Lock {
    folder: File,
}

/// Closing is not enough while a child process that is just starting shares the handle.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.folder.unlock();
    }
}

impl Lock {
    /// Creates the folder, and waits for readers, who only stay while they take a copy.
    pub fn exclusive(folder: &Path) -> Result<Self, Error> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(Error::io(folder))?;
        let lock = Self::shared(folder)?;
        for _ in 0..200 {
            match lock.folder.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(std::time::Duration::from_millis(25))
                }
                Err(TryLockError::Error(cause)) => return Err(Error::io(folder)(cause)),
            }
        }
        Err(Error::InUse(folder.to_owned()))
    }

    pub fn shared(folder: &Path) -> Result<Self, Error> {
        let file = File::open(folder).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::NoLog(folder.to_owned()),
            _ => Error::io(folder)(cause),
        })?;
        match file.try_lock_shared() {
            Ok(()) => Ok(Self { folder: file }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(folder.to_owned())),
            Err(TryLockError::Error(cause)) => Err(Error::io(folder)(cause)),
        }
    }
}

/// A folder that does not exist has none.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let names = |entries: std::fs::ReadDir| {
        entries
            .map(|it| Ok(it?.file_name().to_string_lossy().into()))
            .collect()
    };
    match std::fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.and_then(names).map_err(Error::io(folder)),
    }
}

pub(crate) fn copy_tree(from: &Path, to: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(to).map_err(Error::io(to))?;
    for name in names_in(from)? {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() {
            copy_tree(&from, &to)?;
        } else {
            let mut original = File::open(&from).map_err(Error::io(&from))?;
            File::create(&to)
                .and_then(|mut copy| io::copy(&mut original, &mut copy))
                .map_err(Error::io(&to))?;
        }
    }
    Ok(())
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_data()
}

/// After a crash the file is the old one or the new one, whole.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let mut scratch = tempfile::Builder::new()
            .prefix(SCRATCH_PREFIX)
            .tempfile_in(&folder)?;
        scratch.write_all(bytes)?;
        scratch.as_file().sync_data()?;
        scratch.persist(path)?;
        sync(&folder)
    };
    write().map_err(Error::io(path))
}
