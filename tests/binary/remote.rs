//! Commands from elsewhere, and settings that are kept in git.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::Method;
use serde_json::json;

use crate::manual::{commands, run};
use crate::receiver::Receiver;
use crate::stage::{ADMIN_TOKEN, LIVE, Process, READ_TOKEN, Stage};

/// An empty folder, with the daemon's address and its tokens.
fn laptop(host: &Stage) -> Stage {
    let mut laptop = Stage::empty();
    laptop
        .variables
        .push(("TIDEMARK_URL", format!("http://{}/", host.address())));
    laptop.variables.push(("HCLOUD_TOKEN", String::new()));
    laptop
}

#[test]
fn commands_give_from_elsewhere_what_they_give_on_the_host() {
    let host = Stage::running(&[], LIVE);
    let laptop = laptop(&host);
    let decided = host.await_group("a decision", |group| group["last_decision"].is_object());
    let first = host.events("decided").remove(0);
    let minute = first["at"].as_str().unwrap();
    let same = [
        &["explain", "web", "--at", minute][..],
        &["timeline", "web"],
        &["hosts", "web"],
        &["diff"],
        &["reload"],
    ];
    for command in same {
        assert_eq!(laptop.run(command).ok(), host.run(command).ok());
    }
    assert_eq!(laptop.run(&["hosts", "web"]).ok().lines().count(), 2);
    assert_eq!(
        laptop.json(&["status", "web"])["summary"],
        decided["summary"]
    );

    let mut follow = laptop.command(&["events", "--follow", "--type", "order_given"]);
    let mut follow = Process(follow.stdout(Stdio::piped()).spawn().unwrap());
    laptop.run(&["scale", "web", "3"]).ok();
    laptop.run(&["freeze", "web", "--for", "5m"]).ok();
    let mut lines = BufReader::new(follow.0.stdout.take().unwrap()).lines();
    assert!(lines.nth(1).unwrap().unwrap().contains("freeze"));
    assert!(
        std::fs::read_dir(laptop.folder.path())
            .unwrap()
            .next()
            .is_none()
    );
}

#[test]
fn a_follower_of_the_events_says_when_it_loses_the_daemon_and_finds_it_again() {
    let mut host = Stage::running(&[], LIVE);
    let mut follow = host.command(&["events", "--follow"]);
    follow.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut follow = Process(follow.spawn().unwrap());
    let mut events = BufReader::new(follow.0.stdout.take().unwrap()).lines();
    let mut notes = BufReader::new(follow.0.stderr.take().unwrap()).lines();
    assert!(events.next().unwrap().unwrap().contains("log_created"));

    host.kill();
    assert!(notes.next().unwrap().unwrap().contains("does not answer"));
    host.start();

    assert!(notes.next().unwrap().unwrap().contains("answers again"));
}

#[test]
fn each_mistake_of_a_remote_call_has_its_own_message() {
    let host = Stage::running(&[], LIVE);
    let mut laptop = laptop(&host);
    let status_at = |url: &str| laptop.run(&["status", "--url", url]);
    status_at("http://127.0.0.1:1").refused(1, "nothing answers at http://127.0.0.1:1");
    status_at(&Receiver::start(|_| 200).url).refused(1, "not as Tidemark does");
    status_at(&format!("http://{}/v1", host.address())).refused(1, "not as Tidemark does");
    let pasted = status_at("http://127.0.0.1:1/sign-in?pass=hunter2");
    assert!(!pasted.err.contains("hunter2"));
    pasted.refused(2, "--url must be");
    laptop
        .run(&["log", "restore", "backup"])
        .refused(2, "needs the data folder");
    laptop.run(&["report", "web"]).ok();

    laptop
        .variables
        .push(("TIDEMARK_ADMIN_TOKEN", String::new()));
    laptop.run(&["status"]).ok();
    for order in [&["freeze", "web", "--for", "5m"][..], &["reload"]] {
        let ran = laptop.run(order);
        assert!(!ran.err.contains(READ_TOKEN));
        ran.refused(1, "the token read cannot change anything");
    }
    laptop
        .variables
        .push(("TIDEMARK_READ_TOKEN", "hunter2".into()));
    let ran = laptop.run(&["status"]);
    assert!(!ran.err.contains("hunter2"));
    ran.refused(1, "refused the token");
}

#[test]
fn the_page_on_git_checks_a_file_and_deploys_it() {
    let mut host = Stage::with_cloud(&[]);
    let configure = |host: &Stage, keys: &str| {
        host.configure(&format!("{LIVE}{keys}"));
        host.write(
            "tidemark.toml",
            &format!("file_only = true\n{}", host.read("tidemark.toml")),
        );
    };
    configure(&host, "max = 5");
    host.start();
    let pipeline = laptop(&host);
    pipeline
        .run(&["set", "web", "max=9"])
        .refused(1, "file_only");
    let patch = host
        .request(Method::PATCH, "/v1/groups/web")
        .bearer_auth(ADMIN_TOKEN);
    assert_eq!(
        patch.json(&json!({ "max": 9 })).send().unwrap().status(),
        409
    );
    pipeline.run(&["scale", "web", "3"]).ok();

    configure(&host, "max = 0");
    pipeline.run(&["reload"]).refused(2, "groups.web.max");
    host.run(&["check", "--offline"])
        .refused(2, "groups.web.max");

    // The pipeline has neither this program nor a token.
    pipeline.configure("hooks.before_serve = './absent'");
    configure(&host, "max = 7");
    for stage in [&pipeline, &host] {
        let ran = stage.run(&["diff"]);
        assert_eq!(
            (ran.code, &*ran.out),
            (Some(1), "web.max: 7 in the file, 5 in force\n")
        );
    }
    let shown: String = commands("git.md")
        .iter()
        .map(|it| run(&pipeline, it))
        .collect();
    assert!(shown.contains("and changed web"), "{shown}");
    assert_eq!(host.get("/v1/groups/web")["settings"]["max"], 7);
}
