//! Every place that tells of a trouble tells the same.

use crate::receiver::Receiver;
use crate::stage::{Stage, time, wait_for};

#[test]
fn a_group_that_decides_nothing_is_not_ready_and_every_view_gives_the_cause_first() {
    let receiver = Receiver::start(|_| 200);
    let mut stage = Stage::with_cloud(&[]);
    let types = r#"["inventory_missed", "decision_skipped", "metrics_went_stale"]"#;
    stage.configure(&format!(
        "[[webhooks]]\nurl = \"{}\"\ntypes = {types}\n",
        receiver.url
    ));
    stage.start();
    stage.await_group("a decision", |group| !group["last_decision"].is_null());
    wait_for("readiness", || stage.ask("/readyz").error_for_status().ok());
    // The new cloud has another port, so the daemon's is gone for good.
    stage.start_cloud(&[]);

    let worst_first = ["inventory", "not_deciding", "stale", "stale"];
    let group = stage.await_group("every trouble", |group| {
        let codes = group["troubles"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["code"]);
        codes.eq(&worst_first)
    });

    let unready = stage.ask("/readyz");
    assert_eq!(unready.status(), 503);
    assert!(unready.text().unwrap().contains("[inventory]"));
    let status = stage.run(&["status"]).ok();
    let places = worst_first.map(|code| status.find(&format!("[{code}]")).unwrap());
    assert!(places.is_sorted(), "{status}");
    let metrics = stage.ask("/metrics").text().unwrap();
    let timeline = stage.run(&["timeline", "web"]).ok();
    for trouble in &group["troubles"].as_array().unwrap()[..3] {
        let (code, step) = (&trouble["code"], trouble["next_step"].as_str().unwrap());
        assert!(status.contains(&format!("Next: {step}")), "{status}");
        let gauge = format!(
            "trouble_since_timestamp_seconds{{group=\"web\",project=\"default\",code={code}}} "
        );
        let (_, rest) = metrics.split_once(&gauge).unwrap();
        let since: f64 = rest.lines().next().unwrap().parse().unwrap();
        // The gauge has the earlier of the two stale metrics.
        let same_code = group["troubles"].as_array().unwrap().iter();
        let same_code = same_code.filter(|it| it["code"] == *code);
        let earliest = same_code.map(|it| time(&it["since"]).timestamp()).min();
        assert_eq!(Some(since as i64), earliest, "{code}");
        // The timeline has the failed reads as the cause of the minutes without a decision.
        if code != "inventory" {
            assert!(timeline.contains(&format!("Next: {step}")), "{timeline}");
        }
        wait_for("its webhook", || {
            let mut deliveries = receiver.deliveries().into_iter();
            deliveries.find(|it| it.body["next_step"] == step)
        });
    }
}

#[test]
fn the_status_of_a_healthy_group_has_at_most_70_words_above_its_table() {
    let stage = Stage::empty();
    stage.run(&["demo", "--days", "1", "--folder", "."]).ok();

    let status = stage.run(&["status"]).ok();

    let (above, _) = status.split_once("SERVER").unwrap();
    assert!(
        above.contains("is fine") && above.contains("Why"),
        "{above}"
    );
    assert!(above.split_whitespace().count() <= 70, "{above}");
}

#[test]
fn in_a_shared_outage_status_begins_with_the_brake() {
    let stage = Stage::running(&["--servers", "8"], "max = 8");
    stage.await_group("a decision", |it| it["last_decision"].is_object());

    stage.control("faults/shared-outage");
    stage.await_group("the brake", |it| it["troubles"][0]["code"] == "brake");

    let status = stage.run(&["status"]).ok();
    assert!(
        status.contains("8 of 8") && !status.contains("Why"),
        "{status}"
    );
}

#[test]
fn a_group_that_observes_is_not_stopped_by_the_rate_cap_in_explain() {
    let stage = Stage::running(&["--load", "6"], "max = 20");
    let group = stage.await_group("advice", |it| {
        it["last_decision"]["asked"].as_u64() > Some(1)
    });

    let minute = group["last_decision"]["minute"].as_str().unwrap();
    let explained = stage.run(&["explain", "web", "--at", minute]).ok();

    let asked = &group["last_decision"]["asked"];
    assert!(
        explained.contains(&format!("would add {asked} servers")),
        "{explained}"
    );
    assert!(
        explained.contains(&format!("is granted {asked}")) && !explained.contains("rate cap"),
        "{explained}"
    );
}
