//! No order or form writes a setting that its confirmation did not show.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::browsing::{Form, text_of};
use crate::dashboard::Visit;
use crate::stage::{ADMIN_TOKEN, LIVE, Process, Stage};

const ORDERS: &str = "/groups/web/orders";
const SETTINGS: &str = "/groups/web/settings";
const REPLACE: (&str, &str) = ("order", "replace");

/// Two own servers and two managed ones. It never shrinks by its load.
fn with_managed_servers() -> Stage {
    let keys = format!(
        "{LIVE}min = 4\nmax = 8\nwarm_up = \"0s\"\npreset = \"custom\"\n\
         scale_out = [{{ metric = \"cpu\", above = 90, window = \"2m\" }}]\n"
    );
    let stage = Stage::running(&["--boot-time", "10s"], &keys);
    stage.await_group("its servers", |group| group["counted"] == 4);
    stage.run(&["set", "web", "min=2"]).ok();
    stage
}

fn set(stage: &Stage, assignment: &str) {
    stage.run(&["set", "web", assignment]).ok();
}

/// Each setting in force, under its dotted key.
fn in_force(stage: &Stage) -> BTreeMap<String, Value> {
    fn flatten(key: String, value: &Value, into: &mut BTreeMap<String, Value>) {
        match value.as_object().filter(|it| !it.is_empty()) {
            Some(table) => table.iter().for_each(|(name, inner)| {
                let dot = if key.is_empty() { "" } else { "." };
                flatten(format!("{key}{dot}{name}"), inner, into)
            }),
            None => _ = into.insert(key, value.clone()),
        }
    }
    let mut all = BTreeMap::new();
    flatten(
        String::new(),
        &stage.get("/v1/groups/web")["settings"],
        &mut all,
    );
    all
}

/// Confirms, and holds what was written against what `shown` listed. Returns the keys written.
#[track_caller]
fn confirm_and_compare(stage: &Stage, admin: &Visit<'_>, shown: &Form) -> Vec<String> {
    let before = in_force(stage);
    let _ = shown.confirm(admin);
    let after = in_force(stage);
    let lines: Vec<String> = shown.html.split("<li").map(text_of_a_line).collect();
    let mut written: Vec<String> = before.keys().chain(after.keys()).cloned().collect();
    written.sort();
    written.dedup();
    written.retain(|key| before.get(key) != after.get(key));
    for key in &written {
        // `rate_cap` from a table to "off" is one line for three keys.
        let table = key.rsplit_once('.').map_or(&**key, |it| it.0);
        let is_its = |line: &&String| {
            [key, table]
                .iter()
                .any(|it| line.starts_with(&format!("{it} from ")))
        };
        let line = lines.iter().find(is_its);
        let line = line.unwrap_or_else(|| panic!("{key} was written, and not shown: {lines:?}"));
        for value in [&before, &after].into_iter().filter_map(|it| it.get(key)) {
            let plain = match value {
                Value::String(text) => text.clone(),
                Value::Number(number) => number.to_string(),
                _ => continue,
            };
            assert!(
                line.contains(&plain),
                "{key} has {plain}, and it said: {line}"
            );
        }
    }
    written
}

fn text_of_a_line(html: &str) -> String {
    text_of(html.split("</li>").next().unwrap())
}

#[test]
fn no_field_or_button_of_the_settings_writes_what_its_preview_did_not_show() {
    let keys = "mode = 'live'\ntemplate = { image = 'debian-13', locations = ['fsn1', 'nbg1'] }\n\
                metrics.jobs = { prometheus = 'http://127.0.0.1:1', query = 'jobs' }";
    let stage = Stage::running(&[], keys);
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    let edits: &[&[(&str, &str)]] = &[
        &[("mode", "paused")],
        &[("min", "1"), ("max", "9")],
        &[("preset", "aggressive")],
        &[("requests_per_server", "70"), ("scale_in_step", "2")],
        &[("cooldown", "7m"), ("warm_up", "4m")],
        &[
            ("rate_cap", "off"),
            ("cost_guard", "{ servers = 7, within = \"2h\" }"),
        ],
        &[("more", "heal_after=4m\nmetrics.memory={}")],
        &[("busy", "{ port = 8080, path = \"/jobs\" }")],
        &[("ephemeral", "true"), ("reuse", "false")],
        &[("ephemeral", ""), ("reuse", "")],
        &[
            ("template.keep_fallbacks", "true"),
            ("template.primary_ips", "pool=egress"),
        ],
        &[("template.primary_ips", "")],
        &[("drain_window", "9m"), ("monthly_ceiling", "90")],
        &[
            ("preset", "auto"),
            ("auto.metric", "cpu"),
            ("auto.limit", "71"),
            ("auto.allowance", "2"),
        ],
        &[
            ("preset", "target"),
            ("target.metric", "cpu"),
            ("target.value", "61"),
        ],
        &[
            ("preset", "queue"),
            ("queue.metric", "jobs"),
            ("queue.per_server", "3"),
            ("queue.spare", "1"),
            ("queue.delay", "20s"),
        ],
        &[
            ("preset", "usage"),
            ("usage.metric", "cpu"),
            ("usage.target", "62"),
        ],
        &[
            ("template.server_type", "cx33"),
            ("template.location", "hel1"),
        ],
        &[
            ("template.image_selector", "app=web"),
            ("template.image", ""),
        ],
        &[("template.image", "ubuntu-24.04")],
    ];
    stage.control("primary-ips?pool=egress");
    let mut untried = Form::open(&admin, SETTINGS, "settings").fields;
    untried.retain(|(name, _)| !edits.concat().iter().any(|it| it.0 == name));
    let untried: Vec<&str> = untried.iter().map(|it| &*it.0).collect();
    assert_eq!(
        untried,
        ["basis", "template.fallback", "metrics", "schedules"]
    );

    let save = |form: &Form, button: &str| {
        let shown = form.then(&admin, ("preview", button), "settings");
        let written = confirm_and_compare(&stage, &admin, &shown);
        assert!(!written.is_empty(), "nothing was saved: {}", shown.text());
    };
    let open = || Form::open(&admin, SETTINGS, "settings");
    for edit in edits {
        save(
            &edit
                .iter()
                .fold(open(), |form, (name, value)| form.with(name, value)),
            "",
        );
    }
    let metrics = open().fields.into_iter().find(|it| it.0 == "metrics");
    let metrics = metrics
        .unwrap()
        .1
        .replace(r#"query = "jobs""#, r#"query = "waiting""#);
    save(&open().with("metrics", &metrics), "");
    let form = open().then(&admin, ("add", "template.fallback"), "settings");
    save(&form.with("template.fallback[0].server_type", "cpx22"), "");
    let form = open().then(&admin, ("add", "schedules"), "settings");
    let row = [("cron", "0 9 1 1 *"), ("duration", "1h"), ("servers", "3")];
    let fill = |form: Form, (column, value)| form.with(&format!("schedules[0].{column}"), value);
    save(&row.into_iter().fold(form, fill), "");

    // A preview that someone else's change has overtaken writes nothing.
    for (form, button) in [(open().with("max", "12"), ""), (open(), "reset")] {
        let shown = form.then(&admin, ("preview", button), "settings");
        set(&stage, &format!("heal_after={}m", 10 + button.len()));
        assert_eq!(confirm_and_compare(&stage, &admin, &shown), [""; 0]);
    }
    save(&open(), "reset");
}

#[test]
fn no_order_writes_a_setting_that_its_confirmation_did_not_show() {
    let stage = with_managed_servers();
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    let page = admin.get(ORDERS).text().unwrap();
    let ids = [
        "scale", "freeze", "replace", "server", "deploy", "adopt", "retire",
    ];
    assert_eq!(page.matches("<form class=\"card\"").count(), ids.len());
    let managed = stage.created()[0]["name"].as_str().unwrap().to_owned();
    // The page stays open while someone else changes what it could write back.
    set(&stage, "template.image=ubuntu-24.04");

    let mut given = Vec::new();
    for id in ids {
        let form = match Form::on(ORDERS, &page, id) {
            form if id == "server" => form.with("server", &managed),
            form if id == "deploy" => form.with("release", "v2"),
            form => form,
        };
        for order in form.buttons("order") {
            if order == "replace" {
                // So that the renewal is still under way when it is ended.
                set(&stage, "warm_up=9h");
            }
            let page = form.press(&admin, ("order", &order));
            if !page.contains("Give this order?") {
                continue;
            }
            let shown = Form::on(ORDERS, &page, "confirmation");
            if id == "retire" {
                // It writes the mode, once its servers are gone.
                assert!(shown.text().contains("ends in observe mode"));
            } else {
                assert_eq!(
                    confirm_and_compare(&stage, &admin, &shown),
                    [""; 0],
                    "{order}"
                );
            }
            given.push(order);
        }
    }
    for order in [
        "scale",
        "scale-end",
        "freeze",
        "replace",
        "server-on",
        "retire",
    ] {
        assert!(
            given.iter().any(|it| it == order),
            "{order} is not in {given:?}"
        );
    }
    assert_eq!(in_force(&stage)["template.image"], "ubuntu-24.04");
}

#[test]
fn a_replace_asks_again_when_someone_has_saved_another_image() {
    let stage = with_managed_servers();
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    // Every server is outdated by this label, whatever the image.
    set(&stage, "template.labels.release=2");
    let form = Form::open(&admin, ORDERS, "replace");
    for (typed, theirs) in [
        ("", "ubuntu-24.04"),
        ("ubuntu-24.04", "debian-13"),
        ("ubuntu-24.04", "201"),
    ] {
        let shown = form
            .clone()
            .with("image", typed)
            .then(&admin, REPLACE, "confirmation");
        set(&stage, &format!("template.image={theirs}"));

        let again = text_of(&shown.confirm(&admin).unwrap_err());
        assert!(
            again.contains("the order was not given") && again.contains(theirs),
            "{again}"
        );
        assert_eq!(
            in_force(&stage)["template.image"]
                .to_string()
                .trim_matches('"'),
            theirs
        );
        assert_eq!(stage.events("order_given"), [] as [Value; 0]);
    }
    let shown = form
        .with("image", "ubuntu-24.04")
        .then(&admin, REPLACE, "confirmation");
    assert_eq!(
        confirm_and_compare(&stage, &admin, &shown),
        ["template.image"]
    );
    assert_eq!(stage.events("order_given").len(), 1);
}

#[test]
fn a_terminal_asks_again_when_someone_has_saved_another_image() {
    let stage = with_managed_servers();
    set(&stage, "template.labels.release=2");
    let mut command = stage.on_terminal(&["replace", "web"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut terminal = Process(command.spawn().unwrap());
    let mut keyboard = terminal.0.stdin.take().unwrap();
    let screen = BufReader::new(terminal.0.stdout.take().unwrap()).lines();
    let mut questions = screen
        .map(Result::unwrap)
        .filter(|it| it.contains("Go ahead?"));

    assert!(questions.next().unwrap().contains("the image debian-13"));
    set(&stage, "template.image=ubuntu-24.04");
    keyboard.write_all(b"y\n").unwrap();
    assert!(questions.next().unwrap().contains("the image ubuntu-24.04"));
    assert_eq!(stage.events("order_given"), [] as [Value; 0]);
}

#[test]
fn an_image_that_takes_the_place_of_a_selector_says_so() {
    let mut stage = Stage::running(&[], LIVE);
    // The cloud has no snapshot, which only a restart lets pass.
    stage.stop();
    stage.configure("mode = \"live\"\ntemplate = { image_selector = \"app=web\" }");
    stage.start();
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);

    let form = Form::open(&admin, ORDERS, "replace").with("image", "ubuntu-24.04");
    let shown = form.then(&admin, REPLACE, "confirmation");
    assert!(
        shown.text().contains("image_selector is removed"),
        "{}",
        shown.text()
    );
    assert_eq!(
        confirm_and_compare(&stage, &admin, &shown),
        ["template.image", "template.image_selector"]
    );
}

#[test]
fn whatever_lets_off_hours_take_servers_names_them() {
    const OFF_HOURS: &str = "schedules=[{ cron = \"0 * * * *\", duration = \"3h\", max = 0 }]";
    let stage = with_managed_servers();
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    let names_both = |said: String| {
        let is_named = |it: &Value| said.contains(it["name"].as_str().unwrap());
        assert!(stage.created().iter().all(is_named), "{said}");
        assert!(
            said.contains("off hours") && !said.contains("No server is"),
            "{said}"
        );
    };
    let preview = |name, value| {
        let form = Form::open(&admin, SETTINGS, "settings").with(name, value);
        form.then(&admin, ("preview", ""), "settings").text()
    };
    names_both(preview("more", OFF_HOURS));
    names_both(stage.run(&["preview", "web", "--set", OFF_HOURS]).ok());

    stage.run(&["set", "web", "mode=paused", OFF_HOURS]).ok();
    names_both(preview("mode", "live"));

    stage.run(&["set", "web", "mode=live", "schedules="]).ok();
    stage
        .run(&["scale", "web", "4", "--hold", "31d", "--wait"])
        .ok();
    set(&stage, OFF_HOURS);
    let form = Form::open(&admin, ORDERS, "scale");
    names_both(
        form.then(&admin, ("order", "scale-end"), "confirmation")
            .text(),
    );
    names_both(stage.run(&["scale", "web", "--end"]).ok());
    stage.await_group("the own servers alone", |group| group["size"] == 2);
}
