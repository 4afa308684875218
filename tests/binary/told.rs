//! Being told: chat services, the heartbeat, and a stop.

use std::time::Duration;

use serde_json::json;

use crate::receiver::{Delivery, Receiver};
use crate::stage::{LIVE, Stage, wait_for};

const CARD_TEXT: &str = "/attachments/0/content/body/0/inlines/0/text";

/// It refuses its first request, a text that is missing or too long, and messages too close together.
fn service(place: &'static str, longest: usize, least_gap_millis: u64) -> Receiver {
    Receiver::judging(move |earlier, body| {
        let text = body.pointer(place).and_then(|it| it.as_str());
        let last_taken = earlier.iter().rfind(|it| it.status == 200);
        let is_too_soon =
            last_taken.is_some_and(|it| it.at.elapsed() < Duration::from_millis(least_gap_millis));
        match text.map(|it| it.encode_utf16().count()) {
            _ if earlier.is_empty() || is_too_soon => 429,
            Some(length) if (1..=longest).contains(&length) => 200,
            _ => 400,
        }
    })
}

fn webhook(receiver: &Receiver, keys: &str) -> String {
    format!("[[webhooks]]\nurl = '{}'\n{keys}\n", receiver.url)
}

fn at_least(count: usize, receiver: &Receiver) -> Vec<Delivery> {
    wait_for("deliveries", || {
        Some(receiver.deliveries()).filter(|all| all.len() >= count)
    })
}

#[test]
fn each_service_gets_its_own_body_after_its_wait_and_nobody_is_mentioned() {
    let receivers = [
        service("/text", 3000, 1000),
        service("/content", 2000, 400),
        service(CARD_TEXT, 28_000, 250),
    ];
    let formats = receivers.iter().zip(["Slack", "discord", "teams"]);
    let webhooks: String = formats
        .map(|(it, format)| {
            webhook(
                it,
                &format!("format = '{format}'\ntypes = ['hold_back_started', 'order_given']"),
            )
        })
        .collect();
    let mut stage = Stage::running(&["--load", "3"], &format!("{LIVE}max = 2\n{webhooks}"));
    wait_for("the hold-back", || stage.events("hold_back_started").pop());
    stage
        .variables
        .push(("USER", "@everyone <!channel>".into()));
    stage.run(&["freeze", "web", "--for", "5m"]).ok();

    let [slack, discord, teams] = receivers.each_ref().map(|it| at_least(3, it));
    for (all, place) in [
        (&slack, "/text"),
        (&discord, "/content"),
        (&teams, CARD_TEXT),
    ] {
        let text = |index: usize| all[index].body.pointer(place).unwrap().as_str().unwrap();
        assert_eq!(all[0].body, all[1].body);
        assert!(all[1..].iter().all(|it| it.status == 200));
        assert!(all[1].at - all[0].at >= Duration::from_millis(500));
        assert!(text(1).contains("held back by max"), "{}", text(1));
        assert!(
            text(2).contains("everyone") && !text(2).contains("@everyone"),
            "{}",
            text(2)
        );
    }
    assert!(!slack[2].body.to_string().contains("<!channel>"));
    assert_eq!(discord[2].body["allowed_mentions"], json!({ "parse": [] }));
}

#[test]
fn the_heartbeat_stops_when_a_group_does_not_decide() {
    let receiver = Receiver::start(|_| 200);
    let mut stage = Stage::with_cloud(&["--fault", "api-outage@8m"]);
    stage.configure("");
    stage.write(
        "tidemark.toml",
        &format!(
            "heartbeat_url_env = 'HEARTBEAT'\n{}",
            stage.read("tidemark.toml")
        ),
    );
    stage.run(&["run"]).refused(2, "HEARTBEAT is not set");
    stage.variables.push(("HEARTBEAT", receiver.url.clone()));
    stage.start();

    let skipped = |count| {
        wait_for("skipped minutes", || {
            (stage.events("decision_skipped").len() >= count).then_some(())
        })
    };
    skipped(3);
    let beats = receiver.deliveries().len();
    assert!(
        (3..=stage.events("decided").len()).contains(&beats),
        "{beats}"
    );
    skipped(7);
    assert_eq!(receiver.deliveries().len(), beats);
    assert!(!stage.messages().contains("stay-secret"));
}

#[test]
fn a_stop_is_told_and_a_webhook_that_keeps_failing_is_warned_of() {
    let (good, failing) = (Receiver::start(|_| 204), Receiver::start(|_| 503));
    let mut stage = Stage::running(
        &[],
        &(webhook(&good, "") + &webhook(&failing, "format = 'slack'")),
    );
    let tested = stage.run(&["webhooks", "test"]);
    assert_eq!(
        tested.out,
        "webhooks[0] (json): 204 No Content\nwebhooks[1] (slack): 503 Service Unavailable\n"
    );
    tested.refused(1, "1 webhook did not take the sample");

    let group = stage.await_group("the warning", |group| {
        group["warnings"][0]["code"] == "webhook_failing"
    });
    assert_eq!(
        group["warnings"][0]["text"],
        "calls to webhooks[1] keep failing: 503 Service Unavailable"
    );
    stage.stop();
    assert!(
        good.deliveries()
            .iter()
            .any(|it| it.body["event"]["type"] == "daemon_stopped")
    );
}
