//! A proxy in the environment, and answers that are far too large.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Arc, Mutex};

use crate::far_end::{Call, intercept_metrics, serve, serve_on_servers};
use crate::stage::{LIVE, Stage, wait_for};

#[test]
fn probes_and_node_exporter_pass_by_the_proxy_that_hetzner_is_reached_through() {
    let mut stage = Stage::with_cloud(&["--boot-time", "10s"]);
    let calls = Arc::<Mutex<BTreeSet<String>>>::default();
    let (by_proxy, by_servers, cloud) = (calls.clone(), calls.clone(), stage.endpoint.clone());
    let proxy = serve(move |call| {
        if call.target.starts_with(&cloud) {
            by_proxy.lock().unwrap().insert("proxied Hetzner".into());
            call.pass_on(&cloud);
        } else {
            let seen = format!("proxied {}", call.target);
            by_proxy.lock().unwrap().insert(seen);
            call.answer(200, "");
        }
    });
    let port = serve_on_servers(3, move |call| {
        let seen = format!("{} {}", call.method, call.target);
        by_servers.lock().unwrap().insert(seen);
        call.answer(200, "");
    });
    stage.variables.push(("HTTP_PROXY", proxy));
    stage.configure(&format!(
        "{LIVE}min = 3\nwarm_up = \"0s\"\nmetrics.memory = {{ port = {port} }}\n\
         ready = {{ port = {port}, path = \"/ready\" }}\n\
         drain = {{ port = {port}, path = \"/drain\" }}\n"
    ));
    stage.start();
    stage.await_group("a managed server", |group| group["counted"] == 3);
    stage.run(&["retire", "web", "--yes"]).ok();
    wait_for("the drain", || stage.events("drain_called").pop());

    let mut calls = calls.lock().unwrap().clone();
    // Whether the drain has been polled yet is a matter of timing.
    calls.remove("GET /drain");
    assert_eq!(
        Vec::from_iter(calls),
        [
            "GET /metrics",
            "GET /ready",
            "POST /drain",
            "proxied Hetzner"
        ]
    );
}

/// 400 MiB, for as long as the daemon takes them.
fn flood(mut call: Call, states_length: bool) {
    let length = match states_length {
        true => format!("content-length: {}\r\n", 400 << 20),
        false => String::new(),
    };
    let _ = write!(call.stream, "HTTP/1.1 200 OK\r\n{length}\r\n");
    let _ = (0..6400).try_for_each(|_| call.stream.write_all(&[b' '; 1 << 16]));
}

fn assert_floods_are_refused(states_length: bool) {
    let mut stage = Stage::with_cloud(&["--servers", "4"]);
    let flood = move |call| flood(call, states_length);
    intercept_metrics(&mut stage, flood);
    let (port, prometheus) = (serve_on_servers(4, flood), serve(flood));
    let limits = [("cpu", "1 MiB"), ("memory", "4 MiB"), ("queue", "256 KiB")];
    let rules =
        limits.map(|(it, _)| format!("{{ metric = \"{it}\", above = 90, window = \"2m\" }}"));
    stage.configure(&format!(
        "preset = \"custom\"\nscale_out = [{}]\nmetrics.memory = {{ port = {port} }}\n\
         metrics.queue = {{ prometheus = \"{prometheus}\", query = \"q\" }}\n",
        rules.join(", ")
    ));
    stage.start();

    for (metric, limit) in limits {
        let cause = format!("larger than the limit of {limit}");
        stage.await_group(&cause, |group| {
            let mut stale = group["stale_metrics"].as_array().unwrap().iter();
            stale.any(|it| it["metric"] == metric && it["cause"].to_string().contains(&cause))
        });
    }
}

#[test]
fn each_source_is_refused_at_its_limit_when_it_announces_a_huge_answer() {
    assert_floods_are_refused(true);
}

#[test]
fn each_source_is_refused_at_its_limit_when_its_answer_just_goes_on() {
    assert_floods_are_refused(false);
}
