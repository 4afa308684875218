//! The drill as a command, with the daemon and without.

use std::process::Stdio;

use serde_json::Value;

use crate::stage::{Process, Ran, Stage, TOKEN, finish, signal, wait_for};

const TEMPLATE: &str = "template = { image = 'debian-13' }\n";

fn stopped(flags: &[&str], keys: &str) -> Stage {
    let stage = Stage::with_cloud(&[&["--boot-time", "30s"], flags].concat());
    stage.configure(&format!("{TEMPLATE}{keys}"));
    stage
}

fn drill(stage: &Stage, flags: &[&str]) -> Ran {
    finish(&mut stage.on_its_clock(&[&["drill", "web"], flags].concat()))
}

fn living(stage: &Stage) -> usize {
    stage
        .created()
        .iter()
        .filter(|it| it["deleted"].is_null())
        .count()
}

#[test]
fn it_passes_in_observe_mode_with_the_daemon_stopped_and_running() {
    let mut stage = stopped(
        &[],
        "[groups.web.hooks]\nbefore_serve = ['./note']\nafter_delete = ['./note']",
    );
    stage.script("note", "echo $TIDEMARK_SERVER_NAME >>noted");

    let text = drill(&stage, &["--yes"]).ok();
    stage.start();
    let report: Value =
        serde_json::from_str(&drill(&stage, &["--yes", "-o", "json"]).ok()).unwrap();

    assert!(text.contains("has passed") && text.contains("metrics delay") && !text.contains(TOKEN));
    let steps: Vec<_> = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap())
        .collect();
    assert_eq!(
        steps,
        [
            "create",
            "boot",
            "before_serve",
            "metrics",
            "drain",
            "shutdown",
            "delete",
            "after_delete"
        ]
    );
    assert_eq!(
        (&report["ok"], stage.read("noted").lines().count()),
        (&Value::Bool(true), 4)
    );
    assert_eq!((stage.created().len(), living(&stage)), (2, 0));
    assert!(
        stage
            .created()
            .iter()
            .all(|it| it["attachments"].as_array().unwrap().is_empty())
    );
    assert!(stage.run(&["status"]).ok().contains("passed at"));
    stage.run(&["replay", "--verify"]).ok();
}

#[test]
fn without_a_daemon_it_scales_nothing() {
    let stage = stopped(&["--load", "5"], "mode = 'live'\nmin = 4");

    drill(&stage, &["--yes"]).ok();

    assert_eq!(
        (stage.created().len(), stage.events("decided").len()),
        (1, 0)
    );
}

#[test]
fn it_buys_nothing_unasked_or_with_a_read_only_token() {
    let stage = stopped(&["--read-only"], "");

    drill(&stage, &[]).refused(2, "One server hour costs");
    assert_eq!(stage.record()["counters"]["writes"], 0);
    drill(&stage, &["--yes"]).refused(1, "token is read-only");

    assert!(stage.events("server_requested").is_empty());
}

#[test]
fn a_failure_exits_1_with_the_step_and_the_setting() {
    let stage = stopped(&["--fault", "no-stock"], "");
    let ran = drill(&stage, &["--yes"]);
    assert!(ran.err.contains("the create step failed"), "{}", ran.err);
    ran.refused(1, "Look at template.server_type");
}

#[test]
fn an_interrupt_or_a_kill_leaves_no_server() {
    let mut stage = stopped(&[], "ready = { port = 1, path = '/' }");
    let begin = |stage: &Stage, count| {
        let mut command = stage.on_its_clock(&["drill", "web", "--yes"]);
        let process = Process(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_for("its server", || {
            (stage.created().len() == count).then_some(())
        });
        process
    };

    let mut interrupted = begin(&stage, 1);
    signal(interrupted.0.id(), "INT");
    assert_eq!(
        (interrupted.0.wait().unwrap().code(), living(&stage)),
        (Some(1), 0)
    );

    drop(begin(&stage, 2));
    assert_eq!(living(&stage), 1);
    stage.start();
    wait_for("the delete", || (living(&stage) == 0).then_some(()));
    assert!(stage.events("strangers_seen").is_empty());
}
