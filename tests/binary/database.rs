//! Setting a log up in a real PostgreSQL. `.ci/steps/postgres.sh` runs these.

use crate::manual;
use crate::postgres::{self, PASSWORD};
use crate::stage::Stage;

#[test]
#[ignore = "needs PostgreSQL"]
fn the_guide_moves_a_log_of_the_release_into_the_database_and_back() {
    let mut stage = Stage::empty();
    stage.copy_data("format-1");
    stage.configure("");
    let alone = stage.read("tidemark.toml");
    let read = |stage: &Stage| {
        stage.run(&["replay", "--verify"]).ok();
        stage.run(&["log", "verify"]).ok();
        stage.run(&["events", "--output", "json"]).ok()
    };
    let events = read(&stage);
    let steps: Vec<_> = manual::commands("standby.md")
        .into_iter()
        .filter(|it| it[0] == "log")
        .collect();
    let [export, restore, export_again, restore_again] = &steps[..] else {
        panic!("{steps:?}");
    };

    manual::run(&stage, export);
    stage
        .variables
        .push(("DATABASE_URL", postgres::new_database()));
    stage.write(
        "tidemark.toml",
        &(alone.clone() + &manual::blocks("standby.md", "toml")[0]),
    );
    stage
        .run(&["run"])
        .refused(1, "holds a log, and the database is empty");
    manual::run(&stage, restore);
    stage
        .run(&["log", "restore", &export[2]])
        .refused(1, "already holds a log");
    assert_eq!(read(&stage), events);

    manual::run(&stage, export_again);
    stage.write("tidemark.toml", &alone);
    stage
        .run(&["run"])
        .refused(1, "has kept its log in PostgreSQL");
    std::fs::rename(stage.path("data"), stage.path("data.old")).unwrap();
    manual::run(&stage, restore_again);
    assert_eq!(read(&stage), events);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_mistake_has_its_own_message_and_none_shows_the_url() {
    let mut stage = Stage::with_cloud(&[]);
    stage.configure("");
    let url = stage.share_the_log();
    let (server, newer, unsynced) = (
        postgres::server(),
        postgres::new_database(),
        postgres::new_database(),
    );
    postgres::execute(
        &newer,
        "CREATE SCHEMA tidemark; CREATE TABLE tidemark.log AS SELECT 99 AS version",
    );
    let root = format!("sslrootcert={}", postgres::file("ca.pem").display());
    let by_name = url.replace("127.0.0.1", "localhost");

    for (url, code, words) in [
        (
            url.replace(PASSWORD, "wrong-password-for-tests"),
            1,
            "refused the user or the password",
        ),
        (
            format!("postgres://tidemark:{PASSWORD}@127.0.0.1:1/tidemark"),
            1,
            "cannot be reached",
        ),
        (format!("{server}/postgres"), 1, "lacks a privilege"),
        (format!("{server}/nowhere"), 1, "does not exist"),
        (newer, 1, "newer release"),
        (
            format!("{unsynced}?options=-c%20synchronous_commit%3Doff"),
            1,
            "synchronous_commit",
        ),
        (format!("{url}?sslmode=verify-full"), 1, "TLS handshake"),
        (
            format!("{by_name}?sslmode=verify-full&{root}"),
            1,
            "TLS handshake",
        ),
        (
            url.replace("postgres://", "mysql://"),
            2,
            "not a PostgreSQL URL",
        ),
        (String::new(), 2, "DATABASE_URL is empty or not set"),
    ] {
        stage.variables.push(("DATABASE_URL", url));
        let ran = stage.run(&["run"]);
        assert!(
            !ran.err.contains(PASSWORD)
                && !ran.err.contains("127.0.0.1")
                && !ran.err.contains("localhost"),
            "{}",
            ran.err
        );
        ran.refused(code, words);
    }
    for url in [
        format!("{url}?sslmode=verify-full&{root}"),
        format!("{by_name}?sslmode=verify-ca&{root}"),
        format!("{url}?sslmode=disable"),
    ] {
        stage.variables.push(("DATABASE_URL", url));
        assert!(stage.run(&["check"]).ok().contains("the database answers"));
    }
    stage
        .variables
        .push(("DATABASE_URL", format!("{server}/postgres")));
    assert!(stage.run(&["check"]).out.contains("lacks a privilege"));
    stage
        .variables
        .push(("TIDEMARK_ADMIN_TOKEN", String::new()));
    stage
        .run(&["run"])
        .refused(2, "[store] needs TIDEMARK_ADMIN_TOKEN");
}
