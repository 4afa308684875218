//! The data folder under damage, a full disk and old age.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use chrono::TimeDelta;
use serde_json::json;
use tidemark_actors::Plan;
use tidemark_query::replay;
use tidemark_sim::cloud::{Cloud, Scenario};
use tidemark_sim::rehearsal::{Rehearsal, Wire};
use tidemark_store::{DiskStore, Durability};

use crate::stage::{Process, Stage, files, wait_for};

/// Writes 50 minutes around midnight, with a restart and a change of settings, in today's format.
fn write_history(folder: &Path) {
    let keys = |min| json!({ "mode": "live", "load_balancer": "web-lb", "min": min, "template": { "image": "debian-13" } });
    let plan = |min| Plan {
        projects: [("default".into(), Wire::project())].into(),
        groups: [("web".into(), serde_json::from_value(keys(min)).unwrap())].into(),
        ..Plan::default()
    };
    let cloud = Cloud::new(Scenario::default(), "2026-11-30T23:30:00Z".parse().unwrap());
    let mut rehearsal = Rehearsal::new(
        cloud,
        plan(3),
        DiskStore::open(folder, Durability::Synced).unwrap(),
    );
    for min in [3, 2] {
        rehearsal.plan = plan(min);
        rehearsal.start().unwrap();
        rehearsal.pass(TimeDelta::minutes(25)).unwrap();
    }
    replay::state(&*rehearsal.log(), None).unwrap();
}

fn with_files(contents: &BTreeMap<PathBuf, Vec<u8>>) -> Stage {
    let stage = Stage::empty();
    stage.configure("");
    for (name, bytes) in contents {
        let path = stage.path("data").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    stage
}

fn history() -> BTreeMap<PathBuf, Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    write_history(folder.path());
    files(folder.path())
}

#[test]
fn a_log_of_each_format_still_opens_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let stage = with_files(&files(&fixture.join("data")));
    let check = || {
        assert_eq!(stage.json(&["log", "verify"])["events"], 224);
        assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], 0);
        assert_eq!(stage.events("decided").len(), 50);
        assert!(
            stage
                .run(&["explain", "web", "--at", "2026-12-01 00:00"])
                .ok()
                .contains("remove web-")
        );
    };
    check();
    std::fs::remove_dir_all(stage.path("data")).unwrap();
    stage
        .run(&["log", "restore", fixture.join("backup").to_str().unwrap()])
        .ok();
    check();
}

#[test]
#[ignore = "writes the fixture of a new format to the folder in FIXTURE"]
fn write_a_fixture() {
    write_history(Path::new(&std::env::var("FIXTURE").unwrap()));
}

#[test]
fn deleting_the_snapshots_changes_no_answer() {
    let stage = with_files(&history());
    let questions = [
        &["status"][..],
        &["replay", "--verify"],
        &["replay", "--until", "2026-12-01 00:05"],
        &["explain", "web", "--at", "2026-12-01 00:00"],
        &["timeline", "web", "--since", "2026-12-01 00:01"],
    ];
    let answers = questions.map(|question| stage.json(question));
    assert_eq!([&answers[1]["checked"], &answers[1]["mismatched"]], [50, 0]);
    std::fs::remove_dir_all(stage.path("data/snapshots")).unwrap();
    assert_eq!(questions.map(|question| stage.json(question)), answers);
}

#[test]
fn each_of_200_flips_and_cuts_is_reported_or_harmless() {
    let whole = history();
    let ask = |stage: &Stage| {
        [&["events", "--output", "json"][..], &["status"]].map(|question| stage.run(question))
    };
    let truth = ask(&with_files(&whole)).map(|ran| ran.ok());
    let (mut random, mut reported) = (fastrand::Rng::with_seed(6), 0);
    for round in 0..200 {
        let mut damaged = whole.clone();
        let (name, bytes) = damaged.iter_mut().nth(round % whole.len()).unwrap();
        // Most of sled's file is unused zeros.
        let place = random.usize(..=bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0));
        let what = format!("round {round}: {} at {place}", name.display());
        match bytes.get_mut(place) {
            Some(byte) if random.u8(..3) > 0 => *byte ^= 1 << random.u8(..8),
            _ => bytes.truncate(place),
        }
        let stage = with_files(&damaged);
        let answers = ask(&stage);
        for (ran, truth) in answers.iter().zip(&truth) {
            let is_reported = ran.code == Some(1)
                && ran.err.contains("log restore")
                && !ran.err.contains("panicked");
            assert!(
                is_reported || (ran.code == Some(0) && ran.out == *truth),
                "{what}: {:?} {}",
                ran.code,
                ran.err
            );
        }
        if answers[1].code == Some(1) {
            stage.run(&["run"]).refused(1, "damaged");
        }
        reported += usize::from(answers[0].code == Some(1));
        assert!(
            files(&stage.path("data")) == damaged,
            "{what}: the folder was changed"
        );
    }
    assert!(reported > 50, "{reported}");
}

#[test]
fn a_disk_that_takes_no_more_stops_the_daemon_and_loses_nothing() {
    let mut stage = Stage::with_cloud(&[]);
    stage.configure("");
    // The limit on a file's size fails writes as a full disk does, and needs no privileges.
    let plain = stage.daemon_command();
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 40; exec \"$0\" \"$@\""])
        .arg(plain.get_program())
        .args(plain.get_args());
    limited
        .envs(plain.get_envs().map(|(key, value)| (key, value.unwrap())))
        .current_dir(stage.folder.path());
    let mut daemon = Process(limited.stderr(Stdio::piped()).spawn().unwrap());
    wait_for("the daemon", || {
        std::fs::metadata(stage.path("data/address"))
            .ok()
            .filter(|file| file.len() > 0)
    });
    let lines = BufReader::new(stage.ask("/v1/events/stream?after=0"))
        .lines()
        .map_while(Result::ok);
    let seen: Vec<String> = lines
        .filter_map(|line| Some(line.strip_prefix("data: ")?.to_owned()))
        .collect();
    let messages = std::io::read_to_string(daemon.0.stderr.take().unwrap()).unwrap();
    assert_eq!(daemon.0.wait().unwrap().code(), Some(1), "{messages}");
    assert!(
        messages.contains("free 100 MB") && !messages.contains("panicked"),
        "{messages}"
    );
    stage.start();
    let log = stage.run(&["events", "--output", "json"]).ok();
    assert!(seen.len() > 5 && log.lines().take(seen.len()).eq(&seen));
}

#[test]
fn the_daemon_has_its_allocators_settings_and_keeps_one_that_the_user_has_set() {
    let mut stage = Stage::with_cloud(&[]);
    stage.variables.push(("MIMALLOC_PURGE_DELAY", "7".into()));
    stage.configure("");
    stage.start();

    let variables =
        std::fs::read_to_string(format!("/proc/{}/environ", stage.daemon_id())).unwrap();

    assert!(variables.contains("MIMALLOC_ARENA_MAX_OBJECT_SIZE=4096KiB\0"));
    assert!(variables.contains("MIMALLOC_PURGE_DELAY=7\0"));
}
