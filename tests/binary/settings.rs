use serde_json::json;

use crate::stage::{LIVE, Stage, wait_for};

#[test]
fn a_change_outlasts_a_restart_and_an_unrelated_edit_and_an_invalid_file_changes_nothing() {
    let mut stage = Stage::running(&[], "max = 6");
    stage
        .run(&["set", "web", "max=9", "rate_cap.servers=3"])
        .ok();
    stage
        .run(&["set", "web", "min=12"])
        .refused(2, "min (12) is above max (9)");
    stage.stop();
    stage
        .run(&["set", "web", "max=7"])
        .refused(1, "not running");
    stage.start();

    stage.configure("max = 6\ncooldown = \"9m\"");
    stage.signal("HUP");
    let group = stage.await_group("the edit", |group| group["settings"]["cooldown"] == "9m");
    assert_eq!(
        (&group["settings"]["max"], &group["differs_from_file"]),
        (&json!(9), &json!(["max", "rate_cap"]))
    );

    stage.configure("max = 7\ncooldown = \"soon\"");
    stage.signal("HUP");
    wait_for("the refusal", || {
        stage
            .messages()
            .contains("nothing was changed")
            .then_some(())
    });
    assert_eq!(stage.get("/v1/groups/web")["settings"], group["settings"]);

    assert_eq!(stage.json(&["set", "web", "--reset"])["settings"]["max"], 6);
}

#[test]
fn an_order_that_deletes_is_refused_without_a_terminal_or_yes() {
    let stage = Stage::running(&[], LIVE);
    stage.run(&["scale", "web", "3", "--wait"]).ok();
    stage
        .run(&["scale", "wep", "3"])
        .refused(2, "did you mean \"web\"");

    stage.run(&["retire", "web"]).refused(2, "add --yes");
    stage
        .run(&["retire", "web"])
        .refused(2, "This deletes 1 server (web-");
    assert_eq!(
        stage
            .events("order_given")
            .iter()
            .map(|it| &it["by"]["via"])
            .collect::<Vec<_>>(),
        ["cli"]
    );

    stage.run(&["retire", "web", "--yes", "--wait"]).ok();
    assert!(
        stage
            .created()
            .iter()
            .all(|server| !server["deleted"].is_null())
    );
    assert_eq!(stage.get("/v1/groups/web")["mode"], "observe");
}
