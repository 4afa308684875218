//! Hooks as real programs, and the user data that they feed.

use reqwest::Method;
use serde_json::json;

use crate::stage::{ADMIN_TOKEN, READ_TOKEN, Stage, TOKEN, WEBHOOK_SECRET, files, wait_for};

const QUICK: &str = "mode = 'live'\nmin = 3\nwarm_up = '0s'\ntemplate.image = 'debian-13'\n";

fn stage_with(keys: &str) -> Stage {
    let stage = Stage::with_cloud(&["--boot-time", "20s"]);
    stage.configure(&format!("{QUICK}{keys}"));
    stage
}

fn is_alive(process: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", process.trim()));
    state.is_ok_and(|state| !state.contains(") Z "))
}

#[test]
fn all_four_run_in_order_with_the_servers_facts_and_no_secret() {
    let mut stage = stage_with(
        "drain_window = '5m'\ntemplate.user_data_template = 'user-data.j2'\n\
         hooks = { before_create = ['./hook', 'create'], before_serve = ['./hook', 'serve'], \
         before_remove = ['./hook', 'remove'], after_delete = ['./hook', 'delete $HOME;'] }\n\
         [[webhooks]]\nurl = 'http://127.0.0.1:1/'\nsecret_env = 'WEBHOOK_SECRET'",
    );
    stage.script(
        "hook",
        "echo \"$1 $TIDEMARK_GROUP $TIDEMARK_SERVER_NAME $TIDEMARK_SERVER_ID $TIDEMARK_SERVER_ADDRESS\" >>runs\n\
         export -p >>environment\necho '{\"key\": \"minted-secret\"}'\necho only-for-diagnostics >&2",
    );
    stage.write(
        "user-data.j2",
        "#cloud-config\n# {{ server.name }} {{ server.type }} {{ server.location }} {{ group }} {{ env.REGION }} {{ hook.key }}\n",
    );
    stage.variables.push(("REGION", "<value-of-env>".into()));
    stage.start();
    let group = stage.await_group("a managed server", |group| group["counted"] == 3);
    stage.run(&["retire", "web", "--yes", "--wait"]).ok();
    wait_for("the last hook", || {
        (stage.events("hook_ended").len() == 4).then_some(())
    });

    let server = &group["servers"][2];
    let [name, address] = ["name", "private_ip"].map(|key| server[key].as_str().unwrap());
    let facts = format!("web {name} {} {address}", server["id"]);
    let expected =
        format!("create web {name}  \nserve {facts}\nremove {facts}\ndelete $HOME; {facts}\n");
    assert_eq!(stage.read("runs"), expected);
    let user_data = format!("#cloud-config\n# {name} cx23 fsn1 web <value-of-env> minted-secret\n");
    assert_eq!(stage.created()[0]["user_data"], user_data);

    let environment = stage.read("environment");
    assert!(environment.contains("value-of-env"));
    for secret in [TOKEN, ADMIN_TOKEN, READ_TOKEN, WEBHOOK_SECRET] {
        assert!(!environment.contains(secret), "{secret}");
    }
    let log = stage.run(&["events", "--output", "json"]).ok();
    for text in [
        "minted-secret",
        "value-of-env",
        "only-for-diagnostics",
        "./hook",
    ] {
        assert!(!log.contains(text), "{text}");
    }
    let messages = stage.messages();
    assert!(messages.contains("only-for-diagnostics") && !messages.contains("minted-secret"));
    let stored = files(&stage.path("data"));
    assert!(
        stored
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains("minted-secret"))
    );
}

#[test]
fn a_daemon_that_is_killed_during_a_hook_runs_it_again_and_the_server_waits() {
    let mut stage = stage_with("readiness_deadline = '10h'\nhooks.before_serve = './hook'");
    stage.script(
        "hook",
        "echo run >>runs\nuntil [ -e go ] || [ ! -e hook ]; do sleep 0.1; done",
    );
    stage.start();
    wait_for("the hook", || (stage.read("runs") == "run\n").then_some(()));
    stage.kill();
    stage.start();
    wait_for("its second run", || {
        (stage.read("runs") == "run\nrun\n").then_some(())
    });
    assert!(
        stage
            .run(&["status"])
            .ok()
            .contains("its before_serve hook has not ended")
    );
    assert_eq!(stage.created()[0]["attachments"], json!([]));

    stage.write("go", "");
    stage.await_group("the server", |group| group["counted"] == 3);
}

#[test]
fn a_hook_and_its_children_end_with_a_daemon_that_is_killed() {
    let mut stage = stage_with("readiness_deadline = '10h'\nhooks.before_serve = './hook'");
    stage.script(
        "hook",
        "sleep 600 &\necho $$ >>processes\necho $! >>processes\nwait",
    );
    for run in 1..=3 {
        stage.start();
        let processes = wait_for("the hook", || {
            Some(stage.read("processes")).filter(|all| all.lines().count() == 2 * run)
        });
        assert_eq!(processes.lines().filter(|it| is_alive(it)).count(), 2);
        stage.kill();
        wait_for("its end", || {
            (!processes.lines().any(is_alive)).then_some(())
        });
    }
}

#[test]
fn a_flood_of_error_output_is_drained_and_little_of_it_is_kept() {
    let mut stage = stage_with("hooks.before_create = './hook'");
    stage.script("hook", "yes | head -c 50000000 >&2");
    stage.start();
    let ended = wait_for("the hook", || stage.events("hook_ended").pop());
    assert_eq!(ended["outcome"], "succeeded");
    assert!(stage.messages().len() < 40_000);
}

#[test]
fn a_shells_length_in_a_template_is_sent_as_written() {
    let mut stage = stage_with("template.user_data_template = 'user-data.j2'");
    let script = "#!/bin/bash\necho \"${#disks[@]}\"\nufw --force enable\n";
    stage.write("user-data.j2", &format!("{script}{{# comment #}}"));
    stage.start();
    let server = wait_for("a server", || stage.created().pop());
    assert_eq!(server["user_data"], script);
}

#[test]
fn endless_output_is_cut_and_the_timeout_and_a_stop_kill_the_children_too() {
    let mut stage = stage_with("hooks = { before_create = ['./hook'], timeout = '2s' }");
    stage.script("hook", "sleep 600 &\necho $! >>children\nyes >&2 &\nyes");
    stage.start();
    let ended = wait_for("the timeout", || stage.events("hook_ended").pop());
    assert_eq!(ended["outcome"], "timed_out");
    wait_for("another try", || {
        (stage.read("children").lines().count() > 1).then_some(())
    });
    stage.stop();

    wait_for("their end", || {
        (!stage.read("children").lines().any(is_alive)).then_some(())
    });
    assert!(stage.messages().contains("is left out") && stage.created().is_empty());
}

#[test]
fn a_program_that_cannot_be_run_is_refused_with_its_key() {
    let cases = [
        ("['./absent']", "does not exist"),
        ("['./plain']", "chmod +x"),
        ("['plain']", "write \"./plain\""),
        ("'./plain --token hunter2'", "no shell"),
        ("[]", "no shell"),
        ("['./']", "is a folder"),
        ("['./windows']", "Windows line endings"),
        ("['./orphan']", "needs \"/nope\""),
    ];
    let stage = Stage::empty();
    stage.write("plain", "");
    for (name, text) in [
        ("windows", "#!/bin/sh\r\ntrue\r\n"),
        ("orphan", "#!/nope\n"),
    ] {
        stage.script(name, "");
        stage.write(name, text);
    }
    for (command, remedy) in cases {
        stage.configure(&format!("hooks.before_serve = {command}"));
        for ran in [stage.run(&["run"]), stage.run(&["check"])] {
            assert!(
                ran.err.contains("groups.web.hooks.before_serve") && !ran.err.contains("hunter2"),
                "{}",
                ran.err
            );
            ran.refused(2, remedy);
        }
    }
}

#[test]
fn neither_set_nor_patch_takes_a_hook() {
    let stage = Stage::running(&[], "");
    stage
        .run(&["set", "web", "hooks.before_serve=['/bin/true']"])
        .refused(2, "only the configuration file");
    let patch = json!({ "hooks": { "after_delete": ["/bin/true"] } });
    let request = stage
        .request(Method::PATCH, "/v1/groups/web")
        .bearer_auth(ADMIN_TOKEN);
    assert_eq!(request.json(&patch).send().unwrap().status(), 422);
}

#[test]
fn a_template_that_cannot_be_filled_in_is_refused_before_anything_is_bought() {
    let stage = stage_with(
        "template.user_data_template = 'user-data.j2'\ntemplate.locations = ['fsn1', 'nbg1']",
    );
    let cases = [
        (
            "#cloud-config\n{{ server.nmae }}",
            "line 2: server.nmae is undefined",
        ),
        (
            "{{ env.UNSET | default('') }}\n{{ env.HCLOUD_TOKEN }}",
            "line 2: env.HCLOUD_TOKEN is undefined",
        ),
        ("{{ hook.key }}", "have the before_create hook print it"),
        ("{{ 'x' * 40000 }}", "32 KiB"),
        (
            "{% if server.location == 'nbg1' %}{{ nope }}{% endif %}",
            "nope is undefined",
        ),
        (
            "{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
            "line 1",
        ),
        (
            "#!/bin/sh\nawk '{#hunter2\n}'\n{# why #}",
            "line 2: `{#` opens a Jinja comment",
        ),
        ("{{ hunter2 hunter2 }}", "not valid Jinja at line 1"),
    ];
    for (template, words) in cases {
        stage.write("user-data.j2", template);
        let ran = stage.run(&["run"]);
        assert!(
            ran.err.contains("template.user_data_template") && !ran.err.contains("hunter2"),
            "{}",
            ran.err
        );
        ran.refused(2, words);
    }
    assert!(stage.created().is_empty());
}

#[test]
fn a_name_that_the_hook_did_not_print_is_the_templates_fault_and_not_hetzners() {
    let mut stage =
        stage_with("template.user_data_template = 'user-data.j2'\nhooks.before_create = './hook'");
    stage.script("hook", "echo minting\necho '{\"key\": 1}'");
    stage.write("user-data.j2", "#cloud-config\n# {{ hook.key }}");
    stage.start();
    let group = stage.await_group("the hold-back", |group| {
        group["hold_backs"][0]["cap"] == "template"
    });
    assert!(
        group["troubles"]
            .to_string()
            .contains("nothing else on its standard output"),
        "{group}"
    );
    assert!(stage.created().is_empty());
}
