//! What each implementation of `Store` must do. The tests that need PostgreSQL are ignored unless asked
//! for, and make a database each on the server that `TEST_POSTGRES_URL` names.

#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::executor::block_on;
use tempfile::TempDir;
use tidemark_events::{Commit, Event, Seq, Time};
use tidemark_store::{
    Appended, Batch, Database, DiskStore, Durability, Epoch, Error, Log, MemoryStore,
    PostgresStore, SharedStore, Store, WriterThread, backup, commits, format,
};

const LONG: Duration = Duration::from_secs(600);

struct Postgres {
    url: String,
    folders: [TempDir; 2],
}

impl Postgres {
    fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL is not set");
        let name = format!(
            "store_{}_{}",
            std::process::id(),
            MADE.fetch_add(1, Ordering::Relaxed)
        );
        execute(
            &format!("{server}/postgres"),
            &format!("CREATE DATABASE {name}"),
        );
        Self {
            url: format!("{server}/{name}"),
            folders: [(); 2].map(|()| TempDir::new().unwrap()),
        }
    }

    fn database(&self) -> Database {
        Database::from_url(&self.url).unwrap()
    }

    fn open(&self, host: usize) -> Result<PostgresStore, Error> {
        PostgresStore::open(&self.database(), self.folders[host].path(), LONG)
    }

    /// With the events 1 to 4.
    fn filled() -> Self {
        let postgres = Self::new();
        let store = postgres.open(0).unwrap();
        append(&store, Epoch::default(), 0);
        append(&store, Epoch::default(), 2);
        postgres
    }
}

fn execute(url: &str, statements: &str) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(async {
        let (client, driver) = tokio_postgres::connect(url, tokio_postgres::NoTls)
            .await
            .unwrap();
        tokio::spawn(driver);
        client.batch_execute(statements).await.unwrap();
    });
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

fn all(log: &dyn Log) -> Result<Vec<Commit>, Error> {
    commits(log, 1).collect()
}

fn a_batch_is_read_back_once_however_often_it_is_appended(store: &dyn Store) {
    for expected_head in [0, 0, 2] {
        assert_eq!(
            append(store, Epoch::default(), expected_head),
            Appended::Durable
        );
    }
    assert_eq!(all(&*store.log()).unwrap(), [1, 2, 3, 4].map(commit));
    assert_eq!(block_on(store.read(4)).unwrap(), [commit(4)]);
}

fn another_head_or_epoch_is_fenced_and_writes_nothing(store: &dyn Store) {
    append(store, Epoch::default(), 0);
    assert_eq!(append(store, Epoch::default(), 1), Appended::Fenced);
    assert_eq!(append(store, Epoch::default(), 3), Appended::Fenced);
    assert_eq!(append(store, Epoch(1), 2), Appended::Fenced);
    assert_eq!(store.log().head(), 2);
}

fn cursors_are_kept_until_their_readers_are_gone(store: &dyn Store) {
    block_on(store.keep_cursor("kept".into(), 4)).unwrap();
    block_on(store.keep_cursor("kept".into(), 5)).unwrap();
    block_on(store.keep_cursor("gone".into(), 6)).unwrap();
    block_on(store.retain_cursors(vec!["kept".into()])).unwrap();
    let cursors = ["kept", "gone"].map(|name| block_on(store.cursor(name.into())).unwrap());
    assert_eq!(cursors, [Some(5), None]);
}

const SUITE: [fn(&dyn Store); 3] = [
    a_batch_is_read_back_once_however_often_it_is_appended,
    another_head_or_epoch_is_fenced_and_writes_nothing,
    cursors_are_kept_until_their_readers_are_gone,
];

fn one_leads_at_a_time_and_fences_the_one_before(one: &dyn SharedStore, other: &dyn SharedStore) {
    let first = block_on(one.claim("one".into(), LONG)).unwrap().unwrap();
    assert_eq!(block_on(other.claim("other".into(), LONG)).unwrap(), None);
    assert_eq!(append(one, first, 0), Appended::Durable);
    assert_eq!(
        block_on(other.look()).unwrap().leader.as_deref(),
        Some("one")
    );
    assert_eq!(all(&*other.log()).unwrap().len(), 2);

    assert!(block_on(one.renew(first, Duration::ZERO)).unwrap());
    assert_eq!(block_on(other.look()).unwrap().leader, None);
    let second = block_on(other.claim("other".into(), LONG))
        .unwrap()
        .unwrap();
    assert!(second > first && !block_on(one.renew(first, LONG)).unwrap());
    assert_eq!(append(one, first, 2), Appended::Fenced);
    assert_eq!(append(other, second, 2), Appended::Durable);
}

#[test]
fn memory_passes_the_suite() {
    SUITE.iter().for_each(|test| test(&MemoryStore::default()));
    let store = MemoryStore::default();
    one_leads_at_a_time_and_fences_the_one_before(&store, &store.clone());
}

#[test]
fn sled_passes_the_suite_on_its_callers_thread_and_on_its_own() {
    for test in SUITE {
        let folders = [(); 2].map(|()| TempDir::new().unwrap());
        let disk =
            |index: usize| DiskStore::open(folders[index].path(), Durability::Synced).unwrap();
        test(&disk(0));
        test(&WriterThread::start(disk(1)).unwrap());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_passes_the_suite() {
    for test in SUITE {
        let postgres = Postgres::new();
        test(&postgres.open(0).unwrap());
    }
    let postgres = Postgres::new();
    one_leads_at_a_time_and_fences_the_one_before(
        &postgres.open(0).unwrap(),
        &postgres.open(1).unwrap(),
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_reports_a_row_that_is_changed_or_gone() {
    for damage in [
        "UPDATE tidemark.commits SET envelope = set_byte(envelope, 7, 255) WHERE last = 2",
        "DELETE FROM tidemark.commits WHERE last = 1",
        "DELETE FROM tidemark.commits WHERE last = 3",
        "DELETE FROM tidemark.commits WHERE last = 4",
        "DELETE FROM tidemark.log",
    ] {
        let postgres = Postgres::filled();
        execute(&postgres.url, damage);
        let scrubbed = postgres.open(1).and_then(|store| store.scrub());
        let read = postgres.open(1).and_then(|store| all(&store));
        assert!(
            matches!(
                (&scrubbed, &read),
                (Err(Error::Damaged(_)), Err(Error::Damaged(_)))
            ),
            "{damage}: {scrubbed:?} {read:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_that_lost_commits_is_refused_by_a_daemon_that_saw_them_even_when_it_has_grown_again() {
    let postgres = Postgres::filled();
    execute(
        &postgres.url,
        "DELETE FROM tidemark.commits WHERE last > 2; UPDATE tidemark.log SET head = 2",
    );
    assert!(matches!(
        postgres.open(0),
        Err(Error::LostCommits { seen: 4, .. })
    ));

    let later = [3, 4, 5].map(|first| Commit {
        at: Time(120),
        ..commit(first)
    });
    let batch = Batch {
        epoch: Epoch::default(),
        expected_head: 2,
        commits: later.into(),
    };
    assert_eq!(
        block_on(postgres.open(1).unwrap().append(batch.into())).unwrap(),
        Appended::Durable
    );
    assert!(matches!(
        postgres.open(0),
        Err(Error::LostCommits { seen: 4, .. })
    ));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_of_a_newer_release_is_called_that_also_by_a_daemon_that_runs() {
    for upgrade in ["version = 2", "oldest_reader = '\\x630000'"] {
        let postgres = Postgres::filled();
        let running = postgres.open(1).unwrap();
        execute(&postgres.url, &format!("UPDATE tidemark.log SET {upgrade}"));
        assert!(matches!(block_on(running.look()), Err(Error::Newer(_))));
        assert!(matches!(postgres.open(0), Err(Error::Newer(_))));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_the_snapshots_of_two_releases_side_by_side_for_a_while() {
    let postgres = Postgres::filled();
    let store = postgres.open(0).unwrap();
    let [old, new] = ["old", "new"].map(|it| format::encode_cache(&it).unwrap());
    store.keep_snapshot("old", 2, Time(60), &old).unwrap();
    store.keep_snapshot("new", 2, Time(120), &new).unwrap();
    store
        .keep_snapshot("new", 3, Time(180), b"damaged")
        .unwrap();
    assert_eq!(store.snapshot("old", Time(600)), Some(old));
    assert_eq!(store.snapshot("new", Time(600)), Some(new.clone()));
    assert_eq!(store.snapshot("new", Time(100)), None);
    store
        .keep_snapshot("new", 4, Time(3 * 86_400), &new)
        .unwrap();
    assert_eq!(store.snapshot("old", Time(600)), None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_takes_a_whole_backup_or_nothing_and_only_when_empty() {
    let (source, mut bytes) = (MemoryStore::default(), Vec::new());
    append(&source, Epoch::default(), 0);
    backup::export(&source, &mut bytes).unwrap();
    let postgres = Postgres::new();
    let restore = |bytes: &[u8]| {
        PostgresStore::restore(&postgres.database(), postgres.folders[0].path(), bytes)
    };

    assert!(matches!(
        restore(&bytes[..bytes.len() - 1]),
        Err(Error::BadBackup(_))
    ));
    assert_eq!(restore(&bytes).unwrap(), 2);
    assert!(matches!(restore(&bytes), Err(Error::DatabaseOccupied)));
    assert_eq!(all(&postgres.open(1).unwrap()).unwrap(), [1, 2].map(commit));
}
