//! An order does what its confirmation said, and `check` refuses what cannot be ordered.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::{ADMIN_TOKEN, LIVE, Process, Stage, released_binary, wait_for};

/// The group never shrinks by itself, so only orders remove its servers.
fn with_managed_servers(count: u64) -> Stage {
    let size = 2 + count;
    let keys = format!(
        "{LIVE}min = {size}\nmax = 8\nwarm_up = \"0s\"\npreset = \"custom\"\n\
         scale_out = [{{ metric = \"cpu\", above = 90, window = \"2m\" }}]\n"
    );
    let stage = Stage::running(&["--boot-time", "10s"], &keys);
    stage.await_group("its servers", |group| group["counted"] == size);
    stage.run(&["set", "web", "min=2"]).ok();
    stage
}

fn scale(stage: &Stage, query: &str, body: Value) -> (u16, Value) {
    let request = stage.request(Method::POST, &format!("/v1/groups/web/scale{query}"));
    let answer = request.bearer_auth(ADMIN_TOKEN).json(&body).send().unwrap();
    (answer.status().as_u16(), answer.json().unwrap())
}

fn maintain(stage: &Stage, server: &str, on_or_off: &str) {
    stage.run(&["maintenance", "web", server, on_or_off]).ok();
}

/// In the order of their removal.
fn await_removed(stage: &Stage, count: usize) -> Vec<String> {
    let removals = wait_for("removals", || {
        Some(stage.events("removal_started")).filter(|all| all.len() >= count)
    });
    let name = |it: &Value| it["server"]["name"].as_str().unwrap().to_owned();
    removals.iter().map(name).collect()
}

#[test]
fn a_plan_is_carried_out_or_refused_and_an_order_needs_none() {
    let stage = with_managed_servers(3);
    let (_, shown) = scale(&stage, "?dry_run=true", json!({ "size": 4 }));
    let named = shown["deletes"][0].as_str().unwrap();
    let confirmed = json!({ "size": 4, "plan": shown["plan"] });

    maintain(&stage, named, "on");
    assert_eq!(scale(&stage, "", confirmed.clone()).0, 409);
    maintain(&stage, named, "off");
    let another_size = json!({ "size": 3, "plan": shown["plan"] });
    assert_eq!(scale(&stage, "", another_size).0, 409);
    assert_eq!(scale(&stage, "", confirmed).0, 200);
    assert_eq!(await_removed(&stage, 1), [named]);

    let (_, receipt) = scale(&stage, "", json!({ "size": 3 }));
    assert_eq!(await_removed(&stage, 2)[1], receipt["deletes"][0]);

    let said = stage.run(&["set", "web", "max=2"]).ok();
    let last = &await_removed(&stage, 3)[2];
    assert!(
        said.contains(&format!("\n{last} will be removed")),
        "{said}"
    );
}

#[test]
fn a_terminal_asks_again_when_the_named_server_can_no_longer_go() {
    let stage = with_managed_servers(2);
    let mut command = stage.on_terminal(&["scale", "web", "3"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut terminal = Process(command.spawn().unwrap());
    let mut keyboard = terminal.0.stdin.take().unwrap();
    let mut screen = BufReader::new(terminal.0.stdout.take().unwrap()).lines();
    let mut asked_about = || {
        let question = screen
            .by_ref()
            .map(Result::unwrap)
            .find(|it| it.contains("Go ahead?"));
        let question = question.expect("it did not ask");
        question.split(['(', ')']).nth(1).unwrap().to_owned()
    };

    let first = asked_about();
    maintain(&stage, &first, "on");
    keyboard.write_all(b"y\n").unwrap();
    let second = asked_about();
    assert_ne!(first, second);
    assert_eq!(stage.events("removal_started"), [] as [Value; 0]);
    keyboard.write_all(b"y\n").unwrap();

    assert!(terminal.0.wait().unwrap().success());
    assert_eq!(await_removed(&stage, 1), [second]);
}

#[test]
fn a_replace_that_is_ended_renews_no_more_servers() {
    let stage = with_managed_servers(2);
    // The first new server cannot serve before the replace is ended, however slow this test is.
    let slow = ["set", "web", "template.image=ubuntu-24.04", "warm_up=30m"];
    stage.run(&slow).ok();
    stage.run(&["replace", "web", "--yes"]).ok();
    wait_for("a new server", || stage.created().get(2).cloned());

    let said = stage.run(&["replace", "web", "--end"]).ok();
    assert!(said.contains("no more servers are replaced"), "{said}");
    stage.run(&["set", "web", "warm_up=0s"]).ok();
    stage.await_group("the new server", |group| group["counted"] == 5);
    let decided = stage.events("decided").len();
    wait_for("a decision", || {
        stage.events("decided").get(decided).cloned()
    });

    assert_eq!(stage.created().len(), 3);
    assert_eq!(stage.events("removal_started"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs the binary of release 0.1 in RELEASE_0_1"]
fn the_releases_commands_ask_for_an_upgrade_and_change_nothing() {
    let mut stage = with_managed_servers(1);
    stage.program = released_binary("RELEASE_0_1");
    stage.run(&["set", "web", "max=7"]).refused(1, "upgrade");
    assert_ne!(stage.get("/v1/groups/web")["settings"]["max"], 7);
}

#[test]
fn check_refuses_a_choice_that_can_never_give_a_server() {
    let stage = Stage::with_cloud(&["--fault", "large-snapshot"]);
    for (template, words) in [
        (
            r#"image = "debian-13", fallback = [{ location = "ash" }]"#,
            "ash is in the network zone us-east",
        ),
        (
            r#"image = "ubuntu-24.04", fallback = [{ server_type = "cax11" }]"#,
            "is for the x86 architecture",
        ),
        (
            r#"image_selector = "app=web", fallback = [{ server_type = "cx33" }]"#,
            "needs a disk of 60 GB, and cx23 has 40 GB",
        ),
    ] {
        stage.configure(&format!("mode = \"live\"\ntemplate = {{ {template} }}"));
        let check = stage.run(&["check"]);
        let mut failures = check.out.lines().filter(|it| it.starts_with("failed"));
        assert!(failures.any(|it| it.contains(words)), "{}", check.out);
        assert_eq!(check.code, Some(1));
    }
    assert_eq!(stage.created(), [] as [Value; 0]);
}
