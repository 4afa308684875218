//! A server is never without its firewall, however slowly labels work or often they fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::Value;

use crate::far_end;
use crate::stage::{Stage, time, wait_for};

const LABELLED: &str = "mode = 'live'\nwarm_up = '0s'\ntemplate = { image = 'debian-13', labels = { role = 'web' } }\n";

fn calls_to(stage: &Stage, ending: &str) -> usize {
    let record = stage.record();
    let calls = record["calls"].as_array().unwrap().iter();
    calls
        .filter(|it| it["path"].as_str().unwrap().ends_with(ending))
        .count()
}

fn the_server(stage: &Stage) -> Value {
    let [server] = stage.created().try_into().unwrap();
    server
}

#[test]
fn a_firewall_that_comes_by_label_is_waited_for() {
    let flags = [
        "--firewall-by-label",
        "--firewall-lag",
        "40s",
        "--boot-time",
        "4s",
    ];
    let stage = Stage::running(&flags, &format!("{LABELLED}min = 3"));

    stage.await_group("a third server", |it| it["counted"] == 3);

    let server = the_server(&stage);
    let waited = time(&server["attachments"][0]["attached"]) - time(&server["created"]);
    assert!(waited.num_seconds() >= 40, "{server}");
}

/// Hetzner may answer a firewall's removal with 404. No such call is made, so none can fail.
#[test]
fn the_firewall_stays_while_the_change_of_labels_keeps_failing_and_until_the_delete() {
    let mut stage = Stage::with_cloud(&[
        "--targeting",
        "selector",
        "--firewall-by-label",
        "--boot-time",
        "20s",
    ]);
    let (failures_left, cloud) = (Arc::new(AtomicUsize::new(0)), stage.endpoint.clone());
    let left = failures_left.clone();
    let gateway = far_end::serve(move |call| {
        let take_one = |it: usize| it.checked_sub(1);
        if call.method == "PUT" && left.fetch_update(SeqCst, SeqCst, take_one).is_ok() {
            call.answer(
                500,
                r#"{"error":{"code":"server_error","message":"failed"}}"#,
            )
        } else {
            call.pass_on(&cloud)
        }
    });
    stage
        .variables
        .push(("HCLOUD_ENDPOINT", format!("{gateway}/v1")));
    stage.configure(&format!("{LABELLED}min = 3"));
    stage.start();
    stage.await_group("a third server", |it| it["counted"] == 3);
    // The selector takes the server over, so the firewall must be attached by id before the label goes.
    stage.control("faults/firewall-detached?seconds=1");
    wait_for("the selector", || {
        let server = the_server(&stage);
        (server["firewall_by_id"] == false && server["unprotected"][0]["until"].is_string())
            .then_some(())
    });

    failures_left.store(5, SeqCst);
    stage.run(&["retire", "web", "--yes"]).ok();
    wait_for("the delete", || stage.events("server_deleted").pop());

    assert_eq!(failures_left.load(SeqCst), 0);
    assert_eq!(calls_to(&stage, "apply_to_resources"), 1);
    assert_eq!(calls_to(&stage, "remove_from_resources"), 0);
    assert_eq!(
        the_server(&stage)["unprotected"].as_array().unwrap().len(),
        1
    );
}
