//! Who has the data folder: one writer, or any number of readers.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::Error;

/// Held for as long as the folder is in use. The system releases it when a process dies.
pub(crate) struct Lock {
    _folder: File,
}

impl Lock {
    /// Creates the folder, and waits for readers, who only stay while they take a copy.
    pub fn exclusive(folder: &Path) -> Result<Self, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(Error::io(folder))?;
        let Self { _folder: file } = Self::shared(folder)?;
        for _ in 0..200 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _folder: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(std::time::Duration::from_millis(25)),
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
            Ok(()) => Ok(Self { _folder: file }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(folder.to_owned())),
            Err(TryLockError::Error(cause)) => Err(Error::io(folder)(cause)),
        }
    }
}

pub(crate) fn copy_tree(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        } else {
            std::fs::write(to.join(entry.file_name()), std::fs::read(entry.path())?)?;
        }
    }
    Ok(())
}
