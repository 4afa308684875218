//! Runs the manual's own commands.

use crate::stage::{LIVE, Stage};

/// Every line of the page's `sh` blocks that calls `tidemark`, but for the daemon itself.
pub fn commands(page: &str) -> Vec<Vec<String>> {
    let text =
        std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let calls = blocks
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix("tidemark "))
        .filter(|call| *call != "run");
    let all: Vec<_> = calls
        .map(|call| shlex::split(call.split(" | ").next().unwrap()).unwrap())
        .collect();
    assert!(!all.is_empty(), "{page} has no command");
    all
}

pub fn run(stage: &Stage, command: &[String]) -> String {
    stage
        .run(&command.iter().map(String::as_str).collect::<Vec<_>>())
        .ok()
}

fn follow(page: &str) -> Stage {
    let stage = Stage::running(
        &["--boot-time", "20s"],
        &format!("{LIVE}min = 3\nmax = 10\nwarm_up = \"0s\""),
    );
    stage.await_group("a managed server", |group| group["counted"] == 3);
    commands(page)
        .iter()
        .for_each(|command| _ = run(&stage, command));
    stage
}

#[test]
fn the_page_on_deploying_renews_the_servers() {
    let stage = follow("deploying.md");
    let created = stage.created();
    assert!(!created[0]["deleted"].is_null() && created[0]["image"] != created[1]["image"]);
}

#[test]
fn the_page_on_a_known_peak_grows_the_group() {
    assert!(follow("known-peak.md").created().len() > 1);
}

#[test]
fn the_page_on_leaving_ends_in_observe_mode() {
    assert_eq!(
        follow("leaving.md").get("/v1/groups/web")["mode"],
        "observe"
    );
}
