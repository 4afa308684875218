//! Two daemons on a real PostgreSQL. `.ci/steps/postgres.sh` runs them.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use crate::far_end::{self, Call};
use crate::postgres::{self, LEASE_SECONDS, PASSWORD};
use crate::receiver::Receiver;
use crate::stage::{ADMIN_TOKEN, LIVE, READ_TOKEN, Stage, signal, wait_for};

/// One daemon's way to the cloud.
#[derive(Default)]
struct Gateway {
    calls: Mutex<Vec<String>>,
    daemon: AtomicU32,
    has_struck: AtomicBool,
}

impl Gateway {
    /// The daemon is frozen before it hears the answer to the first call that `freezes_at` picks.
    fn before(stage: &mut Stage, freezes_at: fn(&Call) -> bool) -> Arc<Self> {
        let (gateway, cloud) = (Arc::new(Self::default()), stage.endpoint.clone());
        let shared = gateway.clone();
        let url = far_end::serve(move |call| {
            shared.calls.lock().unwrap().push(call.method.clone());
            let strikes = freezes_at(&call) && !shared.has_struck.load(SeqCst);
            if strikes {
                signal(shared.daemon.load(SeqCst), "STOP");
            }
            call.pass_on(&cloud);
            shared.has_struck.fetch_or(strikes, SeqCst);
        });
        stage
            .variables
            .push(("HCLOUD_ENDPOINT", format!("{url}/v1")));
        gateway
    }

    fn await_strike(&self) {
        wait_for("the call", || self.has_struck.load(SeqCst).then_some(()));
    }

    fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }
}

/// Two hosts that are not started yet. The first has the cloud.
fn hosts(keys: &str) -> (Stage, Stage) {
    let mut one = Stage::with_cloud(&["--boot-time", "20s"]);
    one.configure(&format!("{LIVE}warm_up = '0s'\n{keys}"));
    one.share_the_log();
    let other = one.second_host();
    (one, other)
}

fn start(leader: &mut Stage, follower: &mut Stage) {
    leader.start();
    leader.await_role("leader");
    follower.start();
    follower.await_role("follower");
}

fn readiness(stage: &Stage) -> u16 {
    stage.ask("/readyz").status().as_u16()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_that_dies_before_its_creates_answer_leaves_exactly_one_server() {
    let (mut one, mut other) = hosts("");
    let gateway = Gateway::before(&mut one, |call| {
        call.method == "POST" && call.target == "/v1/servers"
    });
    start(&mut one, &mut other);
    gateway.daemon.store(one.daemon_id(), SeqCst);

    one.run(&["set", "web", "min=3"]).ok();
    gateway.await_strike();
    one.kill();
    other.await_role("leader");

    other.await_group("a third server", |group| group["counted"] == 3);
    assert_eq!(one.created().len(), 1);
    assert!(
        other
            .run(&["timeline", "web"])
            .ok()
            .contains(&format!("{} leads now", other.address()))
    );
    other.run(&["replay", "--verify"]).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_that_is_frozen_before_a_write_makes_no_call_and_follows() {
    let (mut one, mut other) = hosts("");
    let gateway = Gateway::before(&mut one, |call| {
        call.target.starts_with("/v1/servers?") && call.target.contains("name=")
    });
    start(&mut one, &mut other);
    gateway.daemon.store(one.daemon_id(), SeqCst);

    one.run(&["set", "web", "min=3"]).ok();
    gateway.await_strike();
    other.await_role("leader");
    let calls = gateway.calls();
    one.signal("CONT");

    one.await_role("follower");
    one.await_group("a third server", |group| group["counted"] == 3);
    assert_eq!(gateway.calls(), calls);
    assert!(calls.iter().all(|method| method == "GET"));
    assert_eq!(
        (one.created().len(), one.events("leader_changed").len()),
        (1, 2)
    );
    assert_eq!(one.events("step_failed"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn while_the_database_is_away_nobody_acts_or_exits_and_then_one_leads() {
    let (mut one, mut other) = hosts("");
    start(&mut one, &mut other);
    wait_for("readiness", || {
        (readiness(&one) == 200 && readiness(&other) == 200).then_some(())
    });

    postgres::control("stop");
    std::thread::sleep(Duration::from_secs(LEASE_SECONDS));
    let calls = || one.record()["calls"].as_array().unwrap().len();
    let before = calls();
    one.set_load(1.9);
    // Ten minutes, on the stage's clock.
    std::thread::sleep(Duration::from_secs(5));
    let seen = (
        readiness(&one),
        readiness(&other),
        calls(),
        other.run(&["freeze", "web", "--for", "5m"]),
    );
    let statuses =
        [&["status"][..], &["status", "web", "--output", "json"]].map(|it| other.run(it));
    let file = other.read("tidemark.toml");
    other.write("tidemark.toml", &format!("{file}\nbroken ="));
    let mistaken = other.run(&["status", "wbe"]);
    other.write("tidemark.toml", &file);
    postgres::control("start");

    let [text, json] = statuses;
    assert!(text.out.contains("web    live  2"), "{}", text.out);
    text.refused(1, "the database");
    let group: serde_json::Value = serde_json::from_str(&json.out).unwrap();
    assert_eq!(group["size"], 2);
    let said = mistaken.err.clone();
    assert_eq!(said.matches("warning: ").count(), 1, "{said}");
    assert!(said.contains("wbe"), "{said}");
    mistaken.refused(1, "the database");

    assert_eq!((seen.0, seen.1, seen.2), (503, 503, before));
    seen.3.refused(1, "the database");
    other.await_group("growth", |group| group["counted"] == 3);
    let mut roles = [&one, &other].map(|it| it.get("/v1/status")["role"].to_string());
    roles.sort();
    assert_eq!(roles, ["\"follower\"", "\"leader\""]);
    assert!(!(one.messages() + &other.messages()).contains(PASSWORD));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_follower_shows_everything_passes_changes_on_and_calls_nobody() {
    let (mut one, mut other) = hosts("");
    let gateway = Gateway::before(&mut other, |_| false);
    start(&mut one, &mut other);
    // Its endpoint is not the leader's, so it had to see the servers and load balancers once.
    assert_eq!(
        std::mem::take(&mut *gateway.calls.lock().unwrap()),
        ["GET", "GET"]
    );

    other.run(&["freeze", "web", "--for", "3h"]).ok();
    assert_eq!(other.get("/v1/groups/web")["orders"][0]["order"], "freeze");
    assert_eq!(one.events("order_given")[0]["by"]["via"], "cli");
    other.run(&["set", "web", "max=0"]).refused(2, "max");
    let by_a_reader = other
        .request(Method::DELETE, "/v1/groups/web/freeze")
        .bearer_auth(READ_TOKEN);
    assert_eq!(by_a_reader.send().unwrap().status(), 403);

    assert_eq!(other.json(&["status"])["role"], "follower");
    assert!(
        other
            .ask("/metrics")
            .text()
            .unwrap()
            .contains("tidemark_role{role=\"follower\"} 1")
    );
    assert!(
        other
            .ask("/")
            .text()
            .unwrap()
            .contains("passes changes to the leader")
    );
    assert_eq!(other.get("/v1/projects")["projects"][0]["name"], "default");
    assert_eq!(gateway.calls(), [] as [String; 0]);

    // A host with no daemon reads the database, and sends orders to the leader.
    other.stop();
    other.run(&["freeze", "web", "--end"]).ok();
    one.stop();
    assert_eq!(other.events("order_given").len(), 2);
    other
        .run(&["freeze", "web", "--for", "5m"])
        .refused(1, "not running");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn across_takeovers_a_webhook_misses_nothing_and_a_stream_resumes_on_the_other_daemon() {
    let receiver = Receiver::start(|before| if before % 4 == 1 { 503 } else { 200 });
    let (mut one, mut other) = hosts(&format!(
        "[[webhooks]]\nurl = '{}'\ntypes = ['decided']\n",
        receiver.url
    ));
    start(&mut one, &mut other);
    let (mut hosts, mut streamed) = ([one, other], Vec::new());

    for round in 0..4 {
        let [leader, follower] = &mut hosts;
        for host in [&*leader, &*follower] {
            let stream = host
                .request(Method::GET, "/v1/events/stream")
                .bearer_auth(ADMIN_TOKEN);
            let lines = BufReader::new(
                stream
                    .header("last-event-id", streamed.len())
                    .send()
                    .unwrap(),
            )
            .lines();
            let events = lines.filter_map(|line| {
                serde_json::from_str::<Value>(line.unwrap().strip_prefix("data: ")?).ok()
            });
            streamed.extend(events.take(15).map(|event| event["seq"].as_u64().unwrap()));
        }
        if round % 2 == 0 {
            leader.kill()
        } else {
            leader.stop()
        }
        follower.await_role("leader");
        leader.start();
        hosts.reverse();
    }

    assert!(streamed.iter().copied().eq(1..=120));
    let decided: Vec<Value> = hosts[0]
        .events("decided")
        .iter()
        .map(|it| it["seq"].clone())
        .collect();
    let taken = wait_for("every delivery", || {
        let deliveries = receiver
            .deliveries()
            .into_iter()
            .filter(|it| it.status == 200);
        let mut taken: Vec<Value> = deliveries.map(|it| it.body["seq"].clone()).collect();
        taken.dedup();
        taken.contains(decided.last()?).then_some(taken)
    });
    assert_eq!(taken[..decided.len()], decided);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_clean_stop_hands_over_without_waiting_for_the_lease() {
    let (mut one, mut other) = hosts("");
    for host in [&one, &other] {
        let file = host.read("tidemark.toml");
        host.write(
            "tidemark.toml",
            &file.replace(&format!("'{LEASE_SECONDS}s'"), "'10m'"),
        );
    }
    start(&mut one, &mut other);
    one.stop();
    other.await_role("leader");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_takeover_applies_a_new_file_once_and_never_brings_an_earlier_one_back() {
    let (mut one, mut other) = hosts("max = 5");
    start(&mut one, &mut other);
    let set_max = |host: &Stage, max: u32| {
        let file = host.read("tidemark.toml");
        let line = file.lines().find(|it| it.starts_with("max")).unwrap();
        host.write(
            "tidemark.toml",
            &file.replace(line, &format!("max = {max}")),
        );
    };
    let hand_over = |from: &mut Stage, to: &Stage| {
        from.stop();
        to.await_role("leader");
        from.start();
        to.get("/v1/groups/web")["settings"]["max"].clone()
    };

    set_max(&one, 6);
    one.run(&["reload"]).ok();
    wait_for("the notice", || {
        other
            .run(&["status"])
            .ok()
            .contains("not the one in force")
            .then_some(())
    });
    assert_eq!(hand_over(&mut one, &other), 6);
    other.await_group("the warning", |group| {
        group["warnings"][0]["code"] == "file_differs"
    });
    set_max(&other, 7);
    assert_eq!(hand_over(&mut other, &one), 6);
    assert_eq!(hand_over(&mut one, &other), 7);
    assert_eq!(hand_over(&mut other, &one), 7);

    // A reload is a wish, also for an earlier file.
    set_max(&other, 6);
    other.run(&["reload"]).ok();
    other.await_group("one file", |group| {
        group["settings"]["max"] == 6 && group["warnings"][0].is_null()
    });
    wait_for("no notice", || {
        (other.get("/v1/status")["file_differs"] == false).then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_leader_runs_the_route_hook() {
    let mut one = Stage::with_cloud(&["--no-load-balancer"]);
    one.write("tidemark.toml", &format!("listen = '127.0.0.1:0'\n[groups.web]\nmembers = 'role=web'\n{LIVE}hooks.route = ['./route']\n"));
    one.share_the_log();
    let mut other = one.second_host();
    for host in [&one, &other] {
        host.script("route", "echo run >>runs");
    }
    let runs = |host: &Stage| host.read("runs").lines().count();
    start(&mut one, &mut other);
    wait_for("three runs", || (runs(&one) >= 3).then_some(()));
    assert_eq!(runs(&other), 0);

    one.signal("STOP");
    wait_for("the new leader's run", || (runs(&other) > 0).then_some(()));
    let (of_the_old, of_the_new) = (runs(&one), runs(&other));
    one.signal("CONT");
    one.await_role("follower");
    wait_for("five more runs", || {
        (runs(&other) >= of_the_new + 5).then_some(())
    });
    assert_eq!(runs(&one), of_the_old);
}
