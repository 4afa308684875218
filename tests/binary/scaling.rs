use chrono::{DateTime, Utc};
use reqwest::Method;
use serde_json::Value;

use crate::stage::{LIVE, Stage, time, wait_for};

fn minute(time: DateTime<Utc>) -> i64 {
    time.timestamp() / 60
}

#[test]
fn four_servers_at_96_percent_get_two_more_which_leave_within_their_paid_hour() {
    let mut stage = Stage::running(
        &["--servers", "4", "--load", "3.84"],
        &format!("{LIVE}max = 10"),
    );
    stage.await_group("six serving", |group| group["counted"] == 6);

    stage.set_load(0.5);
    stage.await_group("both deleted", |group| {
        group["servers"].as_array().unwrap().len() == 4
    });

    let [requests, removals] =
        ["server_requested", "removal_started"].map(|kind| stage.events(kind));
    assert_eq!((requests.len(), removals.len()), (2, 2));
    assert_eq!(
        minute(time(&requests[1]["at"])) - minute(time(&requests[0]["at"])),
        5
    );
    assert!(minute(time(&removals[1]["at"])) - minute(time(&removals[0]["at"])) >= 5);
    for server in stage.created() {
        let drained = time(&server["shutdown"]) - time(&server["attachments"][0]["detached"]);
        let lived = time(&server["deleted"]) - time(&server["created"]);
        assert!(
            drained.num_seconds() >= 60 && (50..60).contains(&lived.num_minutes()),
            "{server}"
        );
    }
    for own in stage.record()["servers"]
        .as_object()
        .unwrap()
        .values()
        .filter(|server| server["own"] == true)
    {
        assert!(
            [
                &own["shutdown"],
                &own["deleted"],
                &own["attachments"][0]["detached"]
            ]
            .iter()
            .all(|it| it.is_null())
        );
    }

    let while_running = stage.events("server_deleted");
    stage.stop();
    assert_eq!(stage.events("server_deleted"), while_running);
    assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], 0);
}

#[test]
fn cpu_is_divided_by_vcpus_and_a_double_target_counts_once() {
    let stage = Stage::running(
        &[
            "--servers",
            "3",
            "--server-type",
            "cx33",
            "--targeting",
            "both",
            "--load",
            "1.5",
        ],
        "",
    );

    let group = stage.await_group("a figure", |group| {
        !group["last_decision"]["scale_out"][0]["mean"].is_null()
    });

    assert_eq!(group["last_decision"]["scale_out"][0]["metric"], "cpu");
    assert_eq!(group["last_decision"]["scale_out"][0]["mean"], 50);
    assert_eq!([&group["size"], &group["counted"]], [3, 3]);
}

#[test]
fn a_kill_between_a_create_and_its_answer_ends_with_one_serving_server() {
    let mut stage = Stage::running(
        &["--fault", "slow-create-answer"],
        &format!("{LIVE}min = 3"),
    );
    wait_for("the create", || stage.created().pop());
    stage.kill();
    assert_eq!(stage.events("server_created"), Vec::<Value>::new());

    stage.start();
    stage.await_group("three serving", |group| group["counted"] == 3);

    assert_eq!(stage.created().len(), 1);
}

#[test]
fn observe_only_reads_even_below_min_and_logs_its_decisions() {
    let stage = Stage::running(&[], "min = 4\ntemplate = { image = \"debian-13\" }");

    let decisions = wait_for("decisions", || {
        Some(stage.events("decided")).filter(|all| all.len() >= 3)
    });

    assert!(
        decisions
            .iter()
            .all(|it| it["mode"] == "observe" && it["asked"] == 2),
        "{decisions:?}"
    );
    assert!(
        stage.record()["calls"]
            .as_array()
            .unwrap()
            .iter()
            .all(|call| call["method"] == "GET")
    );
    assert_eq!(
        stage
            .request(Method::GET, "/v1/groups")
            .send()
            .unwrap()
            .status(),
        401
    );
    assert_eq!(stage.get("/v1/groups")["groups"][0]["name"], "web");
}
