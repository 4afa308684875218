//! Groups that go to zero, and the guides to them.

use serde_json::json;

use crate::manual::{blocks, commands, run};
use crate::stage::{Stage, wait_for};

const WORKERS: [&str; 7] = [
    "--no-load-balancer",
    "--servers",
    "0",
    "--boot-time",
    "20s",
    "--load",
    "0",
];

/// A group that goes by a query of the simulated Prometheus, with `keys` besides.
fn by_a_query(flags: &[&str], keys: &str) -> Stage {
    let stage = Stage::with_cloud(&[&WORKERS[..], flags].concat());
    let prometheus = stage.endpoint.replace("/v1", "/prometheus");
    stage.write("tidemark.toml", &format!(
        "listen = '127.0.0.1:0'\nprometheus.main.url = '{prometheus}'\n\
         [groups.web]\nmembers = 'role=worker'\nmode = 'live'\nmin = 0\npreset = 'target'\nrate_cap = 'off'\n\
         metrics.queue = {{ prometheus = 'main', query = 'sum(waiting_jobs{{site=\"web\"}})' }}\n\
         busy = {{ prometheus = 'main', query = 'running_jobs' }}\n\
         template.image = 'debian-13'\ntemplate.server_type = 'cx23'\ntemplate.location = 'fsn1'\n{keys}"
    ));
    stage
}

/// A folder whose `load.csv` has so many days of the same load.
fn with_steady_load(days: u32) -> Stage {
    let stage = Stage::empty();
    let rows: String = (0..days * 1440)
        .map(|minute| format!("{},5\n", 1_800_000_000 + 60 * minute))
        .collect();
    stage.write("load.csv", &rows);
    stage
}

#[test]
fn the_guides_first_example_is_short_and_follows_its_command() {
    let (mut stage, file) = (
        Stage::with_cloud(&WORKERS),
        &blocks("workers.md", "toml")[0],
    );
    assert!(file.lines().count() < 12);
    stage.write("tidemark.toml", &format!("listen = '127.0.0.1:0'\n{file}"));
    stage.script("redis-cli", "echo 35");
    stage
        .variables
        .push(("PATH", stage.folder.path().display().to_string()));
    stage.start_empty();

    wait_for("four servers", || {
        (stage.created().len() == 4).then_some(())
    });

    let shown: String = commands("workers.md")
        .iter()
        .map(|it| run(&stage, it))
        .collect();
    assert!(
        shown.contains("jobs is 35") && shown.contains("every 10 of jobs"),
        "{shown}"
    );
}

#[test]
fn a_target_on_a_query_wakes_a_group_and_empties_it() {
    let mut stage = by_a_query(
        &[],
        "target = { metric = 'queue', value = 10 }\nscale_in_step = '100%'",
    );
    stage.start_empty();
    stage.await_group("a decision", |group| group["last_decision"].is_object());
    let shown = stage.run(&["check"]).ok() + &stage.run(&["status", "web", "--verbose"]).ok();
    assert!(
        shown.contains("queue is 0") && shown.contains("queue is above 0"),
        "{shown}"
    );

    stage.set_load(35.0 / 40.0);
    stage.await_group("four servers", |group| group["counted"] == 4);
    let requested = stage.events("server_requested");
    assert_eq!(requested.len(), 4);
    assert_eq!(requested[0]["at"], requested[3]["at"]);
    stage.set_load(0.0);
    stage.await_group("none", |group| group["servers"] == json!([]));
    let preview = stage.json(&["preview", "web"]);
    assert!(
        preview["saved"]["cost"]["low"].as_f64() > Some(0.0),
        "{preview}"
    );
    stage.run(&["replay", "--verify"]).ok();
}

#[test]
fn runners_that_have_finished_are_replaced() {
    let mut stage = by_a_query(
        &["--jobs", "10m", "--ephemeral"],
        "target = { metric = 'queue', value = 1 }\nmax = 6\nephemeral = true\ncost_guard.servers = 60\n\
         hooks = { before_create = ['./register-runner'], after_delete = ['./forget-runner'] }\n\
         template.user_data_template = 'runner.sh.j2'",
    );
    stage.write(
        "runner.sh.j2",
        "#!/bin/sh\nrun --name {{ server.name }} --token {{ hook.token }}\n",
    );
    stage.script("register-runner", "echo '{\"token\": \"minted\"}'");
    stage.script("forget-runner", "echo $TIDEMARK_SERVER_NAME >>forgotten");
    stage.set_load(3.0 / 40.0);
    stage.start();
    stage.await_group("three runners", |group| group["counted"] == 3);
    // The more load, the sooner a simulated server takes a job.
    stage.set_load(40.0);
    let has_turned_over = || {
        stage
            .events("server_requested")
            .iter()
            .any(|it| it["cause"] == "turnover")
    };
    stage.await_group("a turnover", |_| {
        !stage.read("forgotten").is_empty() && has_turned_over()
    });
    let shown = stage.run(&["timeline", "web"]).ok();
    assert!(shown.contains("a server has finished"), "{shown}");
    assert!(stage.events("server_failed").is_empty() && stage.events("brake_engaged").is_empty());
    assert!(
        stage.created()[0]["user_data"]
            .as_str()
            .unwrap()
            .contains("minted")
    );
}

#[test]
fn the_demo_of_workers_has_a_night_with_no_server_and_cuts_off_no_job() {
    let stage = Stage::empty();
    let summary = stage.json(&["demo", "--workers", "--days", "1", "--folder", "."]);
    assert!(
        summary["jobs_cut_off"] == 0 && summary["servers_removed"].as_u64() > Some(2),
        "{summary}"
    );
    let sizes: Vec<_> = stage
        .events("decided")
        .iter()
        .map(|it| it["size"].as_u64())
        .collect();
    assert!(sizes.iter().filter(|it| **it == Some(0)).count() > 120);
    assert_eq!(stage.json(&["replay", "--verify"])["checked"], 1440);
}

#[test]
fn settings_that_cannot_work_are_refused_with_the_key_and_the_remedy() {
    let cases = [
        (
            "min = 0\npreset = 'target'\ntarget = { metric = 'cpu', value = 50 }",
            "groups.web.min",
            "nothing could wake",
        ),
        (
            "schedules = [{ cron = '0 20 * * *', duration = '8h', servers = 3, max = 0 }]",
            "schedules[0].max",
            "write two",
        ),
        (
            "metrics.queue = { prometheus = 'main', query = 'q' }",
            "metrics.queue.prometheus",
            "no [prometheus.main]",
        ),
        (
            "busy = { prometheus = 'main', query = 'q' }",
            "busy.prometheus",
            "no [prometheus.main]",
        ),
    ];
    let stage = Stage::empty();
    for (keys, key, remedy) in cases {
        stage.configure(keys);
        let ran = stage.run(&["check"]);
        assert!(ran.err.contains(key), "{}", ran.err);
        ran.refused(2, remedy);
    }
}

#[test]
fn a_simulation_has_no_server_in_off_hours_and_says_that_it_leaves_out_busy() {
    let stage = with_steady_load(3);
    let simulate = [
        "simulate",
        "load.csv",
        "--set",
        "max=30",
        "--set",
        "busy={ port = 80, path = '/jobs' }",
    ];
    let off_hours = [
        "--set",
        "schedules=[{ cron = '0 20 * * *', duration = '12h', max = 0 }]",
    ];
    let hours = |arguments: &[&str]| stage.json(arguments)["billed_hours"].as_f64().unwrap();
    let share = hours(&[&simulate[..], &off_hours].concat()) / hours(&simulate);
    assert!((0.2..0.6).contains(&share), "{share}");
    assert!(stage.run(&simulate).ok().contains("ignores `busy`"));
}

#[test]
fn what_tune_prints_can_be_pasted_and_a_demo_does_not_call_off_hours_overload() {
    let stage = with_steady_load(4);
    let flags = [
        "--peak-servers",
        "4",
        "--set",
        "schedules=[{ cron = '0 20 * * *', duration = '12h', max = 0 }]",
    ];
    let tuned = stage
        .run(&[&["tune", "load.csv"], &flags[..]].concat())
        .ok();
    let pasted = tuned
        .lines()
        .find_map(|line| line.trim().strip_prefix("tidemark "))
        .unwrap();
    assert!(run(&stage, &shlex::split(pasted).unwrap()).contains("off hours"));

    let demo = [
        "demo", "--trace", "load.csv", "--days", "1", "--folder", "demo",
    ];
    let summary = stage.json(&[&demo[..], &flags].concat());
    assert!(
        summary["overloaded_minutes"].as_u64() < Some(60),
        "{summary}"
    );
}

#[test]
fn the_rehearsal_of_workers_wakes_them() {
    let mut stage = Stage::with_cloud(&[&WORKERS[..], &["--jobs", "45m"]].concat());
    let cloud = stage.endpoint.trim_end_matches("/v1");
    let file = blocks("rehearsing.md", "toml")[0].replace("http://127.0.0.1:7118", cloud);
    stage.write(
        "tidemark.toml",
        &format!("listen = \"127.0.0.1:0\"\n{file}"),
    );
    stage.start_empty();

    crate::queues::enqueue(&stage, 3, 600);

    stage.await_group("a busy worker", |group| group["servers"][0]["busy"] == true);
}
