use hmac::{Hmac, Mac};

use crate::receiver::Receiver;
use crate::stage::{ADMIN_TOKEN, LIVE, READ_TOKEN, Stage, TOKEN, WEBHOOK_SECRET, files, wait_for};

fn hook(receiver: &Receiver) -> String {
    format!(
        "[[webhooks]]\nurl = \"{}\"\ntypes = [\"decided\"]\nsecret_env = \"WEBHOOK_SECRET\"\n",
        receiver.url
    )
}

#[test]
fn every_event_arrives_in_order_and_signed_across_errors_and_a_kill() {
    let receiver = Receiver::start(|before| if before % 3 == 1 { 503 } else { 200 });
    let mut stage = Stage::running(&[], &hook(&receiver));
    wait_for("deliveries", || {
        (receiver.deliveries().len() >= 5).then_some(())
    });
    stage.kill();
    stage.start();
    wait_for("more deliveries", || {
        (receiver.deliveries().len() >= 12).then_some(())
    });
    let mut taken: Vec<_> = receiver
        .deliveries()
        .iter()
        .filter(|it| it.status == 200)
        .map(|it| it.body["seq"].clone())
        .collect();
    taken.dedup();
    let decided: Vec<_> = stage
        .events("decided")
        .iter()
        .map(|event| event["seq"].clone())
        .collect();
    assert_eq!(taken, decided[..taken.len()]);

    let first = &receiver.deliveries()[0];
    let signer = Hmac::<sha2::Sha256>::new_from_slice(WEBHOOK_SECRET.as_bytes()).unwrap();
    let signature = hex::encode(signer.chain_update(&first.bytes).finalize().into_bytes());
    assert_eq!(first.signature, Some(format!("sha256={signature}")));
    assert!(
        first.body["text"]
            .as_str()
            .unwrap()
            .starts_with("web: no change")
    );
}

#[test]
fn a_new_webhook_starts_at_the_head_and_a_lasting_refusal_is_skipped() {
    let receiver = Receiver::start(|before| if before == 0 { 400 } else { 200 });
    let stage = Stage::running(&[], "");
    let earlier = wait_for("decisions", || stage.events("decided").get(1).cloned());
    stage.configure(&hook(&receiver));
    stage.signal("HUP");
    let deliveries = wait_for("deliveries", || {
        Some(receiver.deliveries()).filter(|all| all.len() >= 2)
    });
    let [refused, next] = [0, 1].map(|index| deliveries[index].body["seq"].as_u64().unwrap());
    assert!(earlier["seq"].as_u64().unwrap() < refused && refused < next);
    assert_eq!(stage.events("webhook_skipped")[0]["event"], refused);
}

#[test]
fn no_secret_reaches_the_data_folder_the_output_or_an_answer() {
    let receiver = Receiver::start(|before| [400, 503, 200][before % 3]);
    let mut stage = Stage::with_cloud(&["--boot-time", "20s", "--fault", "token-in-429@20m+2m"]);
    stage.write(
        "init.yaml",
        "#cloud-config\npassword: user-data-that-must-stay-secret\n",
    );
    let template = LIVE.replace(" }", ", user_data_file = \"init.yaml\" }");
    stage.configure(&format!("{template}min = 3\n{}", hook(&receiver)));
    stage.start();
    wait_for("the rate limit", || {
        stage.events("rate_limit_cleared").pop()
    });
    assert!(
        stage.created()[0]["user_data"]
            .as_str()
            .unwrap()
            .contains("stay-secret")
    );

    let routes = [
        "/v1/groups",
        "/v1/groups/web/timeline",
        "/v1/groups/web/explain",
        "/v1/projects/default",
        "/v1/events?limit=1000",
        "/metrics",
    ];
    let mut seen: Vec<String> = routes
        .map(|route| stage.ask(route).text().unwrap())
        .to_vec();
    stage.stop();
    for command in [
        &["status"][..],
        &["events"],
        &["timeline", "web"],
        &["explain", "web"],
        &["replay"],
    ] {
        seen.extend(
            ["text", "json"].map(|form| stage.run(&[command, &["--output", form]].concat()).ok()),
        );
    }
    seen.push(stage.messages());
    seen.extend(
        files(&stage.path("data"))
            .values()
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
    );
    seen.extend(receiver.deliveries().iter().map(|it| it.body.to_string()));
    for secret in [
        &TOKEN[..16],
        ADMIN_TOKEN,
        READ_TOKEN,
        WEBHOOK_SECRET,
        "stay-secret",
        "simulated-root-password",
    ] {
        assert!(seen.iter().all(|text| !text.contains(secret)), "{secret}");
    }
}

#[test]
fn the_wait_in_a_429s_body_outranks_its_header() {
    let first_is_limited = |earlier: &[_], _: &_| if earlier.is_empty() { 429 } else { 200 };
    let receiver = Receiver::limiting(("1900", r#"{"retry_after": 1.9}"#), first_is_limited);
    let stage = Stage::running(&[], &hook(&receiver));
    let deliveries = wait_for("a second try", || {
        Some(receiver.deliveries()).filter(|all| all.len() >= 2)
    });
    assert!((deliveries[1].at - deliveries[0].at).as_secs_f64() >= 1.9);
    assert!(stage.events("warning_raised").is_empty());
}

#[test]
fn a_long_wait_is_a_trouble_at_once() {
    let receiver = Receiver::limiting(("1900", ""), |_, _| 429);
    let stage = Stage::running(&[], &hook(&receiver));
    stage.await_group("the trouble", |group| {
        group["troubles"]
            .to_string()
            .contains("a wait of 32 minutes")
    });
}
