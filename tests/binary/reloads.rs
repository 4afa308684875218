//! A file that is broken, or at odds with the log.

use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::{ADMIN_TOKEN, LIVE, Stage, finish, wait_for};

const GROUP: &str = "listen = \"127.0.0.1:0\"\n[groups.web]\nload_balancer = \"web-lb\"\n";

fn warning<'a>(group: &'a Value, code: &str) -> Option<&'a str> {
    let mut warnings = group["warnings"].as_array()?.iter();
    warnings.find(|it| it["code"] == code)?["text"].as_str()
}

#[track_caller]
fn await_failed_reload(stage: &Stage, words: &str) {
    stage.signal("HUP");
    stage.await_group(words, |group| {
        warning(group, "reload_failed").is_some_and(|text| text.contains(words))
    });
}

#[track_caller]
fn assert_commands_reach_the_daemon(stage: &Stage) {
    for command in [
        &["status"][..],
        &["events"],
        &["set", "web", "max=9"],
        &["freeze", "web", "--for", "1h"],
    ] {
        let ran = stage.run(command);
        assert!(
            ran.err.starts_with("warning: tidemark.toml, line"),
            "{}",
            ran.err
        );
        ran.ok();
    }
}

#[test]
fn a_broken_file_keeps_no_command_from_the_daemon_and_its_reload_is_a_warning() {
    let mut stage = Stage::running(&[], "");
    for (text, words) in [
        (format!("{GROUP}max = = 3"), "line 4: not valid TOML"),
        (format!("colour = 1\n{GROUP}"), "colour: unknown key"),
    ] {
        stage.write("tidemark.toml", &text);
        assert_commands_reach_the_daemon(&stage);
        for command in ["diff", "reload"] {
            let said = stage.run(&[command]).err;
            assert_eq!(said.matches(words).count(), 1, "{said}");
        }
        await_failed_reload(&stage, words);
        let raised = Value::from(stage.events("warning_raised")).to_string();
        assert!(raised.contains(words), "{raised}");
    }

    stage.configure("");
    stage.signal("HUP");
    stage.await_group("the warning to end", |group| {
        warning(group, "reload_failed").is_none()
    });

    stage.stop();
    stage.write("tidemark.toml", "data_dir = = 3");
    stage.run(&["status"]).refused(2, "not valid TOML");
}

#[test]
fn a_data_folder_elsewhere_is_found_even_if_its_own_line_is_broken() {
    let mut stage = Stage::with_cloud(&[]);
    std::fs::create_dir(stage.path("etc")).unwrap();
    stage.write(
        "etc/tidemark.toml",
        &format!("data_dir = \"../data\"\n{GROUP}"),
    );
    let file = ("TIDEMARK_CONFIG", "etc/tidemark.toml".into());
    stage.variables.push(file);
    stage.start();

    for top in [
        "data_dir = \"../data\"\ncolour = 1",
        "max = = 3\ndata_dir = '../data' # the log",
        "\"data_dir\"=\"../data\"\nmax = = 3",
        "data_dir = \"../data",
        "data_dir = ../data # the log",
        "data_dir \"../data\"",
        "data_dir: ../data",
    ] {
        stage.write("etc/tidemark.toml", &format!("{top}\n{GROUP}"));
        let ran = stage.run(&["freeze", "web", "--for", "1h"]);
        assert_eq!(ran.code, Some(0), "{top}: {}", ran.err);
    }
}

#[test]
fn a_file_that_conflicts_with_an_earlier_set_starts_on_the_settings_in_force() {
    let mut stage = Stage::running(&[], "");
    stage.run(&["set", "web", "max=3"]).ok();
    stage.stop();
    stage.configure("min = 4");
    stage.start();

    let group = stage.get("/v1/groups/web");
    let text = warning(&group, "file_conflict").unwrap();
    assert!(text.contains("min (4) is above max (3)"), "{text}");
    assert_eq!(
        [&group["settings"]["min"], &group["settings"]["max"]],
        [2, 3]
    );

    let group = stage.json(&["set", "web", "--reset"]);
    assert_eq!(warning(&group, "file_conflict"), None);
    assert_eq!(group["settings"]["min"], 4);
}

#[test]
fn no_route_moves_a_group_away_from_its_managed_servers() {
    let file = |project: &str, members: &str| {
        format!(
            "listen = \"127.0.0.1:0\"\n[projects.shop]\n[projects.other]\n[groups.web]\n\
             project = \"{project}\"\nmembers = \"{members}\"\nseed = \"web-1\"\nmin = 3\n{LIVE}"
        )
    };
    let mut stage = Stage::with_cloud(&[]);
    stage.write("tidemark.toml", &file("shop", "role=web"));
    stage.start();
    wait_for("a managed server", || stage.events("server_created").pop());
    let settings = stage.get("/v1/groups/web")["settings"].clone();
    let moves = [
        ("project", "other", file("other", "role=web")),
        ("members", "role=api", file("shop", "role=api")),
    ];

    for (key, value, file) in &moves {
        let set = stage.run(&["set", "web", &format!("{key}={value}")]);
        set.refused(2, &format!("{key}: "));
        let patch = stage.request(Method::PATCH, "/v1/groups/web");
        let patch = patch.bearer_auth(ADMIN_TOKEN).json(&json!({ *key: value }));
        let answer = patch.send().unwrap();
        assert_eq!(answer.status(), 422);
        assert_eq!(answer.json::<Value>().unwrap()["errors"][0]["field"], *key);
        stage.write("tidemark.toml", file);
        await_failed_reload(&stage, &format!("{key}: cannot change"));
    }
    assert_eq!(stage.get("/v1/groups/web")["settings"], settings);

    stage.stop();
    for (key, _, file) in &moves {
        stage.write("tidemark.toml", file);
        let start = finish(&mut stage.daemon_command());
        start.refused(2, &format!("{key}: cannot change"));
    }
}
