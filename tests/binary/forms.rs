//! The settings' form and the overview say what is so.

use chrono::TimeDelta;
use reqwest::Method;
use serde_json::json;

use crate::browsing::{Form, text_of};
use crate::dashboard::Visit;
use crate::stage::{ADMIN_TOKEN, LIVE, Stage, finish, time};

const SETTINGS: &str = "/groups/web/settings";
const PREVIEW: (&str, &str) = ("preview", "");

fn open(admin: &Visit<'_>) -> Form {
    Form::open(admin, SETTINGS, "settings")
}

fn previewed(admin: &Visit<'_>, form: &Form) -> Form {
    form.then(admin, PREVIEW, "settings")
}

fn with_a_schedule(admin: &Visit<'_>, form: &Form, start: (&str, &str), servers: &str) -> Form {
    let form = form.then(admin, ("add", "schedules"), "settings");
    let row = form.buttons("remove").pop().unwrap();
    let fill = |form: Form, (column, value)| form.with(&format!("{row}{column}"), value);
    [start, ("duration", "1h"), ("servers", servers)]
        .into_iter()
        .fold(form, fill)
}

fn scheduled_servers(stage: &Stage) -> Vec<u64> {
    let group = stage.get("/v1/groups/web");
    let schedules = group["settings"]["schedules"].as_array().unwrap().iter();
    schedules
        .map(|it| it["servers"].as_u64().unwrap())
        .collect()
}

#[test]
fn back_after_save_says_that_it_was_saved() {
    let stage = Stage::running(&[], LIVE);
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    for (name, value, button) in [
        ("max", "9", ""),
        ("rate_cap", "{servers=3}", ""),
        ("more", "heal_after=7m", ""),
        ("more", "", "reset"),
    ] {
        let form = open(&admin).with(name, value);
        let shown = form.then(&admin, ("preview", button), "settings");
        assert_eq!(shown.confirm(&admin), Ok(()));

        let back = text_of(&form.press(&admin, ("preview", button)));
        assert!(back.contains("This was saved"), "{name}: {back}");
        assert!(
            !back.contains("omeone") && !back.contains("ot saved yet"),
            "{back}"
        );
        assert_eq!(shown.confirm(&admin), Ok(()), "a second click");
    }
}

#[test]
fn a_grey_default_is_the_one_that_this_group_would_get() {
    let keys = "min = 7\nmax = 9\ndrain_window = \"5m\"\nbusy = { port = 8080, path = \"/jobs\" }";
    let stage = Stage::running(&[], keys);
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    let grey = |key| open(&admin).attribute(key, "placeholder").unwrap();
    assert_eq!(["drain_window", "min", "max"].map(grey), ["1h", "2", "5"]);

    stage.run(&["set", "web", "drain_window="]).ok();
    assert_eq!(grey("drain_window"), "1h");
    stage.run(&["set", "web", "busy="]).ok();
    assert_eq!(grey("drain_window"), "1m");
}

#[test]
fn two_peoples_schedules_are_both_kept() {
    let stage = Stage::running(&[], "max = 9");
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    let [one, other] = [("0 9 1 1 *", "3"), ("0 9 2 1 *", "4")].map(|(cron, servers)| {
        previewed(
            &admin,
            &with_a_schedule(&admin, &open(&admin), ("cron", cron), servers),
        )
    });
    one.confirm(&admin).unwrap();
    let again = Form::on(SETTINGS, &other.confirm(&admin).unwrap_err(), "settings");
    again.confirm(&admin).unwrap();
    assert_eq!(scheduled_servers(&stage), [3, 4]);

    // Two edits of one row are both shown, and neither is saved unseen.
    let [one, other] =
        ["5", "6"].map(|it| previewed(&admin, &open(&admin).with("schedules[0].servers", it)));
    one.confirm(&admin).unwrap();
    let again = Form::on(SETTINGS, &other.confirm(&admin).unwrap_err(), "settings");
    assert!(again.text().contains("the same row") && again.buttons("save").is_empty());
    let rows = again.fields.iter().filter(|it| it.0.ends_with("].servers"));
    assert_eq!(rows.map(|it| &*it.1).collect::<Vec<_>>(), ["5", "6", "4"]);
    assert_eq!(scheduled_servers(&stage), [5, 4]);
}

#[test]
fn what_does_not_exist_or_has_passed_is_marked_and_never_saved() {
    const PAST: &str = "2020-01-01T00:00:00Z";
    let stage = Stage::running(&["--sites", "2"], LIVE);
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    for mode in ["mode=live", "mode=observe"] {
        stage.run(&["set", "web", mode]).ok();
        let saved = stage.get("/v1/groups/web")["settings_seq"].clone();
        let form = open(&admin).then(&admin, ("add", "template.fallback"), "settings");
        let form = with_a_schedule(
            &admin,
            &form.with("template.fallback[0].server_type", "cx99"),
            ("at", PAST),
            "3",
        );
        let shown = previewed(&admin, &form.with("more", "seed=nope\nload_balancer=nope"));
        assert_eq!(
            shown.marked(),
            [
                "template.fallback[0].server_type",
                "schedules[0].at",
                "more"
            ]
        );
        for words in [
            "no type \"cx99\"",
            "no server \"nope\"",
            "no load balancer \"nope\"",
            "has passed",
        ] {
            assert!(
                shown.text().contains(words),
                "no {words} in: {}",
                shown.text()
            );
        }
        assert!(shown.buttons("save").is_empty());

        let past = format!("schedules=[{{ at = \"{PAST}\", duration = \"1h\", servers = 3 }}]");
        for (assignment, key) in [
            (
                "template.fallback=[{ server_type = \"cx99\" }]",
                "fallback[0].server_type: ",
            ),
            (
                "template.fallback=[{ location = \"mars1\" }]",
                "fallback[0].location: ",
            ),
            ("template.image=debain-13", "template.image: "),
            ("seed=nope", "seed: "),
            ("load_balancer=nope", "load_balancer: "),
            (&past, "schedules[0].at: "),
        ] {
            stage.run(&["set", "web", assignment]).refused(2, key);
        }
        assert_eq!(stage.get("/v1/groups/web")["settings_seq"], saved);
    }
    let real = [
        "seed=web-2",
        "load_balancer=web2-lb",
        "template.fallback=[{ server_type = \"cx33\" }]",
    ];
    stage.run(&[&["set", "web"], &real[..]].concat()).ok();
}

#[test]
fn a_group_that_only_observes_says_so_and_blames_no_cap() {
    let stage = Stage::running(&["--load", "6"], "");
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    stage.await_group("its need", |group| {
        group["last_decision"]["asked"].as_u64() >= Some(3)
    });
    let pages = ["/", "/groups/web"].map(|it| text_of(&admin.get(it).text().unwrap()));
    for said in pages
        .into_iter()
        .chain([stage.run(&["status", "web"]).ok()])
    {
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            said.contains("ould add 3 servers; it only observes"),
            "{said}"
        );
        assert!(
            !said.contains("eld back by") && !said.contains("raise "),
            "{said}"
        );
    }
    assert!(stage.events("hold_back_started").is_empty());
}

#[test]
fn a_hold_tells_the_size_as_it_is() {
    let keys = format!("{LIVE}min = 1\nmax = 8\nwarm_up = \"0s\"\nrate_cap = \"off\"");
    let stage = Stage::running(
        &["--servers", "1", "--load", "0.1", "--boot-time", "10s"],
        &keys,
    );
    stage
        .run(&["scale", "web", "1", "--hold", "31d", "--wait"])
        .ok();
    stage.set_load(1.5);
    let group = stage.await_group("growth", |group| group["size"] != 1);
    let said = group["orders"][0]["text"].as_str().unwrap();
    let expected = format!("the size is {}; a floor of 1 is held", group["size"]);
    assert!(said.starts_with(&expected), "{said}");

    stage.set_load(0.1);
    stage
        .run(&["scale", "web", "6", "--hold", "31d", "--yes", "--wait"])
        .ok();
    stage.run(&["set", "web", "max=3"]).ok();
    let group = stage.await_group("the new max", |group| group["size"] == 3);
    let said = group["orders"][0]["text"].as_str().unwrap();
    assert!(
        said.starts_with("the size is 3, since max (3) overrides the hold of 6"),
        "{said}"
    );
    assert_eq!(group["floor"], 3);
}

#[test]
fn a_group_that_only_a_passed_schedule_would_wake_is_refused_unless_it_runs_already() {
    const ON_CPU: &str = "preset = \"target\"\ntarget = { metric = \"cpu\", value = 50 }";
    const WHY: &str = "nothing could wake the group, since its schedules with servers have passed";
    let file = |min: u32, date: &str| {
        format!(
            "{ON_CPU}\nmin = {min}\nschedules = [{{ at = \"{date}\", duration = \"1m\", servers = 2 }}]"
        )
    };
    let mut stage = Stage::with_cloud(&[]);
    stage.configure(&file(0, "2020-01-01T00:00:00Z"));
    stage.run(&["check"]).refused(2, WHY);
    stage.run(&["check", "--offline"]).refused(2, WHY);
    finish(&mut stage.daemon_command()).refused(2, WHY);

    stage.configure(&file(1, "2020-01-01T00:00:00Z"));
    stage.start();
    stage.run(&["set", "web", "min=0"]).refused(2, WHY);
    let patch = stage
        .request(Method::PATCH, "/v1/groups/web")
        .bearer_auth(ADMIN_TOKEN);
    assert_eq!(
        patch.json(&json!({ "min": 0 })).send().unwrap().status(),
        422
    );
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    assert_eq!(
        previewed(&admin, &open(&admin).with("min", "0")).marked(),
        ["min"]
    );
    stage.configure(&file(0, "2020-01-01T00:00:00Z"));
    stage.run(&["reload"]).refused(2, WHY);

    let soon = time(&stage.get("/v1/groups/web")["as_of"]) + TimeDelta::minutes(30);
    let file = file(0, &soon.to_rfc3339());
    stage.configure(&file);
    stage.run(&["reload"]).ok();
    stage.await_group("the warning", |group| {
        group["warnings"].to_string().contains(WHY)
    });
    stage.configure(&format!("{file}\nseed = \"web-1\""));
    stage.run(&["reload"]).ok();
    stage.run(&["set", "web", "max=7"]).ok();
    stage.stop();
    stage.start();
    assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], 0);
}
