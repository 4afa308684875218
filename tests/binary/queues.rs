//! Commands and URLs as sources, the `queue` policy and `reuse`.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::sources::answering;
use crate::stage::{LIVE, Stage, files, wait_for};

const GROUP: &str = "listen = '127.0.0.1:0'\n[groups.web]\nmembers = 'role=web'\nmin = 0\nmode = 'live'\n\
                     template = { image = 'debian-13', server_type = 'cx23', location = 'fsn1' }\n";

const NO_SERVER: [&str; 7] = [
    "--no-load-balancer",
    "--servers",
    "0",
    "--load",
    "0",
    "--boot-time",
    "45s",
];

pub fn with_no_server(flags: &[&str]) -> Stage {
    let mut stage = Stage::with_cloud(&[&NO_SERVER[..], flags].concat());
    stage.variables.push(("PATH", "/usr/bin:/bin".into()));
    stage
}

pub fn configure(stage: &Stage, keys: &str) {
    stage.write("tidemark.toml", &format!("{GROUP}preset = 'queue'\n{keys}"));
}

pub fn the_simulated_queue(stage: &Stage) -> String {
    let url = stage.endpoint.replace("/v1", "/queues/web");
    format!("metrics.jobs = {{ url = '{url}', pointer = '/total' }}\n")
}

pub fn enqueue(stage: &Stage, jobs: u32, seconds: u32) {
    stage.control(&format!("queues/web?jobs={jobs}&seconds={seconds}"));
}

fn checked(stage: &Stage) -> String {
    let ran = stage.run(&["check"]);
    ran.out + &ran.err
}

#[test]
fn a_command_that_prints_no_number_is_a_gap_with_its_cause() {
    let stage = with_no_server(&[]);
    configure(&stage, "metrics.jobs.command = ['./count']");
    let cases = [
        ("echo ' 7'", "jobs is 7"),
        ("true", "printed nothing"),
        ("echo ERR 0", "printed something that is not a number"),
        ("echo -1", "printed"),
        ("echo NaN", "printed"),
        ("echo 1; echo 2", "printed"),
        ("echo 0; exit 1", "failed with exit code 1"),
        ("head -c 9000000 /dev/zero", "over 1 KiB"),
    ];
    for (script, words) in cases {
        stage.script("count", script);
        let found = checked(&stage);
        assert!(
            found.contains(words) && !found.contains("jobs is 0"),
            "{script}: {found}"
        );
    }
}

#[test]
fn a_pointer_that_finds_no_number_is_a_gap_with_its_cause() {
    let stage = with_no_server(&[]);
    let url = answering("200 x".into(), r#"{"a":{"b":4},"text":"0","list":[0]}"#).0;
    let cases = [
        (", pointer = '/a/b'", "jobs is 4"),
        (", pointer = '/text'", "finds a text"),
        (", pointer = '/list'", "finds a list"),
        (", pointer = '/none'", "finds nothing"),
        ("", "for JSON, set pointer"),
    ];
    for (pointer, words) in cases {
        configure(
            &stage,
            &format!("metrics.jobs = {{ url = '{url}'{pointer} }}"),
        );
        let found = checked(&stage);
        assert!(found.contains(words), "{pointer}: {found}");
    }
}

#[test]
fn a_command_that_hangs_runs_once_at_a_time_and_delays_no_other_group() {
    let mut stage = with_no_server(&[]);
    stage.script("hang", "echo $$ >>runs; exec sleep 600");
    let other = GROUP.split_once('\n').unwrap().1.replace("web", "other");
    let keys = the_simulated_queue(&stage)
        + &other
        + "preset = 'queue'\nmetrics.jobs.command = ['./hang']";
    configure(&stage, &keys);
    stage.start_empty();

    enqueue(&stage, 2, 3600);

    stage.await_group("two workers", |group| group["counted"] == 2);
    let other = wait_for("the cause", || {
        Some(stage.get("/v1/groups/other")).filter(|it| {
            it["stale_metrics"]
                .to_string()
                .contains("did not end within 10 s")
        })
    });
    assert!(other["last_decision"].is_object() && other["size"] == 0);
    let is_running =
        |id: &&str| std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|it| !it.is_empty());
    let runs = stage.read("runs");
    assert!(runs.lines().filter(is_running).count() <= 1, "{runs}");
}

#[test]
fn a_urls_secrets_go_there_alone_and_never_into_the_log() {
    let (other, at_other) = answering("200 x".into(), "0");
    let (own, at_own) = answering(format!("302 x\r\nlocation: {other}"), "");
    let mut stage = with_no_server(&[]);
    stage.write("token", "hidden-token\n");
    configure(
        &stage,
        &format!("metrics.jobs = {{ url = '{own}/?key=hidden-key', token_file = 'token' }}"),
    );
    stage.start_empty();

    let group = stage.await_group("the cause", |it| {
        it["stale_metrics"].to_string().contains("no redirect")
    });

    assert!(at_own.recv().unwrap().contains("Bearer hidden-token") && at_other.try_recv().is_err());
    stage
        .run(&["set", "web", &format!("metrics.jobs.url={other}")])
        .refused(2, "configuration file");
    let events = stage.run(&["events", "--output", "json"]).ok();
    for text in [events, group.to_string(), stage.messages()] {
        assert!(!text.contains("hidden-"), "{text}");
    }
}

#[test]
fn any_policy_can_go_by_the_rise_of_a_counter() {
    let mut stage = Stage::with_cloud(&[]);
    stage.variables.push(("PATH", "/usr/bin:/bin".into()));
    stage.script("count", "echo >>runs; echo $(($(wc -l <runs) * 6000))");
    stage.configure("preset = 'target'\ntarget = { metric = 'hits', value = 10 }\nmetrics.hits = { command = ['./count'], counter = true }");
    stage.start();

    // 100 a second on two servers. The first two reads may be under a minute apart, and give more.
    stage.await_group("a figure of about 50", |it| {
        let mean = it["last_decision"]["scale_out"][0]["mean"].as_f64();
        mean.is_some_and(|it| (40.0..60.0).contains(&it))
    });
}

#[test]
fn settings_that_cannot_work_are_refused_with_the_remedy() {
    let stage = Stage::empty();
    let jobs = "metrics.jobs.command = ['true']\n";
    let cases = [
        (format!("{jobs}reuse = true"), "ephemeral = true"),
        (
            format!("{jobs}metrics.jobs.per_server = true"),
            "take per_server off",
        ),
        (format!("{jobs}queue.metric = 'cpu'"), "preset = \"target\""),
        (String::new(), "define what counts the jobs"),
        (
            format!("{jobs}metrics.jobs.url = 'http://127.0.0.1:1'"),
            "keep one of them",
        ),
        (format!("{jobs}busy.url = 'http://127.0.0.1:1'"), "{name}"),
    ];
    for (keys, remedy) in cases {
        configure(&stage, &keys);
        stage.run(&["check"]).refused(2, remedy);
    }
}

#[test]
fn a_runner_is_reused_across_a_kill_and_its_root_password_is_never_kept() {
    let mut stage = with_no_server(&["--jobs", "1m", "--ephemeral"]);
    configure(
        &stage,
        &(the_simulated_queue(&stage) + "ephemeral = true\nreuse = true"),
    );
    stage.start_empty();
    enqueue(&stage, 1, 240);
    stage.await_group("a finished one", |it| {
        it["servers"][0]["stage"] == "finished"
    });

    enqueue(&stage, 1, 1200);
    wait_for("the rebuild", || {
        stage.created()[0]["rebuilds"].get(0).cloned()
    });
    stage.kill();
    stage.start_empty();

    let group = stage.await_group("it to serve", |it| it["counted"] == 1);
    let [server] = &stage.created()[..] else {
        panic!("{:?}", stage.created())
    };
    assert_eq!(
        (
            &server["name"],
            server["rebuilds"].as_array().unwrap().len()
        ),
        (&group["servers"][0]["name"], 1)
    );
    assert_eq!(server["used_disk_started"], Value::Null);
    assert_eq!(stage.json(&["replay", "--verify"])["mismatched"], json!(0));
    let stored = files(&stage.path("data"))
        .into_values()
        .map(|it| String::from_utf8_lossy(&it).into_owned());
    let shown = [
        stage.run(&["events", "--output", "json"]).ok(),
        stage.messages(),
    ];
    assert!(
        stored
            .chain(shown)
            .all(|it| !it.contains("simulated-root-password"))
    );
}

#[test]
fn simulate_and_tune_know_the_policy() {
    let stage = Stage::empty();
    let load = |minute: u32| format!("{},{}\n", 1_800_000_000 + 60 * minute, 1 + minute / 90 % 4);
    stage.write("load.csv", &(0..4 * 1440).map(load).collect::<String>());
    let flags = ["load.csv", "--peak-servers", "8", "--set", "preset=queue"];
    let overloaded = |spare: &str| {
        let run = stage.json(&[&["simulate"], &flags[..], &["--set", spare]].concat());
        run["overloaded_minutes"].as_u64().unwrap()
    };

    assert!(overloaded("queue.spare=0") > 0 && overloaded("queue.spare=2") == 0);
    let tuned = stage.run(&[&["tune"], &flags[..]].concat()).ok();
    assert!(tuned.contains("queue.spare=2"), "{tuned}");
}

#[test]
fn each_recipe_is_written_out_and_never_over_a_file() {
    let listed = Stage::empty().run(&["init", "--list-recipes"]).ok();
    for name in ["rq", "sidekiq", "rabbitmq", "github-actions"] {
        let stage = Stage::with_cloud(&[]);
        stage.run(&["init", "--recipe", name]).ok();

        let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("deploy/recipes")
            .join(name);
        assert!(
            listed.contains(name) && files(stage.folder.path()).keys().eq(files(&source).keys()),
            "{name}"
        );
        stage.run(&["check", "--offline"]).ok();
        assert_ne!(stage.run(&["init", "--recipe", name]).code, Some(0));
    }
    Stage::empty()
        .run(&["init", "--recipe", "sidekick"])
        .refused(2, "sidekiq");
}

#[test]
fn a_command_leaves_no_child_behind() {
    let stage = with_no_server(&[]);
    stage.script("count", "sleep 600 & echo $! >child; echo 0");
    configure(&stage, "metrics.jobs.command = ['./count']");

    checked(&stage);

    // A killed child that nobody has waited for has no command line.
    let command_line = format!("/proc/{}/cmdline", stage.read("child").trim());
    assert!(std::fs::read(command_line).unwrap_or_default().is_empty());
}

/// The bytes in the data folder after 24 hours with 600 jobs.
fn disk_of_a_day(policy: &str) -> usize {
    const SPEED: u32 = 720;
    let mut stage = Stage::empty().at_speed(SPEED);
    stage.start_cloud(&[&NO_SERVER[..], &["--jobs", "1m"]].concat());
    let keys = format!("{GROUP}{policy}\n{}", the_simulated_queue(&stage));
    stage.write("tidemark.toml", &keys);
    stage.start_empty();

    let (day, began) = (Duration::from_secs(24 * 3600) / SPEED, Instant::now());
    let mut random = fastrand::Rng::with_seed(1);
    let mut arrivals: Vec<_> = (0..600).map(|_| day.mul_f64(random.f64() * 0.9)).collect();
    arrivals.sort();
    for arrival in arrivals {
        std::thread::sleep(arrival.saturating_sub(began.elapsed()));
        enqueue(&stage, 1, random.u32(60..600));
    }
    std::thread::sleep(day.saturating_sub(began.elapsed()));
    stage.stop();

    let record = stage.record();
    let jobs = record["queued"].as_array().unwrap();
    assert!(jobs.len() == 600 && jobs.iter().all(|it| !it["began"].is_null()));
    let verified = stage.json(&["replay", "--verify"]);
    assert!(
        verified["mismatched"] == 0 && stage.events("decided").len() > 1300,
        "{verified}"
    );
    files(&stage.path("data")).values().map(Vec::len).sum()
}

#[test]
#[ignore = "takes minutes"]
fn a_day_replays_and_takes_no_more_than_twice_the_disk_of_target() {
    let target = "preset = 'target'\ntarget = { metric = 'jobs', value = 1 }\nrate_cap = 'off'";
    let under_target = std::thread::spawn(|| disk_of_a_day(target));
    let under_queue = disk_of_a_day("preset = 'queue'");
    let under_target = under_target.join().unwrap();

    println!("{under_queue} bytes under queue, and {under_target} under target");
    assert!(under_queue <= 2 * under_target);
}

#[test]
fn init_lists_the_recipes_in_a_project_with_no_load_balancer() {
    let stage = with_no_server(&[]);

    let ran = stage.run(&["init"]);

    assert!(
        ran.err.contains("tidemark init --recipe NAME"),
        "{}",
        ran.err
    );
    assert!(ran.ok().contains("github-actions") && files(stage.folder.path()).is_empty());
}

#[test]
fn a_change_to_the_queue_policy_says_that_it_may_act_at_once() {
    let mut stage = Stage::with_cloud(&[]);
    stage.configure(&format!("{LIVE}{}", the_simulated_queue(&stage)));
    stage.start();
    wait_for("some load to preview on", || {
        stage.events("decided").get(5).map(drop)
    });

    let said = stage.run(&["preview", "web", "--set", "preset=queue"]).ok();

    assert!(said.contains("may add or remove servers at once"), "{said}");
}
