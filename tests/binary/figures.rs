//! Comparisons and verdicts, as a user reads them.

use std::process::Stdio;

use reqwest::Method;
use serde_json::Value;

use crate::stage::{ADMIN_TOKEN, LIVE, Stage, finish, signal, wait_for};

/// A row an hour, in a pattern where `{t}` is the time and `{v}` the load: 1 by night, and 4 by day.
fn rows(hours: u32, pattern: &str) -> String {
    let row = |hour: u32| {
        let (time, load) = (1_800_000_000 + hour * 3600, 1 + 3 * (hour % 24 / 12));
        pattern
            .replace("{t}", &time.to_string())
            .replace("{v}", &load.to_string())
            + "\n"
    };
    (0..hours).map(row).collect()
}

/// Two own servers, with so many days of a load that needs more by day.
fn with_history(days: u32, keys: &str) -> Stage {
    let mut stage = Stage::empty().in_real_time();
    stage.write("load.csv", &rows(24 * days + 2, "{t},{v}"));
    let history = format!("{days}d");
    stage.start_cloud(&[
        "--trace",
        "load.csv",
        "--history",
        &history,
        "--peak-servers",
        "4",
    ]);
    stage.configure(keys);
    stage
}

fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn a_trace_is_read_by_its_varying_time_and_its_hosts_are_never_averaged() {
    let stage = Stage::empty();
    stage.write("clean.csv", &rows(30, "{t},{v}"));
    let ranged = rows(30, "2027-01-15T00:00:00Z,2027-01-17T00:00:00Z,{t},{v}");
    stage.write("ranged.csv", &format!("from,to,time,value\n{ranged}"));
    let hosts = [rows(30, "{t},a,{v}"), rows(30, "{t},b,{v}")].concat();
    stage.write("hosts.csv", &format!("time,host,value\n{hosts}"));

    let clean = stage.json(&["simulate", "clean.csv"]);

    assert_eq!(stage.json(&["simulate", "ranged.csv"]), clean);
    assert_eq!(
        stage.json(&["simulate", "ranged.csv", "--time-column", "time"]),
        clean
    );
    assert_eq!(
        stage.json(&["simulate", "hosts.csv", "--sum-by", "host"]),
        clean
    );
    for command in [
        &["simulate"][..],
        &["tune"],
        &["demo", "--days", "1", "--trace"],
    ] {
        let run = |flags: &[&str]| stage.run(&[command, flags].concat());
        run(&["hosts.csv"]).refused(2, "--sum-by \"host\"");
        run(&["ranged.csv", "--time-column", "from", "--column", "value"])
            .refused(2, "is the time of every row");
    }
}

#[test]
fn tune_holds_its_winner_against_the_settings_in_force() {
    let stage = with_history(4, "max = 2");

    let tuned = stage.json(&["tune", "web", "--set", "max=30", "--set", "cooldown=7m"]);

    let (current, best) = (&tuned["current"], &tuned["best"]);
    assert_eq!(current["whole"]["peak_size"], 2);
    assert!(number(&best["cost"]) > number(&current["cost"]));
    let overloaded = |it: &Value| number(&it["whole"]["overloaded_minutes"]);
    assert!(overloaded(best) * 5.0 < overloaded(current));
    assert!(
        tuned["warnings"]
            .to_string()
            .contains("do not have cooldown=7m")
    );
}

#[test]
fn each_server_is_priced_as_its_own_type_and_an_unseen_change_is_never_the_same() {
    let of_type =
        |name: &str| format!("template = {{ image = 'debian-13', server_type = '{name}' }}");
    let mut stage = with_history(2, &of_type("cpx22"));
    let dear = stage.json(&["report", "web"]);
    stage.configure(&of_type("cx99"));
    let unknown = stage.json(&["report", "web"]);
    stage.configure(LIVE);
    let cheap = stage.json(&["report", "web"]);

    assert_eq!(dear["as_it_was"]["cost"], cheap["as_it_was"]["cost"]);
    let more = |it: &Value| number(&it["with_tidemark"]["cost_change"]["low"]);
    assert!(more(&dear) > 1.5 * more(&cheap), "{dear}");
    assert!(unknown["with_tidemark"]["cost_change"].is_null());
    assert!(unknown["warnings"].to_string().contains("cx99"));

    stage.start();
    wait_for("the prices", || stage.events("tariff_read").pop());
    stage.stop();
    let preview = |change| stage.json(&["preview", "web", "--set", change]);
    assert!(number(&preview("template.server_type=cpx22")["cost_change"]["low"]) > 0.0);
    assert!(number(&preview("template.public_ipv4=false")["cost_change"]["high"]) < 0.0);
    for (change, words) in [
        ("template.server_type=cx99", "have no price"),
        ("mode=paused", "cannot see what the change of mode"),
        ("template.image=debian-12", "cannot see"),
        ("heal_after=9m", "cannot see"),
        (
            "schedules=[{ at = '2099-01-01T00:00:00Z', duration = '1h', servers = 4 }]",
            "cannot see",
        ),
    ] {
        let text = stage.run(&["preview", "web", "--set", change]).ok();
        assert!(text.contains(words) && !text.contains("the same"), "{text}");
        assert!(preview(change)["cost_change"].is_null(), "{change}");
    }
    let both = stage.json(&["preview", "web", "--set", "min=4", "--set", "mode=paused"]);
    assert!(
        both["warnings"]
            .to_string()
            .contains("cannot see the change of mode")
    );
}

#[test]
fn an_empty_group_has_its_queue_drawn_and_its_wake_explained() {
    let mut stage = Stage::with_cloud(&["--no-load-balancer", "--servers", "0", "--load", "2"]);
    let file = format!(
        "listen = '127.0.0.1:0'\n[groups.web]\nmembers = 'role=web'\nmin = 0\npreset = 'target'\n\
         target = {{ metric = 'queue', value = 10 }}\n\
         metrics.queue = {{ prometheus = '{}', query = 'sum(waiting_jobs{{site=\"web\"}})' }}",
        stage.endpoint.replace("/v1", "/prometheus")
    );
    stage.write("tidemark.toml", &file);
    stage.start_empty();
    stage.await_group("a wake", |it| it["last_decision"]["needed"] == 8);
    let page = |path| {
        let request = stage.request(Method::GET, path).bearer_auth(ADMIN_TOKEN);
        request.send().unwrap().text().unwrap()
    };

    let (overview, why) = (page("/groups/web?range=1h"), page("/groups/web/explain"));

    assert!(overview.contains("queue per server") && overview.contains("the whole total"));
    assert!(!overview.contains("Nothing was read"));
    assert!(
        why.contains("so it needs 8") && why.contains("for the load"),
        "{why}"
    );
}

#[test]
fn a_drill_says_what_it_did_not_prove() {
    let stage = Stage::with_cloud(&[
        "--boot-time",
        "30s",
        "--targeting",
        "selector",
        "--selector-lag",
        "2h",
    ]);
    let template = "template = { image = 'debian-13', labels = { role = 'web' } }";
    stage.configure(&format!("{template}\nreadiness_deadline = '5m'"));
    let drill = |flags: &[&str]| {
        finish(&mut stage.on_its_clock(&[&["drill", "web", "--yes"], flags].concat()))
    };

    let text = drill(&[]).ok();
    assert!(
        text.contains("application was not tested") && !text.contains("until ready"),
        "{text}"
    );
    drill(&["--attach"]).refused(1, "selector \"role=web\" never listed");
}

#[test]
fn an_interrupt_during_the_drain_stops_the_drill() {
    let stage = Stage::running(
        &["--boot-time", "30s"],
        &format!("{LIVE}drain_window = '15m'"),
    );
    wait_for("the template", || stage.events("blueprint_resolved").pop());
    let mut command = stage.command(&["drill", "web", "--yes", "--attach"]);
    let drill = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_for("the drain", || stage.events("removal_started").pop());

    signal(drill.id(), "INT");

    let output = drill.wait_with_output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.starts_with("The drill of web was stopped"), "{text}");
    assert_eq!(output.status.code(), Some(1));
}
