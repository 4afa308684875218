//! Runs the manual's own commands.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::stage::{LIVE, Stage, files};

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The page's code blocks in one language.
pub fn blocks(name: &str, language: &str) -> Vec<String> {
    let text = page(name);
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
    follow_until(page, usize::MAX)
}

/// Runs so many of the page's commands on a live group.
fn follow_until(page: &str, steps: usize) -> Stage {
    let stage = Stage::running(
        &["--boot-time", "20s"],
        &format!("{LIVE}min = 3\nmax = 10\nwarm_up = \"0s\""),
    );
    stage.await_group("a managed server", |group| group["counted"] == 3);
    for command in commands(page).iter().take(steps) {
        run(&stage, command);
    }
    stage
}

#[test]
fn the_page_on_hooks_runs_them() {
    let mut stage = Stage::with_cloud(&["--boot-time", "20s"]);
    let page = "reference/hooks.md";
    stage.write(
        "tidemark.toml",
        &format!("listen = \"127.0.0.1:0\"\n{}", blocks(page, "toml")[0]),
    );
    stage.write("cloud-init.yaml.j2", &blocks(page, "yaml")[0]);
    stage.script("mint-key", "echo '{\"join_key\": \"minted\"}'");
    stage.script("deploy", "echo $TIDEMARK_SERVER_NAME >>deployed");
    stage.start();
    stage.await_group("a managed server", |group| group["counted"] == 3);

    let created = stage.created();
    assert!(created[0]["user_data"].as_str().unwrap().contains("minted"));
    assert_eq!(stage.read("deployed").lines().count(), 1);
}

#[test]
fn the_page_on_deploying_replaces_the_servers() {
    let created = follow("deploying.md").created();
    assert!(!created[0]["deleted"].is_null() && created[0]["image"] != created[1]["image"]);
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

#[test]
fn the_page_on_auditing_reads_the_demos_log() {
    let stage = Stage::empty();
    stage.run(&["demo", "--days", "1", "--folder", "."]).ok();

    for command in commands("auditing.md").iter().filter(|it| it[0] != "tail") {
        run(&stage, command);
    }
}

#[test]
fn the_page_on_backups_brings_the_log_back() {
    let mut stage = follow_until("backup.md", 1);
    stage.stop();
    let steps = commands("backup.md");
    std::fs::rename(stage.path("data"), stage.path("data.old")).unwrap();

    run(&stage, &steps[1]);
    stage.start();

    assert!(run(&stage, &steps[2]).contains("web-"));
    assert!(!stage.events("server_requested").is_empty());
}

#[test]
fn the_pages_on_trying_a_policy_preview_and_simulate() {
    let stage = follow_until("policies.md", 1);
    stage.write("load.csv", &blocks("reference/simulating.md", "csv")[0]);

    run(&stage, &commands("reference/simulating.md")[0]);

    assert!(stage.read("minutes.csv").starts_with("timestamp,demand"));
}

#[test]
fn every_file_in_the_manual_is_valid() {
    let stage = Stage::empty();
    let group = "[groups.web]\nload_balancer = \"web-lb\"\n";
    for page in [
        "reference/auto.md",
        "reference/configuration.md",
        "reference/events.md",
        "known-peak.md",
        "reference/metrics.md",
    ] {
        for block in blocks(page, "toml") {
            let file = match (block.contains("[groups."), block.starts_with("auto =")) {
                (true, _) => block,
                (false, true) => format!("{group}preset = \"auto\"\n{block}"),
                (false, false) => format!("{group}{block}"),
            };
            stage.write("tidemark.toml", &file);
            stage.run(&["check", "--offline"]).ok();
        }
    }
}

/// As GitHub makes them from the headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |letter: char| letter.is_alphanumeric() || " -_".contains(letter);
        words
            .replace(|letter| !is_kept(letter), "")
            .replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_its_page_and_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = ["docs", "docs/reference", "docs/internals"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(root.join(folder)).unwrap())
        .map(|it| it.unwrap().path());
    let others = ["README.md", "ARCHITECTURE.md", "CHANGELOG.md"].map(|name| root.join(name));
    let (mut links, mut broken) = (0, Vec::new());
    for path in pages.chain(others).filter(|it| it.is_file()) {
        let text = std::fs::read_to_string(&path).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .map(|it| it.split(')').next().unwrap());
        for link in targets.filter(|it| !it.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.parent().unwrap().join(file),
            };
            let has_heading =
                || anchors(&std::fs::read_to_string(&target).unwrap()).contains(&anchor.into());
            if !target.exists() || !(anchor.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", path.display()));
            }
            links += 1;
        }
    }

    assert!(links > 100);
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The texts in quotes that the readers of the file pass first to a method of their table.
fn keys_that_are_read() -> BTreeSet<String> {
    let methods = "value has get get_quietly text texts flag count quantity port amount span choice table tables url";
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sources = ["actors/settings/src", "bin/tidemark/config"].map(|it| files(&root.join(it)));
    let mut keys = BTreeSet::new();
    for source in sources.into_iter().flat_map(BTreeMap::into_values) {
        let source = String::from_utf8(source).unwrap();
        let code: String = source
            .split("#[cfg(test)]")
            .next()
            .unwrap()
            .split_whitespace()
            .collect();
        for method in methods.split(' ') {
            let calls = code
                .split(&format!(".{method}(\""))
                .skip(1)
                .map(str::to_owned)
                .collect::<Vec<_>>();
            keys.extend(
                calls
                    .iter()
                    .filter_map(|rest| rest.split('"').next())
                    .map(str::to_owned),
            );
        }
    }
    keys
}

#[test]
fn the_reference_of_keys_has_every_key_that_is_read() {
    let reference = page("reference/configuration.md");
    let code = reference.split('`').skip(1).step_by(2);
    let named: BTreeSet<&str> = code
        .flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .collect();

    let keys = keys_that_are_read();

    assert!(keys.len() > 60);
    let missing: Vec<_> = keys
        .iter()
        .filter(|key| !named.contains(key.as_str()))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn every_key_of_a_group_in_the_reference_is_known() {
    let (stage, reference) = (Stage::empty(), page("reference/configuration.md"));
    for (heading, prefix) in [
        ("## `[groups.NAME]`", ""),
        ("## `[groups.NAME.template]`", "template."),
    ] {
        let section = reference
            .split(heading)
            .nth(1)
            .unwrap()
            .split("\n## ")
            .next()
            .unwrap();
        let cells = section.lines().filter_map(|row| row.split('|').nth(1));
        let keys = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
        let lines: String = keys.map(|key| format!("{prefix}{key} = [[]]\n")).collect();
        stage.write("tidemark.toml", &format!("[groups.web]\n{lines}"));

        let refusal = stage.run(&["check", "--offline"]).err;

        assert!(
            refusal.contains("is not valid") && !refusal.contains("unknown key"),
            "{refusal}"
        );
    }
}
