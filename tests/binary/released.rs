//! What users came to rely on in a release is still there. The lists in `tests/fixtures/released`
//! may grow, but no line may leave them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::stage::{READ_TOKEN, Stage, fixture, released_binary, wait_for};

type Names = BTreeSet<String>;

fn listed(list: &str) -> Names {
    let text = std::fs::read_to_string(fixture("released").join(list)).unwrap();
    text.lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_none_is_gone(list: &str, today: &Names) {
    let released = listed(list);
    assert!(!released.is_empty(), "{list} is empty");
    let gone: Vec<_> = released.difference(today).collect();
    assert!(gone.is_empty(), "gone from {list}: {gone:#?}");
}

fn stage_of(program: impl Into<PathBuf>) -> Stage {
    let mut stage = Stage::empty();
    stage.program = program.into();
    stage
}

/// `command` and every command under it, each also with each of its flags.
fn commands(stage: &Stage, command: &[&str]) -> Names {
    let help = stage.run(&[command, &["-h"]].concat()).ok();
    let name = [&["tidemark"], command].concat().join(" ");
    // A description that wraps is indented further than any flag.
    let flags = help
        .lines()
        .filter(|line| line.starts_with("  -") || line.starts_with("      --"))
        .flat_map(|line| line.split_whitespace().take_while(|it| it.starts_with('-')))
        .map(|flag| format!("{name} {}", flag.trim_end_matches(',')));
    let below = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|word| !["", "help"].contains(word))
        .flat_map(|word| commands(stage, &[command, &[word]].concat()));
    flags.chain(below).chain([name.clone()]).collect()
}

/// The binary cannot list its keys, so it is asked about each. The made-up key beside it shows that
/// the table was read at all.
fn knows_key(stage: &Stage, key: &str) -> bool {
    let path: Vec<&str> = key.split('.').collect();
    let (last, tables) = path.split_last().unwrap();
    let nest = |inner: Value, table: &&str| match table.strip_suffix("[0]") {
        Some(list) => json!({ list: [inner] }),
        None => json!({ *table: inner }),
    };
    let innermost = json!({ *last: "?", "made_up": "?" });
    let mut file = tables.iter().rev().fold(innermost, nest);
    match tables {
        ["groups", group, "scale_out[0]" | "scale_in[0]"] => {
            file["groups"][group]["preset"] = json!("custom");
        }
        ["groups", group, preset @ ("target" | "usage" | "auto")] => {
            file["groups"][group]["preset"] = json!(preset);
        }
        _ => {}
    }
    stage.write("tidemark.toml", &toml::to_string(&file).unwrap());
    let refusal = stage.run(&["check"]).err;
    let is_unknown = |key| refusal.contains(&format!("{key}: unknown key"));
    is_unknown("made_up") && !is_unknown(key)
}

fn keys(stage: &Stage) -> Names {
    let known = |key: &String| knows_key(stage, key);
    listed("keys.txt").into_iter().filter(known).collect()
}

/// Each operation of the API's description, by its method and path.
fn operations(api: &Value) -> Vec<(String, &Value)> {
    let mut all = Vec::new();
    for (path, item) in api["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            if method != "parameters" {
                all.push((format!("{} {path}", method.to_uppercase()), operation));
            }
        }
    }
    all
}

/// Those that answer, among the described and the listed: the dashboard's are not described.
fn routes(stage: &Stage) -> Names {
    let api = stage.get("/openapi.json");
    let described = operations(&api).into_iter().map(|(route, _)| route);
    let answers = |route: &String| {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path
            .replace("projects/{name}", "projects/default")
            .replace("{name}", "web");
        // With this token an order is refused, and so changes nothing.
        let request = stage.request(method.parse().unwrap(), &path);
        let status = request.bearer_auth(READ_TOKEN).send().unwrap().status();
        ![404, 405].contains(&status.as_u16())
    };
    let candidates: Names = described.chain(listed("routes.txt")).collect();
    candidates.into_iter().filter(answers).collect()
}

/// By their place and not by their schema's name, which is no part of any answer.
fn add_described_fields(api: &Value, schema: &Value, place: &str, names: &mut Names) {
    if let Some(reference) = schema["$ref"].as_str() {
        return add_described_fields(api, api.pointer(&reference[1..]).unwrap(), place, names);
    }
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        let place = format!("{place}.{key}");
        add_described_fields(api, field, &place, names);
        names.insert(place);
    }
    if let Some(items) = schema.get("items") {
        add_described_fields(api, items, &format!("{place}[]"), names);
    }
    for key in ["allOf", "oneOf", "anyOf"] {
        for part in schema[key].as_array().into_iter().flatten() {
            add_described_fields(api, part, place, names);
        }
    }
}

fn api_fields(stage: &Stage) -> Names {
    let (api, mut names) = (stage.get("/openapi.json"), Names::new());
    for (route, operation) in operations(&api) {
        for parameter in operation["parameters"].as_array().into_iter().flatten() {
            let name = parameter["name"].as_str().unwrap();
            names.insert(format!("{route} parameter {name}"));
        }
        let responses = operation["responses"].as_object().unwrap().iter();
        let bodies = responses
            .filter(|(status, _)| status.starts_with('2') || route == "PATCH /v1/groups/{name}")
            .map(|(status, body)| (status.as_str(), body))
            .chain([("request", &operation["requestBody"])]);
        for (part, body) in bodies {
            for (_, content) in body["content"].as_object().into_iter().flatten() {
                let place = format!("{route} {part} ");
                add_described_fields(&api, &content["schema"], &place, &mut names);
            }
        }
    }
    names
}

fn add_fields(value: &Value, place: &str, names: &mut Names) {
    for (key, field) in value.as_object().into_iter().flatten() {
        let place = format!("{place}.{key}");
        add_fields(field, &place, names);
        names.insert(place);
    }
    for item in value.as_array().into_iter().flatten() {
        add_fields(item, &format!("{place}[]"), names);
    }
}

/// Of the commands that read a log, and of every event in it.
fn log_fields(stage: &Stage) -> Names {
    let mut names = Names::new();
    stage.configure("");
    for name in ["0.1/balanced", "0.1/orders", "0.1/troubles"] {
        stage.copy_data(name);
        for command in [
            "status",
            "timeline web",
            "explain web",
            "replay --verify",
            "log verify",
        ] {
            let answer = stage.json(&command.split(' ').collect::<Vec<_>>());
            add_fields(&answer, &format!("{command} "), &mut names);
        }
        for line in stage.run(&["events", "--output", "json"]).ok().lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            let place = format!("event {} ", event["type"].as_str().unwrap());
            add_fields(&event, &place, &mut names);
        }
        std::fs::remove_dir_all(stage.path("data")).unwrap();
    }
    names
}

/// Of the commands that work on a trace or on the cloud's history.
fn look_ahead_fields(stage: Stage) -> Names {
    let mut stage = stage.in_real_time();
    let row = |hour| format!("{},{}\n", 1_800_000_000 + hour * 3600, 1 + hour % 24 / 12);
    stage.write("load.csv", &(0..97).map(row).collect::<String>());
    stage.write("short.csv", &(11..14).map(row).collect::<String>());
    let cloud = "--trace load.csv --history 2d --peak-servers 2";
    stage.start_cloud(&cloud.split(' ').collect::<Vec<_>>());
    stage.configure("template = { image = \"debian-13\" }");
    stage.start();
    let mut names = Names::new();
    for command in [
        "check",
        "demo --trace short.csv --peak-servers 2 --days 1 --folder demo",
        "simulate load.csv --peak-servers 2",
        "report web",
        "preview web --set max=9",
        "tune load.csv --peak-servers 2",
    ] {
        let words: Vec<_> = command.split(' ').collect();
        add_fields(&stage.json(&words), &format!("{} ", words[0]), &mut names);
    }
    names
}

/// Each gauge, and each with each of its labels.
fn gauges(stage: &Stage) -> Names {
    let mut names = Names::new();
    let page = stage.ask("/metrics").text().unwrap();
    for sample in page.lines().filter(|line| !line.starts_with('#')) {
        let (name, rest) = sample.split_once(['{', ' ']).unwrap();
        let labels = rest.split(',').filter_map(|pair| pair.split_once('='));
        names.extend(labels.map(|(label, _)| format!("{name} {label}")));
        names.insert(name.into());
    }
    names
}

/// Some gauges exist only in trouble, so the group is held back, stale, warned and advised.
fn in_trouble(mut stage: Stage) -> Stage {
    stage.start_cloud(&["--load", "6"]);
    stage.configure(
        r#"mode = "live"
template = { image = "debian-13" }
cost_guard = { servers = 1, within = "24h" }
preset = "custom"
scale_out = [
  { metric = "cpu", above = 75, window = "1m" },
  { metric = "queue", above = 75, window = "1m" },
]
metrics.queue = { prometheus = "http://127.0.0.1:1", query = "jobs" }
schedules = [
  { at = "2020-01-01T00:00:00Z", duration = "1h", servers = 2 },
  { cron = "0 0 1 1 *", duration = "1m", servers = 5 },
]
"#,
    );
    stage.start();
    wait_for("every kind of trouble", || {
        let group = stage.get("/v1/groups/web");
        let kinds = ["hold_backs", "stale_metrics", "warnings", "advice"];
        (kinds.iter().all(|kind| group[kind].get(0).is_some())).then_some(())
    });
    stage
}

#[test]
fn no_command_or_flag_is_gone() {
    assert_none_is_gone("commands.txt", &commands(&Stage::empty(), &[]));
}

#[test]
fn no_key_is_gone() {
    assert_none_is_gone("keys.txt", &keys(&Stage::empty()));
}

#[test]
fn no_route_field_or_gauge_of_the_daemon_is_gone() {
    let stage = in_trouble(Stage::empty());
    assert_none_is_gone("gauges.txt", &gauges(&stage));
    assert_none_is_gone("routes.txt", &routes(&stage));
    assert_none_is_gone("api-fields.txt", &api_fields(&stage));
}

#[test]
fn no_field_of_a_command_or_an_event_is_gone() {
    assert_none_is_gone("log-fields.txt", &log_fields(&Stage::empty()));
    assert_none_is_gone("look-ahead-fields.txt", &look_ahead_fields(Stage::empty()));
}

#[test]
#[ignore = "adds what the binary in RELEASED_BINARY offers to the lists"]
fn add_a_release_to_the_lists() {
    let release = || stage_of(released_binary("RELEASED_BINARY"));
    assert_none_is_gone("keys.txt", &keys(&release()));
    let daemon = in_trouble(release());
    assert_none_is_gone("routes.txt", &routes(&daemon));
    for (list, names) in [
        ("gauges.txt", gauges(&daemon)),
        ("routes.txt", routes(&daemon)),
        ("api-fields.txt", api_fields(&daemon)),
        ("commands.txt", commands(&release(), &[])),
        ("log-fields.txt", log_fields(&release())),
        ("look-ahead-fields.txt", look_ahead_fields(release())),
    ] {
        let all = &listed(list) | &names;
        let text: String = all.into_iter().map(|name| name + "\n").collect();
        std::fs::write(fixture("released").join(list), text).unwrap();
    }
}
