//! What names a file, a variable, a program or a host comes from the configuration file alone.

use std::collections::BTreeSet;
use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};
use tidemark_events::Keys;

use crate::stage::{ADMIN_TOKEN, LIVE, Stage, TOKEN, files, wait_for};

/// Keys that take any text, and name nothing of the daemon's host.
const HARMLESS: &[&str] = &[
    // Names that are looked up at Hetzner.
    "load_balancer",
    "members",
    "seed",
    "template.image",
    "template.image_selector",
    "template.server_type",
    "template.location",
    "template.locations",
    "template.fallback.0.server_type",
    "template.fallback.0.location",
    "template.networks",
    "template.firewalls",
    "template.ssh_keys",
    "template.placement_group",
    // Sent to a server of the group, or to a source that the file names.
    "template.labels.mine",
    "ready.path",
    "drain.path",
    "busy.path",
    "busy.query",
    "busy.label",
    "metrics.mine.query",
];

fn patch(stage: &Stage, keys: &Value) -> (u16, Value) {
    let request = stage.request(Method::PATCH, "/v1/groups/web");
    let answer = request.bearer_auth(ADMIN_TOKEN).json(keys).send().unwrap();
    (answer.status().as_u16(), answer.json().unwrap())
}

/// A part `0` of the path is a list's first entry.
fn nested(path: &str, value: Value) -> Value {
    path.rsplit('.').fold(value, |inner, key| match key {
        "0" => json!([inner]),
        key => json!({ key: inner }),
    })
}

fn field_of(path: &str) -> String {
    path.replace(".0", "[0]")
}

/// A key that the reader of settings knows is a text in its source.
fn words_in_the_readers_source() -> BTreeSet<String> {
    let source = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("actors/settings/src"));
    let is_word = |text: &&str| {
        !text.is_empty()
            && text
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let texts = source
        .values()
        .flat_map(|bytes| str::from_utf8(bytes).unwrap().split('"'));
    texts
        .filter(is_word)
        .filter(|it| *it != "0")
        .map(str::to_owned)
        .collect()
}

fn is_unknown(preset: &str, path: &str) -> bool {
    let mut keys = nested(path, json!(1));
    keys["preset"] = preset.into();
    let keys: Keys = serde_json::from_value(keys).unwrap();
    let problems = tidemark_settings::resolve(&keys, &["default".into()], None)
        .err()
        .unwrap_or_default();
    let mut of_it = problems.iter().filter(|it| it.field == field_of(path));
    of_it.any(|it| it.message.starts_with("unknown key"))
}

/// Every key under `prefix`, found by asking the reader about each word.
fn walk(preset: &str, prefix: &str, words: &BTreeSet<String>, found: &mut BTreeSet<String>) {
    let is_table = |path: &str| is_unknown(preset, &format!("{path}.no_such_key"));
    for word in words {
        let path = format!("{prefix}{word}");
        if is_unknown(preset, &path) {
            continue;
        }
        for table in [path.clone(), format!("{path}.0")] {
            if is_table(&table) {
                walk(preset, &format!("{table}."), words, found);
            }
        }
        found.insert(path);
    }
}

#[test]
fn no_key_that_a_token_can_set_takes_a_file_a_variable_a_program_or_a_host() {
    let (words, mut keys) = (words_in_the_readers_source(), BTreeSet::new());
    for preset in ["balanced", "custom", "target", "usage", "auto", "queue"] {
        // The user chooses the names in `metrics` and `labels`.
        for prefix in ["", "metrics.memory.", "metrics.mine."] {
            walk(preset, prefix, &words, &mut keys);
        }
    }
    keys.insert("template.labels.mine".into());
    for key in HARMLESS.iter().chain(&["hooks", "schedules.0.timezone"]) {
        assert!(keys.contains(*key), "the walk missed {key}");
    }

    let stage = Stage::running(
        &[],
        "template.image = 'debian-13'\nbusy = { prometheus = 'main', query = 'up' }\n\
         metrics.mine = { prometheus = 'main', query = 'up' }\n\
         [prometheus.main]\nurl = 'http://127.0.0.1:1'",
    );
    let values = [
        json!("tidemark.toml"),
        json!("/etc/hostname"),
        json!("HCLOUD_TOKEN"),
        json!("http://127.0.0.1:2"),
        json!(["/bin/true"]),
    ];
    for key in keys.iter().filter(|key| !HARMLESS.contains(&key.as_str())) {
        for value in &values {
            let (status, answer) = patch(&stage, &nested(key, value.clone()));
            assert_eq!(status, 422, "{key} = {value}");
            // Not for the lack of some other key.
            let field = field_of(key);
            let is_of_it = |it: &Value| {
                let refused = it["field"].as_str().unwrap();
                field.starts_with(refused)
            };
            let problems = answer["errors"].as_array().unwrap();
            assert!(problems.iter().any(is_of_it), "{key} = {value}: {answer}");
        }
    }
}

#[test]
fn a_token_chooses_only_among_the_files_that_the_configuration_names() {
    let mut stage = Stage::with_cloud(&[]);
    let other = "[groups.other]\nmembers = 'role=none'\n\
                 template = { image = 'debian-13', user_data_file = 'named.yaml' }";
    stage.write("token", TOKEN);
    stage.write("named.yaml", "#cloud-config\n");
    stage.configure(&format!("{LIVE}{other}"));
    stage.start();
    for key in ["user_data_file", "user_data_template"] {
        let ran = stage.run(&["set", "web", &format!("template.{key}=token")]);
        ran.refused(2, "the configuration file does not name token");
    }
    stage
        .run(&["set", "web", "template.user_data_file=named.yaml", "min=3"])
        .ok();
    let server = wait_for("a server", || stage.created().pop());
    assert_eq!(server["user_data"], "#cloud-config\n");

    // The log now names a file that the configuration does not, as one of release 0.2 may.
    stage.stop();
    stage.configure(LIVE);
    stage.start();
    stage.run(&["set", "web", "min=4"]).ok();
    stage.await_group("the hold-back", |group| {
        group["hold_backs"][0]["cap"] == "template"
            && group["troubles"]
                .to_string()
                .contains("does not name named.yaml")
    });
    assert_eq!(stage.created().len(), 1);
}
