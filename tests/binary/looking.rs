//! Looking before leaping: init, check, report, preview, simulate and tune.

use reqwest::Method;
use serde_json::{Value, json};

use crate::manual;
use crate::stage::{LIVE, READ_TOKEN, Stage};

/// A row an hour.
fn trace(loads: impl IntoIterator<Item = f64>) -> String {
    loads
        .into_iter()
        .zip(0..)
        .map(|(load, hour)| format!("{},{load}\n", 1_800_000_000 + hour * 3600))
        .collect()
}

fn span(low: impl Into<Value>, high: impl Into<Value>) -> Value {
    json!({ "low": low.into(), "high": high.into() })
}

/// Two servers idle at 40% for 30 days, but for one hour that needs both flat out.
#[test]
fn three_commands_lead_from_a_read_only_token_to_a_report_that_matches_a_calculation_by_hand() {
    let mut stage = Stage::empty().in_real_time();
    stage.write(
        "load.csv",
        &trace((0..744).map(|hour| if hour == 100 { 2.0 } else { 0.8 })),
    );
    stage.start_cloud(&[
        "--read-only",
        "--trace",
        "load.csv",
        "--history",
        "30d",
        "--peak-servers",
        "2",
    ]);
    assert!(stage.run(&["init"]).ok().contains("tidemark check"));
    stage.run(&["init"]).refused(2, "never overwritten");
    assert!(
        std::fs::read_to_string(stage.path("tidemark.toml"))
            .unwrap()
            .contains("\nrequests_per_server = 500 ")
    );
    assert!(stage.run(&["check"]).ok().contains("warned  web, image"));
    let report = stage.json(&["report", "web", "--html", "report.html"]);

    let calls = stage.record()["calls"].as_array().unwrap().clone();
    assert!(calls.iter().all(|call| call["method"] == "GET"));
    assert_eq!(
        calls
            .iter()
            .filter(|call| call["path"].as_str().unwrap().ends_with("/metrics"))
            .count(),
        3 * 88
    );
    let page = std::fs::read_to_string(stage.path("report.html")).unwrap();
    assert!(page.matches("<figure>").count() == 3 && !page.contains("http"));

    // 2 × 100 ÷ 75 needs a third server. It is asked for after 3 minutes, and lives into a second hour.
    let with = &report["with_tidemark"];
    assert_eq!(
        [
            &with["peak_size"],
            &with["capacity_shortfall"],
            &with["usual_size"]
        ],
        [&span(3, 3), &span(1, 1), &span(2, 2)]
    );
    assert_eq!(
        [&with["additions"], &with["removals"], &with["server_hours"]],
        [&span(1, 1), &span(1, 1), &span(1442, 1442)]
    );
    assert_eq!(
        [
            &with["minutes_over_threshold"],
            &report["as_it_was"]["minutes_over_threshold"]
        ],
        [&span(3 + 1, 3 + 5), &json!(60)]
    );
    assert_eq!(
        [&report["as_it_was"]["cost"], &with["cost_change"]],
        [&json!(11.82), &span(0.02, 0.02)]
    );
    assert_eq!(report["as_it_was"]["saturated_minutes"], 60);
    assert!((1..=2).contains(&report["saturated_days"].as_array().unwrap().len()));
    assert_eq!(
        report["requests_per_server"],
        json!({ "usual": 200, "highest": 500 })
    );
    assert_eq!(
        report["connections_per_server"],
        json!({ "usual": 100, "highest": 250 })
    );
    assert_eq!(report["stock"][0]["can_be_ordered"], true);
}

#[test]
fn what_going_live_needs_is_a_warning_in_observe_mode_and_a_failure_when_live() {
    let stage = Stage::with_cloud(&["--max-targets", "4", "--load", "0.01"]);
    assert!(stage.run(&["init"]).err.contains("keeps its default"));
    for (mode, code, outcome) in [("observe", 0, "warned"), ("live", 1, "failed")] {
        stage.configure(&format!("mode = '{mode}'\ntemplate.image = 'debian-99'"));
        let ran = stage.run(&["check"]);
        assert_eq!(ran.code, Some(code));
        assert!(
            ["image", "target limit"]
                .iter()
                .all(|test| ran.out.contains(&format!("{outcome}  web, {test}"))),
            "{}",
            ran.out
        );
    }
}

#[test]
fn a_preview_of_unchanged_settings_has_equal_columns_and_adds_no_event() {
    let mut stage = Stage::running(&["--load", "1.9"], LIVE);
    let ask = |body| {
        stage
            .request(Method::POST, "/v1/groups/web/preview")
            .bearer_auth(READ_TOKEN)
            .json(&body)
            .send()
            .unwrap()
    };
    stage.await_group("a decision", |group| !group["last_decision"].is_null());
    let changed: Value = ask(json!({ "min": 4 })).json().unwrap();
    assert_eq!(
        [
            &changed["saved"]["peak_size"]["high"],
            &changed["proposed"]["peak_size"]["high"]
        ],
        [3, 4]
    );
    assert_eq!(ask(json!({ "min": 40 })).status(), 422);
    stage.stop();
    let (before, unchanged) = (
        stage.json(&["log", "verify"]),
        stage.json(&["preview", "web"]),
    );
    assert_eq!(unchanged["saved"], unchanged["proposed"]);
    assert_eq!(
        (before, stage.events("settings_changed").len()),
        (stage.json(&["log", "verify"]), 1)
    );
}

#[test]
fn the_settings_that_tune_prints_give_its_figures_in_simulate() {
    let stage = Stage::empty();
    stage.write(
        "load.csv",
        &trace((0..96).map(|hour| f64::from(20 + (hour % 24 - 12_i32).abs()))),
    );
    let tuned = stage.json(&["tune", "load.csv", "--peak-servers", "4"]);
    let flags = tuned["set"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| ["--set", it.as_str().unwrap()]);
    let command: Vec<&str> = [
        "simulate",
        "load.csv",
        "--peak-servers",
        "4",
        "--minutes-csv",
        "out.csv",
    ]
    .into_iter()
    .chain(flags)
    .collect();
    let simulated = stage.json(&command);
    assert!(
        tuned["best"]["whole"]
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| simulated[key] == *value),
        "{simulated}"
    );
    assert!(
        simulated["billed_hours"].as_u64() < tuned["current"]["whole"]["billed_hours"].as_u64()
    );

    let rows = std::fs::read_to_string(stage.path("out.csv")).unwrap();
    assert!(rows.starts_with(
        "timestamp,demand,serving,existing,hours_started\n2027-01-15T08:00:00Z,4,2,2,2\n"
    ));
    let hours: u64 = rows
        .lines()
        .skip(1 + 1440)
        .map(|row| row.rsplit(',').next().unwrap().parse::<u64>().unwrap())
        .sum();
    assert_eq!(
        (rows.lines().count(), &simulated["billed_hours"]),
        (1 + 4 * 1440, &json!(hours))
    );
    stage
        .run(&["simulate", "load.csv", "--html", "load.csv"])
        .refused(2, "is read by this command");
}

#[test]
fn the_getting_started_page_leads_from_a_token_to_a_live_group() {
    let mut stage = Stage::with_cloud(&["--servers", "1", "--load", "0.4"]);
    let commands = manual::commands("getting-started.md");
    let (before, after) =
        commands.split_at(commands.iter().position(|it| it[0] == "status").unwrap());
    for command in before {
        match command[0].as_str() {
            "snapshot" => stage.run(&["snapshot", &command[1], "--yes"]).ok(),
            "drill" => {
                crate::stage::finish(&mut stage.on_its_clock(&["drill", &command[1], "--yes"])).ok()
            }
            _ => manual::run(&stage, command),
        };
    }
    stage.write(
        "tidemark.toml",
        &format!(
            "listen = '127.0.0.1:0'\n{}",
            std::fs::read_to_string(stage.path("tidemark.toml")).unwrap()
        ),
    );
    stage.start();
    stage.await_group("a decision", |group| !group["last_decision"].is_null());
    assert_eq!(stage.json(&["preview", "web"])["minutes"], 14 * 1440);
    after
        .iter()
        .for_each(|command| _ = manual::run(&stage, command));
    assert_eq!(stage.get("/v1/groups/web")["mode"], "live");
}

#[test]
fn every_command_has_an_example_and_completions() {
    let stage = Stage::empty();
    let (help, script) = (
        stage.run(&["--help"]).ok(),
        stage.run(&["completions", "bash"]).ok(),
    );
    let listed = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .take_while(|line| !line.is_empty());
    for command in listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !["", "help", "log"].contains(it))
    {
        assert!(
            stage
                .run(&[command, "--help"])
                .ok()
                .contains(&format!("tidemark {command}"))
                && script.contains(command)
        );
        assert!(
            stage.run(&[command, "--help"]).ok().contains("Example: "),
            "{command}"
        );
    }
}
