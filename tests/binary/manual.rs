//! Runs the manual's own commands.

use crate::stage::{LIVE, Stage};

/// The page's code blocks in one language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text =
        std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let opening = format!("```{language}\n");
    let blocks = text.split(&opening).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().into())
        .collect()
}

/// Every line of the page's `sh` blocks that calls `tidemark`, but for the daemon itself.
pub fn commands(page: &str) -> Vec<Vec<String>> {
    let blocks = blocks(page, "sh");
    let calls = blocks
        .iter()
        .flat_map(|block| block.lines())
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
fn the_page_on_deploying_runs_its_hooks_and_renews_the_servers() {
    let mut stage = Stage::with_cloud(&["--boot-time", "20s"]);
    let page = "deploying.md";
    stage.write(
        "tidemark.toml",
        &format!("listen = \"127.0.0.1:0\"\n{}", blocks(page, "toml")[0]),
    );
    stage.write("cloud-init.yaml.j2", &blocks(page, "yaml")[0]);
    stage.script("mint-key", "echo '{\"join_key\": \"minted\"}'");
    stage.script("deploy", "echo $TIDEMARK_SERVER_NAME >>deployed");
    stage.start();
    stage.await_group("a managed server", |group| group["counted"] == 3);
    commands(page)
        .iter()
        .for_each(|command| _ = run(&stage, command));

    let created = stage.created();
    assert!(!created[0]["deleted"].is_null() && created[0]["image"] != created[1]["image"]);
    assert!(created[1]["user_data"].as_str().unwrap().contains("minted"));
    assert_eq!(stage.read("deployed").lines().count(), 2);
}

#[test]
fn the_page_on_terraform_scales_by_label() {
    let mut stage = Stage::with_cloud(&["--targeting", "selector", "--firewall-by-label"]);
    let page = "terraform.md";
    commands(page)
        .iter()
        .for_each(|command| _ = run(&stage, command));
    stage.write(
        "tidemark.toml",
        &format!("listen = \"127.0.0.1:0\"\n{}", blocks(page, "toml")[0]),
    );
    stage.start();
    stage.await_group("two managed servers", |group| group["counted"] == 4);

    for server in stage.created() {
        assert!(
            server["labels"]["role"] == "web" && server["location"] == "nbg1",
            "{server}"
        );
        assert!(
            server["unprotected"].as_array().unwrap().is_empty(),
            "{server}"
        );
    }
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

#[test]
fn the_page_on_cost_writes_a_bill() {
    assert!(follow("cost.md").read("bill.csv").contains("EUR"));
}
