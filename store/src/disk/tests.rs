use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use tidemark_events::{Event, Minute, Time};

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
        at: Time(index as i64 * 4 * 3600),
        project: None,
        group: None,
        events,
    }
}

fn write(folder: &Path, indexes: std::ops::Range<u64>) -> DiskStore {
    let mut store = DiskStore::open(folder, Durability::Synced).unwrap();
    indexes.for_each(|index| store.append(&commit(index)).unwrap());
    store
}

fn stored(folder: &Path) -> Result<Vec<Commit>, Error> {
    commits(&*DiskStore::open_for_reading(folder)?, 1).collect()
}

fn first(count: u64) -> Vec<Commit> {
    (0..count).map(commit).collect()
}

#[test]
fn finished_days_are_sealed_and_reads_span_them() {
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
        let mut store = write(Path::new(&folder), 0..6);
        return store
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
fn a_newer_format_is_refused_and_left_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    drop(write(folder.path(), 0..3));
    let [marker, db] =
        ["head", "live-000000000001/db"].map(|name| folder.path().join(LOG).join(name));
    std::fs::write(&marker, codec::wrap(2, b"anything")).unwrap();
    let before = [&marker, &db].map(|path| std::fs::read(path).unwrap());
    assert!(matches!(
        DiskStore::open(folder.path(), Durability::Synced),
        Err(Error::NewerFormat(2))
    ));
    assert_eq!(
        [&marker, &db].map(|path| std::fs::read(path).unwrap()),
        before
    );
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
