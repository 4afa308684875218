//! A change whose answer is lost on the way back is never called undone, and never sent again.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::{ADMIN_TOKEN, LIVE, Stage};

const UNKNOWN: &str = "the outcome is unknown";

/// What may come in place of the daemon's answer.
const LOSSES: [&str; 7] = [
    "HTTP/1.1 504 x\r\ncontent-length: 6\r\n\r\n<html>",
    "HTTP/1.1 502 x\r\ncontent-length: 27\r\n\r\n{\"status\":502,\"detail\":\"x\"}",
    "HTTP/1.1 503 x\r\ncontent-length: 5\r\n\r\nreset",
    "HTTP/1.1 524 x\r\ncontent-length: 2\r\n\r\n{}",
    "HTTP/1.1 408 x\r\ncontent-length: 0\r\n\r\n",
    "HTTP/1.1 200 x\r\ncontent-length: 99\r\n\r\n{\"giv",
    "",
];

/// Passes every request on. The answer to a change is replaced, once the daemon has given it.
struct Proxy {
    url: String,
    daemon: Arc<Mutex<String>>,
    loss: Arc<Mutex<Option<&'static str>>>,
}

impl Proxy {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            daemon: Arc::default(),
            loss: Arc::default(),
        };
        let (daemon, loss) = (proxy.daemon.clone(), proxy.loss.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (daemon, loss) = (daemon.lock().unwrap().clone(), *loss.lock().unwrap());
                std::thread::spawn(move || relay(client, &daemon, loss));
            }
        });
        proxy
    }

    fn lose(&self, host: &Stage, loss: Option<&'static str>) {
        (*self.daemon.lock().unwrap(), *self.loss.lock().unwrap()) = (host.address(), loss);
    }
}

/// One request. The daemon is told to close the connection after it.
fn relay(mut client: TcpStream, daemon: &str, loss: Option<&str>) -> std::io::Result<()> {
    let (mut line, mut byte) = (String::new(), [0]);
    while !line.ends_with('\n') {
        client.read_exact(&mut byte)?;
        line.push(byte[0].into());
    }
    let mut daemon = TcpStream::connect(daemon)?;
    daemon.write_all(format!("{line}connection: close\r\n").as_bytes())?;
    let (mut from, mut to) = (client.try_clone()?, daemon.try_clone()?);
    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    let mut answer = Vec::new();
    daemon.read_to_end(&mut answer)?;
    let loss = loss.filter(|_| !line.starts_with("GET") && !line.contains("dry_run"));
    client.write_all(loss.map_or(&answer, str::as_bytes))?;
    client.shutdown(Shutdown::Both)
}

#[test]
fn a_command_says_that_the_outcome_is_unknown_and_gives_its_order_once() {
    let (host, proxy) = (Stage::running(&[], LIVE), Proxy::start());
    for (round, loss) in LOSSES.into_iter().enumerate() {
        proxy.lose(&host, Some(loss));
        let (size, max) = ((3 + round).to_string(), format!("max={}", 11 + round));
        for command in [
            &["scale", "web", &size][..],
            &["set", "web", &max],
            &["reload"],
        ] {
            let ran = host.run(&[command, &["--url", &proxy.url]].concat());
            assert!(ran.err.contains("tidemark timeline"), "{}", ran.err);
            ran.refused(1, UNKNOWN);
        }
        assert_eq!(host.events("order_given").len(), round + 1);
        assert_eq!(host.get("/v1/groups/web")["settings"]["max"], 11 + round);
    }

    proxy.lose(&host, None);
    host.run(&["set", "web", "max=0", "--url", &proxy.url])
        .refused(2, "max");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_follower_says_that_the_outcome_is_unknown_and_blames_only_a_wrong_token() {
    let (mut leader, proxy) = (Stage::with_cloud(&[]), Proxy::start());
    leader.configure(LIVE);
    leader.share_the_log();
    let [mut follower, mut mistaken] = [leader.second_host(), leader.second_host()];
    let file = leader.read("tidemark.toml").replace("'2s'", "'15s'");
    leader.write(
        "tidemark.toml",
        &format!("{file}advertise = '{}'", proxy.url),
    );
    leader.start();
    follower.start();

    for (round, loss) in LOSSES.into_iter().enumerate() {
        proxy.lose(&leader, Some(loss));
        follower
            .run(&["freeze", "web", "--for", &format!("{}h", round + 1)])
            .refused(1, UNKNOWN);
        assert_eq!(leader.events("order_given").len(), round + 1);
    }
    let patch = follower.request(Method::PATCH, "/v1/groups/web");
    let answer = patch
        .bearer_auth(ADMIN_TOKEN)
        .json(&json!({ "max": 9 }))
        .send();
    assert_eq!(
        answer.unwrap().json::<Value>().unwrap()["outcome_unknown"],
        true
    );

    proxy.lose(&leader, None);
    follower.run(&["set", "web", "max=8"]).ok();
    let token = "another-admin-token-for-tests";
    mistaken
        .variables
        .push(("TIDEMARK_ADMIN_TOKEN", token.into()));
    mistaken.start_empty();
    mistaken
        .run(&["set", "web", "max=7"])
        .refused(1, "did not take the token");
}
