//! This build on what release 0.1 left behind. `tests/fixtures/README.md` describes the fixtures.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::stage::{
    LIVE, Process, Ran, Stage, THIS_BUILD, files, fixture, released_binary, time, wait_for,
};
use crate::transcripts::assert_prints_as_released;

const FIXTURES: [&str; 6] = [
    "0.1/balanced",
    "0.1/booting",
    "0.1/crowded",
    "0.1/orders",
    "0.1/released",
    "0.1/troubles",
];

pub fn with_data(name: &str) -> Stage {
    let stage = Stage::empty();
    stage.configure(LIVE);
    stage.copy_data(name);
    stage
}

pub fn restored(backup: &str) -> Stage {
    let stage = Stage::empty();
    stage.configure(LIVE);
    stage.run(&["log", "restore", backup]).ok();
    stage
}

pub fn verified_events(stage: &Stage) -> u64 {
    stage.json(&["log", "verify"])["events"].as_u64().unwrap()
}

pub fn all_events(stage: &Stage) -> String {
    stage.run(&["events", "--output", "json"]).ok()
}

/// Runs the daemon for a few events, and checks that the earlier ones are as they were.
fn assert_takes_new_events(stage: &mut Stage) {
    stage.start_cloud(&[]);
    assert_goes_on(stage);
}

/// The same, on a stage that has its cloud.
pub fn assert_goes_on(stage: &mut Stage) {
    let (head, earlier) = (verified_events(stage), all_events(stage));
    stage.start_empty();
    wait_for("a new decision", || {
        let page = stage.get(&format!("/v1/events?after={head}&type=decided"));
        page["events"].get(0).map(drop)
    });
    stage.stop();
    assert!(verified_events(stage) > head);
    assert!(all_events(stage).starts_with(&earlier));
    assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], 0);
}

/// Every command that opens the log refuses it, and no byte changes.
pub fn assert_is_refused_untouched(stage: &Stage, check: impl Fn(Ran)) {
    let before = files(&stage.path("data"));
    for command in [
        &["log", "verify"][..],
        &["log", "export", "backup"],
        &["replay", "--verify"],
        &["events"],
        &["status"],
    ] {
        check(stage.run(command));
    }
    check(failed_daemon(stage.daemon_command()));
    assert!(files(&stage.path("data")) == before, "the folder changed");
}

/// A daemon that runs on, as it should not, fails the test instead of hanging it.
pub fn failed_daemon(mut command: Command) -> Ran {
    let mut daemon = Process(command.stderr(Stdio::piped()).spawn().unwrap());
    let status = wait_for("the daemon to give up", || daemon.0.try_wait().unwrap());
    Ran {
        code: status.code(),
        out: String::new(),
        err: std::io::read_to_string(daemon.0.stderr.take().unwrap()).unwrap(),
    }
}

#[test]
fn every_fixture_prints_what_the_release_printed() {
    for name in FIXTURES {
        let stage = with_data(name);
        let log = files(&stage.path("data/log"));
        assert_prints_as_released(&stage, name, "");
        assert!(
            files(&stage.path("data/log")) == log,
            "reading changed {name}"
        );
    }
}

#[test]
fn every_export_of_the_release_restores() {
    for name in FIXTURES {
        let stage = restored(fixture(name).join("backup").to_str().unwrap());
        assert_prints_as_released(&stage, name, "events");
        assert_prints_as_released(&stage, name, "replay --verify");
    }
}

#[test]
fn every_fixture_takes_new_events_and_can_then_be_exported() {
    for name in FIXTURES {
        let mut stage = with_data(name);
        assert_takes_new_events(&mut stage);
        stage.run(&["log", "export", "backup"]).ok();
        let copy = restored(stage.path("backup").to_str().unwrap());
        assert!(all_events(&copy) == all_events(&stage), "{name}");
    }
}

#[test]
fn a_log_of_format_2_opens_and_restores() {
    let backup = fixture("format-2/backup");
    for stage in [with_data("format-2"), restored(backup.to_str().unwrap())] {
        assert_eq!(verified_events(&stage), 224);
        assert_eq!(stage.events("decided").len(), 50);
        assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], 0);
    }
}

#[test]
fn the_decisions_of_a_balanced_log_are_still_checked() {
    let stage = with_data("0.1/balanced");
    let is_older = |it: &Value| it["revision"].as_u64().unwrap() < tidemark_engine::REVISION.into();
    assert!(stage.events("decided").iter().all(is_older));
    assert_nine_in_ten_decisions_are_checked(&stage);
}

/// Of a log in which the group grew and shrank.
pub fn assert_nine_in_ten_decisions_are_checked(stage: &Stage) {
    let decisions = stage.events("decided");
    assert!(stage.events("server_requested").len() > 1);
    assert!(stage.events("removal_started").len() > 1);

    let audit = stage.json(&["replay", "--verify"]);
    let checked = audit["checked"].as_u64().unwrap() as usize;
    assert_eq!(audit["mismatched"], 0);
    assert!(
        checked * 10 >= decisions.len() * 9,
        "{checked} of {}",
        decisions.len()
    );
}

#[test]
fn a_damaged_log_of_format_1_is_reported_and_not_migrated() {
    for part in ["head", ".archive", "db"] {
        let stage = with_data("0.1/troubles");
        // With a snapshot, a start has no need to read the archive.
        std::fs::remove_dir_all(stage.path("data/snapshots")).unwrap();
        let (name, mut bytes) = files(&stage.path("data"))
            .into_iter()
            .find(|(name, _)| name.to_str().unwrap().ends_with(part))
            .unwrap();
        // The end of sled's file may be unused zeros.
        let middle = bytes.iter().rposition(|byte| *byte != 0).unwrap() / 2;
        bytes[middle] ^= 1;
        std::fs::write(stage.path("data").join(name), bytes).unwrap();
        assert_is_refused_untouched(&stage, |ran| {
            assert!(ran.err.contains("log restore"), "{part}: {}", ran.err);
            ran.refused(1, "damaged");
        });
    }
}

#[test]
fn a_log_of_a_newer_release_is_called_that_and_left_untouched() {
    for head in ["newer/head-of-format-255", "newer/head-for-release-255"] {
        let stage = with_data("format-2");
        std::fs::copy(fixture(head), stage.path("data/log/head")).unwrap();
        assert_is_refused_untouched(&stage, |ran| {
            assert!(!ran.err.contains("damaged"), "{head}: {}", ran.err);
            ran.refused(1, "newer release");
        });
    }
}

/// A log of format 1 that is all in its archive, and whose marker lags, as after a power loss. Only
/// such a log gets as far as the upgrade under a small limit, since opening sled takes 512 KB.
fn just_sealed() -> Stage {
    let stage = with_data("0.1/troubles");
    std::fs::remove_dir_all(stage.path("data/log/live-000000000302")).unwrap();
    let lagging = fixture("0.1/booting/data/log/head");
    std::fs::copy(lagging, stage.path("data/log/head")).unwrap();
    stage
}

#[test]
fn a_disk_that_fills_during_the_upgrade_leaves_a_log_that_opens() {
    // The daemon stops while it reads the old database, before the new head marker, and after it.
    for (mut stage, blocks, format) in [
        (with_data("0.1/booting"), 1, 1),
        (just_sealed(), 0, 1),
        (just_sealed(), 1, 2),
    ] {
        let earlier = all_events(&stage);
        // The limit on a file's size fails writes as a full disk does, and needs no privileges.
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
        let plain = stage.daemon_command();
        let mut limited = Command::new("sh");
        limited
            .args(["-c", &script])
            .arg(plain.get_program())
            .args(plain.get_args())
            .env_clear()
            .envs(plain.get_envs().map(|(key, value)| (key, value.unwrap())))
            .current_dir(stage.folder.path());
        failed_daemon(limited).refused(1, "File too large");

        let marker = std::fs::read(stage.path("data/log/head")).unwrap();
        assert_eq!(marker[0], format, "with {blocks} blocks");
        assert!(all_events(&stage).starts_with(&earlier));
        assert_takes_new_events(&mut stage);
    }
}

/// The release, with a group that it has been told to grow by one server.
fn release_growing(boot_time: &str) -> Stage {
    let mut stage = Stage::empty();
    stage.program = released_binary("RELEASE_0_1");
    stage.start_cloud(&["--boot-time", boot_time]);
    stage.configure(&format!("{LIVE}warm_up = \"0s\""));
    stage.start();
    stage.await_group("both own servers", |group| group["counted"] == 2);
    stage
        .run(&["scale", "web", "3", "--hold", "2h", "--yes"])
        .ok();
    stage
}

fn await_event(stage: &Stage, kind: &str) -> Value {
    wait_for(kind, || stage.events(kind).pop())
}

/// Kills the release, and starts this build before `pending` has happened.
fn succeed(stage: &mut Stage, pending: &str) {
    stage.kill();
    assert!(stage.events(pending).is_empty(), "killed too late");
    stage.program = THIS_BUILD.into();
    stage.start();
}

fn assert_one_server_throughout(stage: &Stage) {
    assert_eq!(stage.created().len(), 1);
    assert_eq!(stage.events("server_requested").len(), 1);
    assert_eq!(stage.events("daemon_started").len(), 2);
    // The template must resolve as it did, or every server would be outdated.
    let resolved = stage.events("blueprint_resolved");
    for part in ["placements", "fittings"] {
        let first = &resolved[0]["blueprint"][part];
        assert!(
            !first.is_null() && resolved.iter().all(|it| it["blueprint"][part] == *first),
            "{resolved:?}"
        );
    }
    for kind in ["strangers_seen", "server_adopted", "server_left"] {
        assert_eq!(stage.events(kind), [] as [Value; 0]);
    }
    verified_events(stage);
    let audit = stage.json(&["replay", "--verify"]);
    assert_eq!([&audit["mismatched"], &audit["unchecked"]], [0, 0]);
    println!("{}", stage.run(&["timeline", "web"]).ok());
}

#[track_caller]
fn assert_is_ours_and_current(group: &Value) {
    let servers = group["servers"].as_array().unwrap();
    let managed: Vec<_> = servers.iter().filter(|it| it["managed"] == true).collect();
    assert_eq!((servers.len(), managed.len()), (3, 1), "{group}");
    assert_eq!(managed[0]["outdated"], false, "{group}");
    assert_eq!(group["warnings"], serde_json::json!([]));
}

#[test]
#[ignore = "needs the binary of release 0.1 in RELEASE_0_1"]
fn a_server_that_the_release_left_booting_comes_to_serve() {
    let mut stage = release_growing("8m");
    await_event(&stage, "server_created");
    succeed(&mut stage, "server_started");

    let group = stage.await_group("the server to count", |group| group["counted"] == 3);
    assert_is_ours_and_current(&group);
    assert_one_server_throughout(&stage);
    let server = &stage.created()[0];
    assert_eq!(server["attachments"].as_array().unwrap().len(), 1);
    assert!(server["deleted"].is_null());
}

#[test]
#[ignore = "needs the binary of release 0.1 in RELEASE_0_1"]
fn a_server_that_the_release_left_released_goes_within_its_paid_hour() {
    let mut stage = release_growing("20s");
    stage.await_group("the server to count", |group| group["counted"] == 3);
    stage.run(&["scale", "web", "2", "--yes"]).ok();
    await_event(&stage, "server_released");
    succeed(&mut stage, "shutdown_requested");

    let decided = stage.events("decided").len();
    wait_for("more decisions", || {
        (stage.events("decided").len() > decided + 2).then_some(())
    });
    assert_is_ours_and_current(&stage.get("/v1/groups/web"));
    assert_eq!(await_event(&stage, "server_deleted")["by_tidemark"], true);
    assert_one_server_throughout(&stage);
    let server = &stage.created()[0];
    let life = time(&server["deleted"]) - time(&server["created"]);
    assert!((55..60).contains(&life.num_minutes()), "{life}");
}
