//! However many clients, calls and hooks there are, the log has its files. The limit here is a
//! quarter of the usual one, so that the test itself fits the usual one.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use crate::stage::{LIVE, Stage, wait_for};

const LIMIT: u32 = 256;

fn open_descriptors(stage: &Stage) -> usize {
    let listed = std::fs::read_dir(format!("/proc/{}/fd", stage.daemon_id()));
    listed.unwrap().count()
}

#[test]
fn clients_that_connect_and_stay_leave_the_daemon_its_files() {
    let mut stage = Stage::with_cloud(&[]);
    stage.most_descriptors = Some(LIMIT);
    stage.configure("");
    stage.start();
    let address = stage.address().parse().unwrap();
    let connect = |_| {
        let mut client = TcpStream::connect_timeout(&address, Duration::from_secs(2)).ok()?;
        client
            .write_all(b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n")
            .unwrap();
        Some(client)
    };
    // Once the kernel's queue is full too, no more get in.
    let clients: Vec<_> = (0..LIMIT + 50).map_while(connect).collect();
    assert!(clients.len() > LIMIT as usize / 2);
    for _ in 0..20 {
        assert!(open_descriptors(&stage) < LIMIT as usize / 2);
        std::thread::sleep(Duration::from_millis(25));
    }
    drop(clients);
    wait_for("a decision", || stage.events("decided").pop());
    stage.stop();
}

fn create_at_once(servers: u32, limit: u32) {
    let mut stage = Stage::with_cloud(&["--no-load-balancer"]);
    stage.most_descriptors = Some(limit);
    stage.script("hook", "sleep 0.1");
    stage.write(
        "tidemark.toml",
        &format!(
            "listen = '127.0.0.1:0'\n[groups.web]\nmembers = 'role=web'\n{LIVE}min = {servers}\nmax = {servers}\n\
             cost_guard = 'off'\nhooks.before_create = './hook'"
        ),
    );
    stage.start();
    wait_for("the servers", || {
        assert!(open_descriptors(&stage) < limit as usize * 3 / 4);
        (stage.created().len() == servers as usize - 2).then_some(())
    });
    stage.stop();
    assert!(!stage.messages().contains("Too many open files"));
}

#[test]
fn as_many_creates_at_once_with_a_hook_each_leave_the_daemon_its_files() {
    create_at_once(LIMIT, LIMIT);
}

#[test]
#[ignore = "takes a minute"]
fn a_thousand_creates_at_once_fit_the_usual_limit() {
    create_at_once(1000, 1024);
}
