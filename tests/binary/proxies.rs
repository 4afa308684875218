//! The `route` hook as a real program, and `hosts --ready`.

use serde_json::Value;

use crate::stage::{LIVE, Stage, wait_for};

#[test]
fn the_hook_reads_the_servers_by_name_and_hosts_ready_leaves_out_one_that_is_being_prepared() {
    let mut stage = Stage::with_cloud(&["--no-load-balancer", "--boot-time", "20s"]);
    stage.variables.push(("PATH", "/usr/bin:/bin".into()));
    stage.script("route", "cat >next.json && mv next.json list.json");
    stage.script("prepare", "test -e go");
    let hooks =
        "hooks = { route = ['./route'], before_serve = ['./prepare'] }\nreadiness_deadline = '10h'";
    stage.write(
        "tidemark.toml",
        &format!(
            "listen = '127.0.0.1:0'\n[groups.web]\nmembers = 'role=web'\nmin = 3\n{LIVE}{hooks}"
        ),
    );
    assert!(
        stage
            .run(&["check"])
            .ok()
            .contains("it joins your proxy by the route hook")
    );
    stage.start();

    let hosts = |flags: &[&str]| {
        stage
            .run(&[&["hosts", "web"], flags].concat())
            .ok()
            .lines()
            .count()
    };
    wait_for("the new server to run", || (hosts(&[]) == 3).then_some(()));
    assert_eq!(hosts(&["--ready"]), 2);
    stage.write("go", "");
    let list = wait_for("a list of three", || {
        serde_json::from_str::<Value>(&stage.read("list.json"))
            .ok()
            .filter(|it| it["servers"][2].is_object())
    });

    let servers = list["servers"].as_array().unwrap();
    assert_eq!(list["group"], "web");
    assert!(servers.iter().map(|it| it["name"].as_str()).is_sorted());
    assert!(
        servers
            .iter()
            .all(|it| it["id"].is_u64() && it["address"].as_str().unwrap().starts_with("127."))
    );
    assert_eq!(hosts(&["--ready"]), 3);
    stage
        .run(&["set", "web", "load_balancer=web-lb"])
        .refused(2, "load_balancer");
}

#[test]
fn route_is_refused_beside_a_load_balancer() {
    let stage = Stage::empty();
    stage.configure("hooks.route = ['true']");
    stage
        .run(&["check", "--offline"])
        .refused(2, "takes the place of a load balancer");
}
