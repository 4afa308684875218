use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use crate::stage::{Stage, files};

#[test]
fn a_source_that_hangs_or_never_ends_delays_no_other() {
    let [hanging, endless] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let query = |name, at: &TcpListener| {
        format!(
            "metrics.{name} = {{ prometheus = \"http://{}\", query = \"q\" }}\n",
            at.local_addr().unwrap()
        )
    };
    let rules = ["cpu", "hanging", "endless"]
        .map(|it| format!("{{ metric = \"{it}\", above = 90, window = \"2m\" }}"));
    let keys = format!("preset = \"custom\"\nscale_out = [{}]\n", rules.join(", "))
        + &query("hanging", &hanging)
        + &query("endless", &endless);
    std::thread::spawn(move || {
        for mut stream in endless.incoming().flatten() {
            let _ = std::io::Read::read(&mut stream, &mut [0; 4096]);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            while stream.write_all(&[b' '; 65_536]).is_ok() {}
        }
    });
    let stage = Stage::running(&[], &keys);

    let group = stage.await_group("both causes", |group| {
        ["no answer within 10 s", "limit of 256 KiB"]
            .iter()
            .all(|it| group["stale_metrics"].to_string().contains(it))
    });

    assert_eq!(group["last_decision"]["scale_out"][0]["mean"], 40);
    assert_eq!(group["stale_metrics"].as_array().unwrap().len(), 2);
}

/// Its address, and the head of each request that it gets.
pub fn answering(answer: String, body: &'static str) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, heads) = channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let _ = sender.send(lines.take_while(|it| !it.is_empty()).collect());
            let _ = write!(
                stream,
                "HTTP/1.1 {answer}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (url, heads)
}

#[test]
fn a_secret_goes_to_its_own_address_alone() {
    let (other, at_other) = answering("500 x".into(), "");
    let (own, at_own) = answering(format!("307 x\r\nlocation: {other}/redirected"), "");
    let mut stage = Stage::with_cloud(&[]);
    stage.configure(&format!(
        "preset = 'target'\ntarget = {{ metric = 'queue', value = 10 }}\n\
         metrics.queue = {{ prometheus = 'main', query = 'q' }}\n\
         [prometheus.main]\nurl = '{own}'\ntoken_file = 'token'\nheaders.X-Scope-OrgID = 'hidden-tenant'\n\
         [prometheus.other]\nurl = '{other}'"
    ));
    stage.write("token", "hidden-token\n");
    stage.start();
    let group = stage.await_group("the cause", |group| {
        group["stale_metrics"].to_string().contains("no redirect")
    });
    let head = at_own.recv().unwrap();
    assert!(head.contains("Bearer hidden-token") && head.contains("hidden-tenant"));

    stage
        .run(&["set", "web", "metrics.queue.prometheus=mian"])
        .refused(2, "no [prometheus.mian]");
    stage
        .run(&["set", "web", "metrics.queue.prometheus=other"])
        .ok();
    let head = at_other.recv().unwrap();
    assert!(
        !head.contains("redirected") && !head.contains("hidden"),
        "{head}"
    );

    let stored = files(&stage.path("data"))
        .into_values()
        .map(|it| String::from_utf8_lossy(&it).into_owned());
    for text in stored.chain([group.to_string(), stage.messages()]) {
        assert!(!text.contains("hidden-"));
    }
}

#[test]
fn check_tries_the_ready_probe_and_a_warning_alone_exits_0() {
    let stage = Stage::with_cloud(&[]);
    stage.configure("ready = { port = 1, path = '/ready' }");
    let found = stage.run(&["check"]).ok();
    assert!(
        found.contains("warned  web, ready: web-1: its ready probe, GET /ready on port 1, failed"),
        "{found}"
    );
}
