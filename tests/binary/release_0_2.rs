//! This build on what release 0.2 left behind. `tests/fixtures/README.md` describes the fixtures.
//! A log goes on in a new cloud, which has the load balancers and none of the managed servers.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::held::Point::*;
use crate::held::{Held, Point};
use crate::postgres;
use crate::stage::{Stage, files, finish, fixture, released_binary};
use crate::transcripts::json_difference;
use crate::upgrade::{
    all_events, assert_goes_on, assert_nine_in_ten_decisions_are_checked, restored,
    verified_events, with_data,
};

const EVERY_STAGE: &[Point] = &[
    Requested,
    Booting,
    BeforeServe,
    AwaitingReady,
    Joining,
    Warming,
    Serving,
    Working,
    BeforeRemove,
    Finishing,
    Detaching,
    Draining,
    Released,
    ShuttingDown,
    Deleting,
    Drilling,
    Renewing,
];

const FOLDERS: [(&str, &[Point]); 2] = [
    ("0.2/stages", EVERY_STAGE),
    ("0.2/taken-back", &[TakenBack]),
];

/// A line of JSON for each server that `status` shows.
fn servers(stage: &Stage) -> String {
    let mut lines = String::new();
    for group in stage.json(&["status"])["groups"].as_array().unwrap() {
        for it in group["servers"].as_array().unwrap() {
            let (name, id, phase, stage) = (&it["name"], &it["id"], &it["phase"], &it["stage"]);
            lines += &json!({ "name": name, "id": id, "phase": phase, "stage": stage }).to_string();
            lines.push('\n');
        }
    }
    lines
}

/// Without the fields that are put into words when an event is read, and so may be reworded.
fn without_sentences(events: &str) -> String {
    let strip = |line: &str| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        let worded = match event["type"].as_str().unwrap() {
            "hold_back_started" | "hold_back_changed" => "detail",
            "metrics_went_stale" => "cause",
            "renewal_ended" => "failure",
            _ => return format!("{line}\n"),
        };
        event.as_object_mut().unwrap().remove(worded);
        format!("{event}\n")
    };
    events.lines().map(strip).collect()
}

fn assert_reads_as_released(stage: &Stage, name: &str) {
    let printed = |file| std::fs::read_to_string(fixture(name).join(file)).unwrap();
    assert_eq!(servers(stage), printed("servers.jsonl"), "{name}");

    let (released, today) = (printed("events.jsonl"), all_events(stage));
    assert_eq!(verified_events(stage), released.lines().count() as u64);
    assert_eq!(today.lines().count(), released.lines().count(), "{name}");
    let difference = json_difference(&without_sentences(&released), &today);
    assert_eq!(difference, None, "{name}");
    assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], 0);
}

#[test]
fn each_data_folder_shows_its_servers_where_they_were_and_takes_new_events() {
    for (name, points) in FOLDERS {
        let mut held = Held::new(points);
        held.stage.copy_data(name);
        let oldest_reader = |stage: &Stage| {
            let marker = std::fs::read(stage.path("data/log/head")).unwrap();
            *marker.last_chunk::<3>().unwrap()
        };
        assert_reads_as_released(&held.stage, name);
        assert_eq!(oldest_reader(&held.stage), [0, 2, 0]);

        held.open();
        assert_goes_on(&mut held.stage);
        assert!(oldest_reader(&held.stage) >= [0, 3, 0]);
    }
}

#[test]
fn each_export_restores_with_its_servers_where_they_were_and_takes_new_events() {
    for (name, points) in FOLDERS {
        let (mut held, backup) = (Held::new(points), fixture(name).join("backup"));
        let backup = backup.to_str().unwrap();
        held.stage.run(&["log", "restore", backup]).ok();
        assert_reads_as_released(&held.stage, name);
        held.open();
        assert_goes_on(&mut held.stage);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_shows_the_servers_of_a_dump_where_they_were_and_takes_new_events() {
    let mut held = Held::new(EVERY_STAGE);
    let url = held.stage.share_the_log();
    let mut psql = Command::new("psql");
    psql.args([&url, "--quiet", "--set", "ON_ERROR_STOP=1", "--file"]);
    finish(psql.arg(fixture("0.2/postgres/dump.sql"))).ok();
    // The killed leader's lease ends at a real time, which this host's clock may not have reached.
    postgres::execute(&url, "UPDATE tidemark.log SET lease_ends = '-infinity'");

    let oldest_reader = || {
        let query = "SELECT encode(oldest_reader, 'hex') FROM tidemark.log";
        let flags = [&url, "--tuples-only", "--command", query];
        let printed = finish(Command::new("psql").args(flags)).ok();
        printed.trim().to_owned()
    };
    assert_reads_as_released(&held.stage, "0.2/postgres");
    assert_eq!(oldest_reader(), "000200");

    held.open();
    assert_goes_on(&mut held.stage);
    assert!(oldest_reader().as_str() >= "000300");
}

#[test]
fn the_decisions_of_a_balanced_log_are_still_checked() {
    let backup = fixture("0.2/balanced/backup");
    assert_nine_in_ten_decisions_are_checked(&with_data("0.2/balanced"));
    assert_nine_in_ten_decisions_are_checked(&restored(backup.to_str().unwrap()));
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

#[test]
#[ignore = "writes what RELEASED_BINARY leaves to the folder in FIXTURE, and needs PostgreSQL"]
fn write_the_stages_of_a_release() {
    let into = std::env::var("FIXTURE").expect("FIXTURE is not set");
    for (name, points) in [
        ("stages", EVERY_STAGE),
        ("postgres", EVERY_STAGE),
        ("taken-back", &[TakenBack]),
    ] {
        let (mut held, folder) = (Held::new(points), Path::new(&into).join(name));
        assert!(!folder.exists(), "a fixture is never rewritten");
        let database = (name == "postgres").then(|| held.stage.share_the_log());
        held.stage.program = released_binary("RELEASED_BINARY");
        held.reach_and_kill();

        let stage = &held.stage;
        write(&folder.join("servers.jsonl"), servers(stage));
        write(&folder.join("events.jsonl"), all_events(stage));
        if let Some(url) = database {
            let flags = [&url, "--no-owner", "--no-privileges"];
            let dump = finish(Command::new("pg_dump").args(flags)).ok();
            // Earlier versions of psql do not know these two commands.
            let is_portable =
                |it: &&str| !it.starts_with("\\restrict") && !it.starts_with("\\unrestrict");
            let lines: String = dump.split_inclusive('\n').filter(is_portable).collect();
            write(&folder.join("dump.sql"), lines);
            continue;
        }
        for (file, bytes) in files(&stage.path("data/log")) {
            write(&folder.join("data/log").join(file), bytes);
        }
        let backup = folder.join("backup");
        stage.run(&["log", "export", backup.to_str().unwrap()]).ok();
    }
}
