//! SIGKILL at random moments, on the real store and against `sim-cloud`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use crate::stage::{LIVE, Stage, wait_for};

fn survive(kills: u32, is_shared: bool) {
    let keys = "preset = \"aggressive\"\nmax = 8\ncooldown = \"0s\"\nwarm_up = \"0s\"\ncost_guard = \"off\"\n\
                drain = { port = 1, path = \"/drain\" }\ndrain_window = \"20s\"";
    let mut stage = Stage::with_cloud(&["--boot-time", "20s"]);
    stage.configure(&format!("{LIVE}{keys}"));
    if is_shared {
        stage.share_the_log();
    }
    stage.start();
    let (mut random, mut seen) = (fastrand::Rng::with_seed(kills.into()), Vec::new());
    for kill in 0..kills {
        stage.set_load(if kill % 16 < 6 { 4.0 } else { 0.1 });
        let stream = BufReader::new(stage.ask(&format!("/v1/events/stream?after={}", seen.len())));
        let data = |line: String| {
            Some(line.strip_prefix("data: ")?.to_owned()).filter(|it| it.ends_with('}'))
        };
        let subscriber = std::thread::spawn(move || {
            stream
                .lines()
                .map_while(Result::ok)
                .filter_map(data)
                .collect::<Vec<_>>()
        });
        std::thread::sleep(Duration::from_millis(random.u64(..1200)));
        stage.kill();
        seen.extend(subscriber.join().unwrap());
        stage.start();
        stage.await_role("leader");
    }
    let created = stage.created().len();
    stage.run(&["retire", "web", "--yes", "--wait"]).ok();
    wait_for("every server to go", || {
        stage
            .created()
            .iter()
            .all(|server| !server["deleted"].is_null())
            .then_some(())
    });
    stage.stop();

    let log = stage.run(&["events", "--output", "json"]).ok();
    assert!(
        log.lines().take(seen.len()).eq(&seen),
        "an event that a subscriber saw is lost"
    );
    let names: Vec<String> = stage
        .created()
        .iter()
        .map(|server| server["name"].to_string())
        .collect();
    let logged: BTreeSet<String> = stage
        .events("server_deleted")
        .iter()
        .map(|it| it["server"]["name"].to_string())
        .collect();
    assert!(
        created > 0
            && names.len() == logged.len()
            && names.iter().all(|name| logged.contains(name)),
        "{names:?} {logged:?}"
    );
    stage.run(&["replay", "--verify"]).ok();
    println!(
        "{kills} kills, {} events seen by a subscriber, {} servers created and deleted",
        seen.len(),
        names.len()
    );
}

#[test]
fn a_few_kills_lose_no_event_and_orphan_no_server() {
    survive(8, false);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_kills_lose_no_event_and_orphan_no_server() {
    survive(200, false);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_loses_no_event_and_orphans_no_server_in_a_few_kills() {
    survive(8, true);
}

#[test]
#[ignore = "takes minutes, and needs PostgreSQL"]
fn two_hundred_kills_lose_nothing_on_a_shared_log() {
    survive(200, true);
}
