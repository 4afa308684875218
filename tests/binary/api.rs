use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::{ADMIN_TOKEN, Process, READ_TOKEN, Stage, wait_for};

/// The ids of the next `count` events of a stream, which is then cut.
fn follow(stage: &Stage, last_seen: u64, count: usize) -> Vec<u64> {
    let request = stage
        .request(Method::GET, "/v1/events/stream")
        .bearer_auth(READ_TOKEN);
    let lines = BufReader::new(request.header("Last-Event-ID", last_seen).send().unwrap())
        .lines()
        .map(Result::unwrap);
    let events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    events
        .map(|event| event["seq"].as_u64().unwrap())
        .take(count)
        .collect()
}

#[test]
fn a_stream_that_is_cut_and_resumed_sees_each_event_once() {
    let mut stage = Stage::running(&[], "");
    let mut seen = Vec::new();
    for round in 0..8 {
        seen.extend(follow(&stage, seen.last().copied().unwrap_or(0), 5));
        if round == 4 {
            stage.kill();
            stage.start();
        }
    }
    assert_eq!(seen, (1..=40).collect::<Vec<_>>());
}

#[test]
fn tail_has_no_gap_or_repeat_across_a_restart() {
    let mut stage = Stage::running(&[], "");
    let mut tail = Process(
        stage
            .command(&["tail", "--output", "json"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let lines = BufReader::new(tail.0.stdout.take().unwrap()).lines();
    let mut seqs = lines.map(|line| {
        serde_json::from_str::<Value>(&line.unwrap()).unwrap()["seq"]
            .as_u64()
            .unwrap()
    });
    let first = seqs.next().unwrap();
    stage.kill();
    stage.start();
    let last = stage.get("/v1/events?limit=1")["head"].as_u64().unwrap() + 5;
    assert!(seqs.take((last - first) as usize).eq(first + 1..=last));
}

#[test]
fn readers_that_never_read_hold_up_no_decision_and_are_limited() {
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let stage = Stage::running(
        &[],
        &format!(
            "[[webhooks]]\nurl = \"http://{}/\"",
            deaf.local_addr().unwrap()
        ),
    );
    let request = format!(
        "GET /v1/events/stream?after=0 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {READ_TOKEN}\r\n\r\n"
    );
    let connect = |_| {
        let mut stream = TcpStream::connect(stage.address()).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream.peek(&mut [0]).unwrap();
        stream
    };
    let streams: Vec<_> = (0..64).map(connect).collect();
    assert_eq!(stage.ask("/v1/events/stream").status(), 429);
    let decided = stage.events("decided").len();
    wait_for("more decisions", || {
        (stage.events("decided").len() > decided + 5).then_some(())
    });
    drop(streams);
    wait_for("a free stream", || {
        (stage.ask("/v1/events/stream").status() == 200).then_some(())
    });
}

#[test]
fn a_patch_needs_the_admin_token_and_good_values_and_survives_a_kill() {
    let mut stage = Stage::running(&[], "");
    let patch = |token, body: Value| {
        stage
            .request(Method::PATCH, "/v1/groups/web")
            .bearer_auth(token)
            .json(&body)
    };
    let status =
        |request: reqwest::blocking::RequestBuilder| request.send().unwrap().status().as_u16();
    assert_eq!(
        status(stage.request(Method::PATCH, "/v1/groups/web").body("{}")),
        401
    );
    assert_eq!(status(patch(READ_TOKEN, json!({ "max": 9 }))), 403);
    assert_eq!(
        status(patch(ADMIN_TOKEN, json!({ "max": 9 })).header("If-Match", "\"0\"")),
        412
    );
    assert_eq!(
        status(patch(ADMIN_TOKEN, json!({ "seed": "x".repeat(70_000) }))),
        413
    );
    let refused = patch(ADMIN_TOKEN, json!({ "max": "many", "colldown": "5m" }))
        .send()
        .unwrap();
    assert_eq!(
        (
            refused.status().as_u16(),
            refused.headers()["content-type"].as_bytes()
        ),
        (422, &b"application/problem+json"[..])
    );
    let errors = refused.json::<Value>().unwrap()["errors"].take();
    assert_eq!(
        [&errors[0]["field"], &errors[1]["field"]],
        ["max", "colldown"]
    );
    assert_eq!(status(patch(ADMIN_TOKEN, json!({ "max": 9 }))), 200);
    stage.kill();
    stage.start();
    assert_eq!(stage.get("/v1/groups/web")["settings"]["max"], 9);
}

#[test]
fn a_bad_query_gets_a_4xx_that_names_the_cause() {
    let stage = Stage::running(&[], "");
    for (path, status, words) in [
        ("/v1/events?limit=1001", 400, "1 to 1000"),
        ("/v1/events?afer=1", 400, "afer"),
        ("/v1/events?type=decide", 400, "did you mean \"decided\""),
        ("/v1/groups/web/explain?at=soon", 400, "not a time"),
        ("/v1/groups/web/explain?at=2001-01-01", 404, "begins at 20"),
        ("/v1/groups/wbe/timeline", 404, "did you mean \"web\""),
        ("/v1/projects/shop", 404, "no project"),
    ] {
        let problem = stage.get(path);
        assert!(
            problem["status"] == status && problem["detail"].as_str().unwrap().contains(words),
            "{path}: {problem}"
        );
    }
    let page = stage.get("/v1/events?after=2&limit=3");
    assert_eq!(
        [
            &page["events"][0]["seq"],
            &page["events"][2]["seq"],
            &page["next"]
        ],
        [3, 5, 5]
    );
}

#[test]
fn answers_are_the_same_with_the_daemon_running_and_stopped() {
    let mut stage = Stage::running(&[], "");
    let decision = wait_for("decisions", || {
        stage
            .events("decided")
            .get(3)
            .map(|_| stage.events("decided")[1].clone())
    });
    let (at, seq) = (
        decision["at"].as_str().unwrap(),
        decision["seq"].to_string(),
    );
    let questions = [
        ["explain", "web", "--at", at],
        ["explain", "web", "--seq", &seq],
        ["timeline", "web", "--until", at],
    ];
    let running = questions.map(|question| stage.json(&question));
    assert_eq!(running[0], running[1]);
    assert_eq!(
        running[0],
        stage.get(&format!("/v1/groups/web/explain?at={at}"))
    );
    stage.run(&["log", "export", "while-running.backup"]).ok();
    stage.stop();
    assert_eq!(questions.map(|question| stage.json(&question)), running);
    stage
        .run(&["log", "restore", "while-running.backup"])
        .refused(1, "never overwritten");
    std::fs::rename(stage.path("data"), stage.path("aside")).unwrap();
    stage.run(&["log", "restore", "while-running.backup"]).ok();
    assert_eq!(questions.map(|question| stage.json(&question)), running);
}

#[test]
fn an_order_takes_each_field_under_one_name() {
    let stage = Stage::running(&[], "");
    for (order, body, name) in [
        ("scale", json!({ "servers": 3 }), "size"),
        ("freeze", json!({ "duration": "20m" }), "for"),
    ] {
        let request = stage.request(Method::POST, &format!("/v1/groups/web/{order}"));
        let answer = request.bearer_auth(ADMIN_TOKEN).json(&body).send().unwrap();
        assert!(answer.status().is_client_error());
        let problem = answer.text().unwrap();
        assert!(problem.contains(&format!("`{name}`")), "{problem}");
    }
    assert_eq!(stage.events("order_given"), [] as [Value; 0]);
}
