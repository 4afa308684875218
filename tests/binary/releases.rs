//! `deploy` and `snapshot`.

use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::stage::{LIVE, Process, Stage, client, signal, wait_for};

const QUICK: &str = "warm_up = '0s'\ndrain_window = '10s'\nheal_after = '1m'\n";

pub fn newest_snapshot(stage: &Stage) -> u64 {
    let request = client().get(format!("{}/images?type=snapshot", stage.endpoint));
    let images: Value = request.bearer_auth("any").send().unwrap().json().unwrap();
    images["images"][0]["id"].as_u64().unwrap()
}

#[test]
fn a_bad_image_exits_1_with_its_cause_and_leaves_the_earlier_one() {
    let stage = Stage::running(&["--boot-time", "20s"], &format!("{LIVE}{QUICK}min = 3"));
    stage.await_group("three servers", |it| it["counted"] == 3);
    stage.control("faults/failing-snapshot");
    let image = newest_snapshot(&stage).to_string();

    let deploy = ["deploy", "web", "v2", "--image", &image, "--watch", "15m"];
    stage.run(&deploy).refused(2, "add --yes");
    stage
        .run(&[&deploy[..], &["--yes"]].concat())
        .refused(1, "has not stayed healthy since the rollout reached it");

    let created = stage.created();
    assert!(created.len() == 2 && created[0]["shutdown"].is_null());
    assert_eq!(
        stage.json(&["status", "web"])["settings"]["template"]["image"],
        "debian-13"
    );
    stage.run(&["replay", "--verify"]).ok();
}

#[test]
fn hooks_and_user_data_get_the_release_as_text_and_ctrl_c_stops_only_the_watching() {
    let mut stage = Stage::with_cloud(&["--boot-time", "20s"]);
    stage.script(
        "deploy-to",
        "printf '%s' \"$TIDEMARK_RELEASE\" >\"has-$TIDEMARK_SERVER_NAME\"",
    );
    stage.write("user-data.j2", "#cloud-config\nrelease: {{ release }}\n");
    let template = "template = { image = 'debian-13', user_data_template = 'user-data.j2' }";
    stage.configure(&format!(
        "mode = 'live'\n{template}\n{QUICK}hooks.deploy = ['./deploy-to']"
    ));
    stage.start();
    let release = "$(id) {{ 7 * 7 }} <b>";

    let mut first = Process(
        stage
            .command(&["deploy", "web", "v1", "--watch", "1h"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    wait_for("the first server", || {
        (stage.read("has-web-1") + &stage.read("has-web-2") == "v1").then_some(())
    });
    signal(first.0.id(), "INT");
    let mut said = String::new();
    first
        .0
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut said)
        .unwrap();
    assert!(
        said.contains("No longer watching, but the order goes on"),
        "{said}"
    );

    let second = ["deploy", "web", release, "--watch", "1m"];
    stage
        .run(&second)
        .refused(2, "this cuts short the rollout of v1");
    stage.run(&[&second[..], &["--yes"]].concat()).ok();
    stage.run(&["scale", "web", "3", "--wait"]).ok();

    let new = stage.created().remove(0);
    assert_eq!(
        new["user_data"],
        format!("#cloud-config\nrelease: {release}\n")
    );
    for name in ["web-1", "web-2", new["name"].as_str().unwrap()] {
        assert_eq!(stage.read(&format!("has-{name}")), release);
    }
    let page = stage.ask("/groups/web").text().unwrap();
    assert!(page.contains("{{ 7 * 7 }} &lt;b&gt;") && !page.contains("}} <b>"));
}

#[test]
fn under_file_only_a_deploy_works_but_names_no_image() {
    let mut stage = Stage::with_cloud(&[]);
    stage.write("tidemark.toml", &format!("file_only = true\nlisten = '127.0.0.1:0'\n[groups.web]\nload_balancer = 'web-lb'\n{LIVE}"));
    stage.start();
    stage
        .run(&["deploy", "web", "v1", "--image", "ubuntu-24.04"])
        .refused(1, "file_only");
    stage.run(&["deploy", "web", "v1"]).ok();
    assert_eq!(stage.json(&["status", "web"])["release"], "v1");
}

#[test]
fn snapshot_asks_first_and_a_lost_answer_makes_no_second_image() {
    let stage = Stage::with_cloud(&["--fault", "lost-snapshot-answer"]);
    stage.run(&["init"]).ok();
    let writes = || stage.record()["counters"]["writes"].clone();
    stage
        .run(&["snapshot", "web"])
        .refused(2, "0.01 EUR for each GB and month");
    stage
        .run(&["snapshot", "web", "web-9", "--yes"])
        .refused(2, "no server \"web-9\"");
    assert_eq!(writes(), 0);

    let ran = stage.run(&["snapshot", "web", "--yes"]);
    assert!(
        ran.err.contains("half-written files") && ran.err.contains("Next: tidemark drill web"),
        "{}",
        ran.err
    );
    let image = ran.ok();
    assert_eq!(writes(), 1);
    assert!(
        stage
            .run(&["check"])
            .ok()
            .contains(&format!("from image {}", image.trim()))
    );
}
