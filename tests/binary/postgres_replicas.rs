//! A database that answers, and cannot be written. `.ci/steps/postgres.sh` runs these.

use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use tidemark_events::{Commit, Event, Time};
use tidemark_store::{Appended, Batch, Database, Epoch, PostgresStore, Store};

use crate::postgres;
use crate::postgres_server::Server;
use crate::stage::{LIVE, Stage, wait_for};

const BACKENDS: &str = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tidemark'";

fn stage_on(url: String) -> Stage {
    let mut stage = Stage::with_cloud(&[]);
    stage.configure(&format!("{LIVE}{}", postgres::store_table()));
    stage.variables.push(("DATABASE_URL", url));
    stage
}

fn set_standby(server: &Server, name: &str) {
    server.configure(&format!("synchronous_standby_names = '{name}'"));
    server.control("reload");
}

fn assert_check_fails(stage: &Stage, words: &str) {
    let ran = stage.run(&["check"]);
    assert!(ran.out.contains(words), "{}", ran.out);
    ran.refused(1, "failed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn while_the_synchronous_standby_is_away_no_backend_is_left_behind() {
    let server = Server::start();
    let standby = server.replica();
    set_standby(&server, "*");
    let mut stage = stage_on(server.url());
    stage.start();

    standby.control("stop");
    let cancelled = || {
        let log = std::fs::read_to_string(server.path("log")).unwrap();
        log.matches("canceling wait for synchronous").count()
    };
    wait_for("four tries", || {
        assert!(server.number(BACKENDS) <= 3, "backends are left behind");
        (cancelled() >= 4).then_some(())
    });
    assert_eq!(stage.get("/v1/status")["role"], "follower");
    assert!(stage.messages().contains("synchronous standby"));
    assert_check_fails(&stage, "synchronous standby");

    standby.control("start");
    stage.await_role("leader");
    stage.run(&["replay", "--verify"]).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_append_that_only_the_primary_has_is_not_called_durable() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let database = Database::from_url(&server.url()).unwrap();
    let store = PostgresStore::open(&database, folder.path(), Duration::from_secs(2)).unwrap();
    let commit = Commit {
        first: 1,
        at: Time(60),
        project: None,
        group: None,
        events: vec![Event::DaemonStopped],
    };
    let batch = Arc::new(Batch::of_one(Epoch::default(), commit));
    let append = || block_on(store.append(batch.clone())).unwrap();

    server.configure("synchronous_standby_names = 'away'");
    server.control("restart");
    wait_for("a commit on the primary", || {
        assert_eq!(append(), Appended::Unknown);
        (server.number("SELECT head FROM tidemark.log") == 1).then_some(())
    });
    assert_eq!(append(), Appended::Unknown);

    set_standby(&server, "");
    wait_for("the outcome", || {
        (append() == Appended::Durable).then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_order_that_was_on_its_way_when_the_standby_left_has_an_unknown_outcome() {
    let server = Server::start();
    let mut stage = stage_on(server.url()).in_real_time();
    // A cloud on the fast clock would make the daemon's clock step at every read.
    stage.start_cloud(&[]);
    let file = stage.read("tidemark.toml");
    stage.write("tidemark.toml", &file.replace("'2s'", "'15s'"));
    stage.start();

    set_standby(&server, "away");
    // The first may slip through before the server has read its settings.
    let ran = wait_for("an order that fails", || {
        Some(stage.run(&["freeze", "web", "--for", "5m"])).filter(|it| it.code != Some(0))
    });

    ran.refused(1, "the outcome is unknown");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_fails_check_and_run_and_is_passed_over_among_several_hosts() {
    let server = Server::start();
    let mut stage = stage_on(server.url());
    stage.start();
    stage.stop();
    let replica = server.replica();

    stage.variables.push(("DATABASE_URL", replica.url()));
    assert_check_fails(&stage, "is read-only");
    let ran = stage.run(&["run"]);
    assert_eq!(ran.err.lines().count(), 1, "{}", ran.err);
    ran.refused(1, "is read-only");
    assert_eq!(stage.events("daemon_stopped").len(), 1);

    let both = server
        .url()
        .replace('@', &format!("@127.0.0.1:{},", replica.port));
    stage.variables.push(("DATABASE_URL", both));
    stage.start();
    stage.await_role("leader");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_primary_that_becomes_a_replica_is_reported_once() {
    let server = Server::start();
    let mut stage = stage_on(server.url());
    stage.start();

    server.shell("touch data/standby.signal");
    server.control("restart");
    let refusals = || {
        let messages = stage.messages();
        let lines = messages.lines().filter(|it| !it.contains("an append"));
        lines.filter(|it| it.contains("is read-only")).count()
    };
    wait_for("the report", || (refusals() > 0).then_some(()));
    server.configure("log_connections = on");
    server.control("reload");
    wait_for("five more tries", || {
        let log = std::fs::read_to_string(server.path("log")).unwrap();
        (log.matches("application_name=tidemark").count() >= 5).then_some(())
    });

    assert_eq!(refusals(), 1, "{}", stage.messages());
    assert_eq!(stage.ask("/readyz").status(), 503);
    server.control("promote");
    stage.await_role("leader");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_user_that_may_not_write_every_table_fails_check() {
    let url = postgres::new_database();
    let mut stage = stage_on(url.clone());
    stage.start();
    stage.stop();

    postgres::execute(&url, "REVOKE INSERT ON tidemark.commits FROM CURRENT_USER");

    assert_check_fails(&stage, "lacks a privilege");
}
