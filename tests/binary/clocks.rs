//! The host's clock is wrong, or was.

use std::path::PathBuf;

use chrono::TimeDelta;
use serde_json::Value;

use crate::stage::{LIVE, Stage, THIS_BUILD, released_binary, time, wait_for};

#[track_caller]
fn assert_verifies(stage: &Stage) {
    stage.run(&["log", "verify"]).ok();
    let audit = stage.json(&["replay", "--verify"]);
    assert!(audit["mismatched"] == 0 && audit["checked"] != 0, "{audit}");
}

fn assert_warns_and_scales(ahead_seconds: i64, words: &str) {
    let mut stage = Stage::with_cloud(&["--load", "1.9"]);
    stage.move_host_clock(TimeDelta::seconds(ahead_seconds));
    stage.configure(LIVE);
    stage.start();

    stage.await_group("the warning and a server", |group| {
        group["warnings"].to_string().contains(words) && group["size"].as_u64() > Some(2)
    });
    assert_verifies(&stage);
}

#[test]
fn a_host_that_is_ahead_warns_and_scales() {
    assert_warns_and_scales(90, "ahead of Hetzner's");
}

#[test]
fn a_host_that_is_behind_warns_and_scales() {
    assert_warns_and_scales(-180, "behind Hetzner's");
}

/// `writer` runs a day ahead with a cloud that agrees. Then this build runs on the right time.
fn assert_recovers_from_a_day_ahead(writer: impl Into<PathBuf>) {
    let mut stage = Stage::empty();
    stage.move_host_clock(TimeDelta::days(1));
    stage.start_cloud(&[]);
    stage.configure("");
    let this_build = std::mem::replace(&mut stage.program, writer.into());
    stage.start();
    let early = wait_for("a decision", || stage.events("decided").pop());
    stage.stop();

    stage.program = this_build;
    stage.move_host_clock(TimeDelta::days(-1));
    stage.start_cloud(&[]);
    stage.start();
    let step = stage.events("clock_stepped").pop().unwrap();
    let after_the_step = |kind| {
        let is_later = |it: &Value| it["seq"].as_u64() > step["seq"].as_u64();
        stage.events(kind).into_iter().filter(is_later)
    };
    let decision = wait_for("decisions to resume", || after_the_step("decided").next());
    assert!(time(&early["at"]) - time(&decision["at"]) > TimeDelta::hours(20));
    assert!(after_the_step("decision_skipped").count() < 5);

    assert_verifies(&stage);
    let timeline = stage.run(&["timeline", "web"]).ok();
    assert!(
        timeline.contains("the clock stepped back by 2"),
        "{timeline}"
    );
    let page = stage.ask("/groups/web").text().unwrap();
    assert!(page.contains("the clock stepped back by 2"), "{page}");
    let minute = decision["minute"].as_str().unwrap();
    let explained = stage.run(&["explain", "web", "--at", minute]).ok();
    assert!(
        explained.contains(&format!("event {}\n", decision["seq"])),
        "{explained}"
    );
    let since = [
        "events", "--type", "decided", "--since", minute, "-o", "json",
    ];
    let lines = stage.run(&since).ok();
    let first: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    assert_eq!(first, decision);
}

#[test]
fn a_log_that_was_written_a_day_ahead_goes_on_and_can_be_read() {
    assert_recovers_from_a_day_ahead(THIS_BUILD);
}

#[test]
#[ignore = "needs the binary of release 0.1 in RELEASE_0_1"]
fn a_log_that_the_release_wrote_a_day_ahead_goes_on_and_can_be_read() {
    assert_recovers_from_a_day_ahead(released_binary("RELEASE_0_1"));
}
