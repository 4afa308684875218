//! What a data folder keeps beside the log: snapshots, and each webhook's cursor.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use tidemark_events::{Seq, Time};

use super::folder::{names_in, replace_file};
use crate::{Error, format};

pub(crate) struct SideFiles {
    snapshots: PathBuf,
    cursors: PathBuf,
}

impl SideFiles {
    pub fn of(folder: &Path) -> Self {
        Self {
            snapshots: folder.join("snapshots"),
            cursors: folder.join("webhooks"),
        }
    }

    pub fn clear(&self) -> Result<(), Error> {
        remove_all_but(&self.snapshots, |_| false)?;
        remove_all_but(&self.cursors, |_| false)
    }

    pub fn snapshot(&self, edition: &str, head: Seq, until: Time) -> Option<Vec<u8>> {
        let place = |name: &str| {
            let (seq, at) = name
                .strip_prefix(edition)?
                .strip_prefix('_')?
                .split_once('_')?;
            Some((seq.parse::<Seq>().ok()?, Time(at.parse().ok()?)))
                .filter(|(seq, at)| *seq <= head && *at <= until)
        };
        let names = names_in(&self.snapshots).ok()?;
        let mut usable: Vec<_> = names
            .iter()
            .filter_map(|name| Some((place(name)?, name)))
            .collect();
        usable.sort();
        let mut contents = usable
            .iter()
            .rev()
            .filter_map(|(_, name)| std::fs::read(self.snapshots.join(name)).ok());
        contents.find(|envelope| format::envelope::open(envelope).is_ok())
    }

    pub fn keep_snapshot(
        &self,
        edition: &str,
        seq: Seq,
        at: Time,
        envelope: &[u8],
    ) -> Result<(), Error> {
        remove_all_but(&self.snapshots, |name| {
            name.starts_with(&format!("{edition}_"))
        })?;
        replace_file(
            &self.snapshots.join(format!("{edition}_{seq:012}_{}", at.0)),
            envelope,
        )
    }

    pub fn cursor(&self, name: &str) -> Result<Option<Seq>, Error> {
        let path = self.cursors.join(name);
        match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => format::decode_cursor(&read.map_err(Error::io(&path))?)
                .map(Some)
                .map_err(Error::within(&path)),
        }
    }

    pub fn keep_cursor(&self, name: &str, seq: Seq) -> Result<(), Error> {
        replace_file(&self.cursors.join(name), &format::encode_cursor(seq)?)
    }

    pub fn retain_cursors(&self, names: &[String]) -> Result<(), Error> {
        remove_all_but(&self.cursors, |name| names.iter().any(|kept| kept == name))
    }
}

fn remove_all_but(folder: &Path, is_kept: impl Fn(&str) -> bool) -> Result<(), Error> {
    let mut unwanted = names_in(folder)?.into_iter().filter(|name| !is_kept(name));
    unwanted
        .try_for_each(|name| std::fs::remove_file(folder.join(name)))
        .map_err(Error::io(folder))
}
