use crate::stage::{Stage, finish};

#[test]
fn each_mistake_gets_one_message_and_leaves_no_data_folder() {
    let stage = Stage::with_cloud(&[]);
    let refused = |code, words| {
        stage.run(&["run"]).refused(code, words);
        assert!(!stage.path("data").exists());
    };

    refused(2, "there is no tidemark.toml");
    stage.configure("coldown = \"5m\"");
    refused(
        2,
        "line 4: groups.web.coldown: unknown key; the nearest known key is `cooldown`",
    );
    stage.configure("min = 7");
    refused(2, "min (7) is above max (5)");
    stage.write(
        "tidemark.toml",
        "listen = \"127.0.0.1:0\"\n[groups.web]\nload_balancer = \"weblb\"",
    );
    refused(2, "did you mean \"web-lb\"?");

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = taken.local_addr().unwrap();
    stage.write(
        "tidemark.toml",
        &format!("listen = \"{listen}\"\n[groups.web]\nload_balancer = \"web-lb\""),
    );
    refused(1, "already in use");
    finish(stage.command(&["run"]).env_remove("HCLOUD_TOKEN"))
        .refused(2, "HCLOUD_TOKEN holds no token");
}

#[test]
fn a_second_daemon_is_refused_the_data_folder() {
    Stage::running(&[], "")
        .run(&["run"])
        .refused(1, "in use by another Tidemark");
}

#[test]
fn a_known_group_starts_without_its_api() {
    let mut stage = Stage::running(&[], "");
    stage.stop();

    stage.endpoint = Stage::empty().endpoint;
    stage.start();

    stage.await_group("a warning", |group| {
        group["warnings"].to_string().contains("could not be read")
    });
}

#[test]
fn a_secret_that_is_pasted_in_place_of_its_files_name_is_not_shown() {
    let stage = Stage::empty();
    for table in [
        "[store]\npostgres_url_file = 'postgres://me:hunter2@127.0.0.1:1/db'",
        "[projects.default]\ntoken_file = 'hunter2'",
        "[prometheus.main]\nurl = 'http://127.0.0.1:1'\ntoken_file = 'hunter2'",
    ] {
        stage.configure(table);
        let ran = stage.run(&["run"]);
        assert!(!ran.err.contains("hunter2"), "{}", ran.err);
        ran.refused(2, "not the secret itself");
    }
}
