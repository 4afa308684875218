use super::folder::{SCRATCH_PREFIX, names_in};
use crate::format::envelope;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use tidemark_events::{Commit, Event, Minute, Time};

use super::*;
use crate::{backup, commits};

/// Six commits a day, of two events each.
fn commit(index: u64) -> Commit {
    let events = vec![
        Event::InventoryRead {
            minute: Minute(index as i64),
        },
        Event::SeedLost,
    ];
    Commit {
        first: index * 2 + 1,
        at: Time(index as i64 * 3600),
        project: None,
        group: None,
        events,
    }
}

fn write(folder: &Path, indexes: std::ops::Range<u64>) -> DiskStore {
    let store = DiskStore::open(folder, Durability::Synced).unwrap();
    for index in indexes {
        assert_eq!(
            store
                .write(&Batch::of_one(crate::Epoch::default(), commit(index)))
                .unwrap(),
            Appended::Durable
        );
    }
    store
}

fn stored(folder: &Path) -> Result<Vec<Commit>, Error> {
    commits(&*DiskStore::open_for_reading(folder)?, 1).collect()
}

fn first(count: u64) -> Vec<Commit> {
    (0..count).map(commit).collect()
}

#[test]
fn finished_stretches_are_sealed_and_reads_span_them() {
    let folder = tempfile::tempdir().unwrap();
    let store = write(folder.path(), 0..15);
    assert_eq!(
        commits(&*store.log(), 12)
            .map(Result::unwrap)
            .collect::<Vec<_>>(),
        first(15)[5..]
    );
    drop(store);
    let mut names = names_in(&folder.path().join(LOG)).unwrap();
    names.sort();
    assert_eq!(
        names,
        [
            "000000000001-000000000012.archive",
            "000000000013-000000000024.archive",
            "head",
            "live-000000000025"
        ]
    );
    assert_eq!(stored(folder.path()).unwrap(), first(15));
}

#[test]
fn a_sigkill_at_each_step_of_sealing_loses_nothing() {
    if let (Ok(folder), Ok(step)) = (std::env::var("SEAL_IN"), std::env::var("KILL_AT_STEP")) {
        let mut steps = 0..;
        let kill = || {
            _ = Command::new("sh")
                .args(["-c", "kill -KILL $PPID; sleep 5"])
                .status()
        };
        let store = write(Path::new(&folder), 0..6);
        return store
            .writer()
            .seal(|| _ = (steps.next() == step.parse().ok()).then(kill))
            .unwrap();
    }
    for step in 0..4 {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .arg("a_sigkill_at_each_step")
            .env("SEAL_IN", folder.path())
            .env("KILL_AT_STEP", step.to_string());
        assert_eq!(
            child
                .stdout(std::process::Stdio::null())
                .status()
                .unwrap()
                .signal(),
            Some(9)
        );
        // What a kill inside the writing of the archive leaves behind.
        std::fs::write(
            folder.path().join(LOG).join(format!("{SCRATCH_PREFIX}cut")),
            "half",
        )
        .unwrap();
        assert_eq!(stored(folder.path()).unwrap(), first(6), "step {step}");
        drop(write(folder.path(), 6..8));
        assert_eq!(stored(folder.path()).unwrap(), first(8), "step {step}");
        assert_eq!(
            names_in(&folder.path().join(LOG)).unwrap().len(),
            3,
            "step {step}"
        );
    }
}

#[test]
fn a_missing_part_is_damage() {
    for name in [
        "head",
        "000000000001-000000000012.archive",
        "000000000013-000000000024.archive",
        "live-000000000025",
    ] {
        let folder = tempfile::tempdir().unwrap();
        drop(write(folder.path(), 0..15));
        std::fs::rename(
            folder.path().join(LOG).join(name),
            folder.path().join("gone"),
        )
        .unwrap();
        assert!(
            matches!(
                DiskStore::open(folder.path(), Durability::Synced),
                Err(Error::Damaged(_))
            ),
            "{name}"
        );
    }
}

#[test]
fn a_newer_releases_log_is_called_that_and_left_unchanged() {
    let later_format = envelope::wrap_as(3, b"anything");
    let later_release = envelope::wrap(&[0, 0, 0, 0, 0, 0, 0, 6, 9, 1, 0]);
    for (head, words) in [
        (later_format, "format 3"),
        (later_release, "needs 9.1.0 or later"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        drop(write(folder.path(), 0..3));
        let paths = ["head", "live-000000000001/db"].map(|name| folder.path().join(LOG).join(name));
        std::fs::write(&paths[0], head).unwrap();
        let contents = || paths.each_ref().map(|path| std::fs::read(path).unwrap());
        let before = contents();

        let refusal = DiskStore::open(folder.path(), Durability::Synced)
            .err()
            .unwrap()
            .to_string();

        assert!(
            refusal.contains("newer release") && refusal.contains(words),
            "{refusal}"
        );
        assert_eq!(contents(), before);
    }
}

fn folder_of_format_1() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/format-1/data");
    folder::copy_tree(&fixture, folder.path()).unwrap();
    folder
}

fn format_of_the_marker(folder: &Path) -> u8 {
    std::fs::read(folder.join(LOG).join("head")).unwrap()[0]
}

#[test]
fn opening_a_log_of_format_1_does_not_upgrade_it() {
    let folder = folder_of_format_1();
    drop(DiskStore::open(folder.path(), Durability::Synced).unwrap());
    assert_eq!(format_of_the_marker(folder.path()), 1);
}

#[test]
fn an_upgrade_that_ends_at_any_point_loses_nothing_and_is_finished_by_the_next_write() {
    let before_the_rename =
        |log: &Path| std::fs::write(log.join(format!("{SCRATCH_PREFIX}cut")), [2]).unwrap();
    let after_the_rename = |log: &Path| drop(Marker::open_for_writing(log).unwrap());
    for stop in [before_the_rename, after_the_rename] {
        let folder = folder_of_format_1();
        let mut expected = stored(folder.path()).unwrap();
        stop(&folder.path().join(LOG));
        assert_eq!(stored(folder.path()).unwrap(), expected);

        // The first goes into the old database, and the second seals that.
        for days in [0, 1] {
            let last = expected.last().unwrap();
            let next = Commit {
                first: last.next(),
                at: Time(last.at.0 + days * 86_400),
                ..commit(0)
            };
            let store = DiskStore::open(folder.path(), Durability::Synced).unwrap();
            store
                .write(&Batch::of_one(crate::Epoch::default(), next.clone()))
                .unwrap();
            drop(store);
            expected.push(next);
            assert_eq!(stored(folder.path()).unwrap(), expected);
        }
        assert_eq!(format_of_the_marker(folder.path()), 2);
    }
}

#[test]
fn a_backup_is_restored_whole_or_not_at_all() {
    let [source, target] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let mut bytes = Vec::new();
    assert_eq!(
        backup::export(&*write(source.path(), 0..5).log(), &mut bytes).unwrap(),
        10
    );
    for index in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[index] ^= 0x10;
        for damaged in [&flipped[..], &bytes[..index]] {
            assert!(
                matches!(
                    backup::restore(damaged, target.path()),
                    Err(Error::BadBackup(_))
                ),
                "byte {index}"
            );
            assert!(!DiskStore::exists(target.path()));
        }
    }
    backup::restore(&*bytes, target.path()).unwrap();
    assert_eq!(stored(target.path()).unwrap(), first(5));
    assert!(matches!(
        backup::restore(&*bytes, target.path()),
        Err(Error::Occupied(_))
    ));
}
