//! Whoever wrote a text, it cannot steer the terminal.

use serde_json::{Value, json};

use crate::far_end::intercept_metrics;
use crate::stage::{Stage, finish};

/// It sets the window's title, clears the screen in two ways, and overwrites its line.
const HOSTILE: &str = "before\x1b]0;title\x07\x1b[2J\u{9b}2J\rafter";
/// It names all that a seed would give, so the daemon starts although there is no such seed.
const TEMPLATE: &str =
    r#"template = { image = "debian-13", server_type = "cx23", location = "fsn1" }"#;

#[track_caller]
fn assert_is_text(shown: &str) {
    let control = shown.chars().find(|it| it.is_control() && *it != '\n');
    assert_eq!(control, None, "in {shown:?}");
}

/// What a terminal was sent, less Tidemark's own colours.
fn on_terminal(stage: &Stage, arguments: &[&str]) -> String {
    let shown = finish(&mut stage.on_terminal(arguments)).out;
    let colours = ["0", "1", "2", "32", "33", "31;1", "36;1"];
    colours
        .iter()
        .fold(shown.replace("\r\n", "\n"), |text, it| {
            text.replace(&format!("\x1b[{it}m"), "")
        })
}

#[track_caller]
fn assert_is_quoted_as_text(stage: &Stage, arguments: &[&str]) {
    let piped = stage.run(arguments);
    for shown in [piped.out + &piped.err, on_terminal(stage, arguments)] {
        assert!(shown.contains("before"), "{arguments:?}: {shown}");
        assert_is_text(&shown);
    }
}

#[test]
fn a_setting_a_user_name_and_hetzners_words_stay_text() {
    let mut stage = Stage::with_cloud(&[]);
    let refusal = json!({ "error": { "code": HOSTILE, "message": HOSTILE } }).to_string();
    intercept_metrics(&mut stage, move |call| call.answer(422, &refusal));
    stage.configure(&format!(
        "mode = \"live\"\nseed = {}\n{TEMPLATE}",
        json!(HOSTILE)
    ));
    stage.start();
    stage.await_group("both texts", |group| {
        let quotes = |list: &str| group[list].to_string().contains("before");
        quotes("warnings") && quotes("stale_metrics")
    });
    // A header cannot hold ESC, so that name is either cleaned or left out.
    for user in [HOSTILE, "before\x1b[2J\rafter", "before\tafter"] {
        let mut freeze = stage.command(&["freeze", "web", "--for", "1h"]);
        assert_is_text(&finish(freeze.env("USER", user)).ok());
    }

    for command in [
        &["status"][..],
        &["events"],
        &["timeline", "web"],
        &["replay"],
        &["check"],
    ] {
        for form in ["text", "json"] {
            assert_is_quoted_as_text(&stage, &[command, &["--output", form]].concat());
        }
    }
    assert_is_text(&stage.run(&["explain", "web"]).ok());
    assert_is_quoted_as_text(&stage, &["explain", "web", "--output", "json"]);
    assert_is_quoted_as_text(&stage, &["set", "web", "max=6", "--output", "json"]);
    assert_is_quoted_as_text(&stage, &["set", "web", &format!("{HOSTILE}=1")]);
    assert_is_quoted_as_text(&stage, &["maintenance", "web", HOSTILE, "on"]);
    assert_eq!(
        stage.json(&["status", "web"])["settings"]["seed"],
        Value::from(HOSTILE)
    );
    assert!(stage.messages().contains("before"));
    assert_is_text(&stage.messages());
}

#[test]
fn a_wrong_argument_is_quoted_as_text() {
    let stage = Stage::empty();
    for call in [&[][..], &["freeze", "web", "--for"], &["simulate"]] {
        assert_is_quoted_as_text(&stage, &[call, &[HOSTILE]].concat());
    }
}
