//! What each implementation of `Store` must do.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use futures::executor::block_on;
use tidemark_events::{Commit, Event, Seq, Time};
use tidemark_store::{
    Appended, Batch, DiskStore, Durability, Epoch, MemoryStore, Store, WriterThread, commits,
};

fn with_each_store(test: impl Fn(&dyn Store)) {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let disk = |index: usize| DiskStore::open(folders[index].path(), Durability::Synced).unwrap();
    test(&MemoryStore::default());
    test(&disk(0));
    test(&WriterThread::start(disk(1)).unwrap());
}

fn commit(first: Seq) -> Commit {
    Commit {
        first,
        at: Time(60),
        project: None,
        group: None,
        events: vec![Event::SeedLost],
    }
}

/// Appends two commits.
fn append(store: &dyn Store, epoch: Epoch, expected_head: Seq) -> Appended {
    let commits = vec![commit(expected_head + 1), commit(expected_head + 2)];
    block_on(store.append(Arc::new(Batch {
        epoch,
        expected_head,
        commits,
    })))
    .unwrap()
}

#[test]
fn a_batch_is_read_back_once_however_often_it_is_appended() {
    with_each_store(|store| {
        for expected_head in [0, 0, 2] {
            assert_eq!(
                append(store, store.epoch(), expected_head),
                Appended::Durable
            );
        }
        let stored: Vec<Commit> = commits(&*store.log(), 1).map(Result::unwrap).collect();
        assert_eq!(stored, [1, 2, 3, 4].map(commit));
    });
}

#[test]
fn another_head_or_epoch_is_fenced_and_writes_nothing() {
    with_each_store(|store| {
        append(store, store.epoch(), 0);
        assert_eq!(append(store, store.epoch(), 1), Appended::Fenced);
        assert_eq!(append(store, store.epoch(), 3), Appended::Fenced);
        assert_eq!(
            append(store, Epoch(store.epoch().0 + 1), 2),
            Appended::Fenced
        );
        assert_eq!(store.log().head(), 2);
    });
}

#[test]
fn cursors_are_kept_until_their_readers_are_gone() {
    with_each_store(|store| {
        block_on(store.keep_cursor("kept".into(), 5)).unwrap();
        block_on(store.keep_cursor("gone".into(), 6)).unwrap();
        block_on(store.retain_cursors(vec!["kept".into()])).unwrap();
        let cursors = ["kept", "gone"].map(|name| block_on(store.cursor(name.into())).unwrap());
        assert_eq!(cursors, [Some(5), None]);
    });
}
