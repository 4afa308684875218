//! A whole log as one stream: a signature, its blocks, and an empty block that proves it complete.

use crate::disk::folder::{Lock, sync};
use crate::disk::{LOG, SideFiles};
use crate::format::block::{self, Header};
use crate::postgres::Witness;
use crate::{Batch, DiskStore, Durability, Epoch, Error, Log, Store, commits, format};
use std::io::{self, Read, Write};
use std::path::Path;

use tidemark_events::{Commit, Seq};

const SIGNATURE: &[u8; 16] = b"tidemark backup\n";
const COMMITS_PER_BLOCK: usize = 1024;

/// Returns the last event written.
pub fn export(log: &dyn Log, mut to: impl Write) -> Result<Seq, Error> {
    let failed = Error::io(Path::new("the backup"));
    to.write_all(SIGNATURE).map_err(&failed)?;
    let (mut all, mut last) = (commits(log, 1).fuse(), 0);
    loop {
        let run = all
            .by_ref()
            .take(COMMITS_PER_BLOCK)
            .collect::<Result<Vec<_>, _>>()?;
        last = run.last().map_or(last, Commit::last);
        let envelopes = run
            .iter()
            .map(format::encode_commit)
            .collect::<Result<Vec<_>, _>>()?;
        to.write_all(&block::encode(last, envelopes.iter().map(Vec::as_slice))?)
            .map_err(&failed)?;
        if run.is_empty() {
            return to.flush().map(|()| last).map_err(failed);
        }
    }
}

/// Fills a data folder that has no log. The log appears whole or not at all.
pub fn restore(from: impl Read, folder: &Path) -> Result<Seq, Error> {
    let _lock = Lock::exclusive(folder)?;
    if DiskStore::exists(folder) {
        return Err(Error::Occupied(folder.to_owned()));
    }
    let scratch = tempfile::tempdir_in(folder).map_err(Error::io(folder))?;
    let store = DiskStore::open(scratch.path(), Durability::Unsynced)?;
    let head = read(from, |commits| {
        // One at a time, so that each stretch gets its own archive.
        for commit in commits {
            store.write(&Batch::of_one(Epoch::default(), commit))?;
        }
        Ok(())
    })?;
    store.flush()?;
    drop(store);
    Witness::remove(folder)?;
    SideFiles::of(folder).clear()?;
    std::fs::rename(scratch.path().join(LOG), folder.join(LOG))
        .and_then(|()| sync(folder))
        .map_err(Error::io(folder))?;
    Ok(head)
}

/// Hands each run of commits to `take`, and returns the last event.
pub(crate) fn read(
    from: impl Read,
    take: impl FnMut(Vec<Commit>) -> Result<(), Error>,
) -> Result<Seq, Error> {
    read_blocks(from, take).map_err(|error| match error {
        Error::Damaged(why) => Error::BadBackup(why),
        other => other,
    })
}

fn read_blocks(
    mut from: impl Read,
    mut take: impl FnMut(Vec<Commit>) -> Result<(), Error>,
) -> Result<Seq, Error> {
    let unreadable =
        |error: io::Error| Error::Damaged(format!("it is cut short or unreadable ({error})"));
    let mut signature = [0; SIGNATURE.len()];
    if from.read_exact(&mut signature).is_err() || signature != *SIGNATURE {
        return Err(Error::Damaged(
            "it was not written by `tidemark log export`".into(),
        ));
    }
    let mut head = 0;
    loop {
        let header = Header::read(&mut from).map_err(unreadable)?;
        let run: Vec<Commit> = block::decode(&header.envelope(&mut from).map_err(unreadable)?)?;
        for commit in &run {
            if commit.first != head + 1 {
                return Err(Error::missing(head + 1));
            }
            head = commit.last();
        }
        if head != header.last {
            return Err(Error::missing(head + 1));
        }
        if run.is_empty() {
            return Ok(head);
        }
        take(run)?;
    }
}
