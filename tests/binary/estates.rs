//! What `init` and `check` make of an estate that exists.

use serde_json::json;

use crate::stage::{LIVE, Stage, TOKEN, client};

const BY_LABEL: [&str; 3] = ["--targeting", "selector", "--firewall-by-label"];

#[test]
fn init_writes_the_labels_that_the_seeds_selectors_need() {
    let stage = Stage::with_cloud(&BY_LABEL);
    stage.run(&["init"]).ok();
    let file: toml::Value = toml::from_str(&stage.read("tidemark.toml")).unwrap();
    assert_eq!(
        json!(file["groups"]["web"]["template"]["labels"]),
        json!({ "role": "web" })
    );
    assert!(
        stage
            .run(&["check"])
            .ok()
            .contains("joins the load balancer by role=web")
    );
}

#[test]
fn a_selector_that_labels_cannot_switch_off_is_refused() {
    let stage = Stage::with_cloud(&BY_LABEL);
    let target = json!({ "type": "label_selector", "label_selector": { "selector": "!draining" } });
    let url = format!("{}/load_balancers/1001/actions/add_target", stage.endpoint);
    client()
        .post(url)
        .bearer_auth(TOKEN)
        .json(&target)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
    stage.configure(LIVE);
    stage
        .run(&["run"])
        .refused(2, "template.labels: the selector \"!draining\"");
}

#[test]
fn check_warns_of_what_would_go_wrong_in_silence() {
    let stage = Stage::with_cloud(&[]);
    let warned = |template: &str, user_data: &str| {
        stage.configure(&format!(
            "mode = 'live'\n[groups.web.template]\nuser_data_file = 'first-boot.yaml'\n{template}"
        ));
        stage.write("first-boot.yaml", user_data);
        let report = stage.run(&["check"]).ok();
        let lines = report.lines().filter(|line| line.starts_with("warned"));
        lines.collect::<Vec<_>>().join("\n")
    };

    let text = warned("image = 'debian-11'\nfirewalls = []", "packages: [nginx]\n");
    for words in [
        "is deprecated",
        "no firewall",
        "mails a root password",
        "ignore first-boot.yaml",
    ] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    let in_base64 = "I2Nsb3VkLWNv\nbmZpZwo=\n";
    let gzipped = "H4sIAAAAAAAAA1NOzskvTdFNzs9Ly0znAgAFVrO4DgAAAA==";
    for user_data in ["\u{feff}#cloud-config\r\n", in_base64, gzipped] {
        assert_eq!(
            warned("image = 'debian-13'\nssh_keys = 'deploy'", user_data),
            ""
        );
    }
}

#[test]
fn a_sixth_firewall_is_named_before_anything_is_bought() {
    let keys = "mode = 'live'\ntemplate = { image = 'debian-13', labels = { role = 'web' } }";
    let five = Stage::with_cloud(&["--firewall-by-label", "--more-firewalls", "4"]);
    five.configure(keys);
    assert!(five.run(&["check"]).ok().contains("5 firewalls"));

    let six = Stage::with_cloud(&["--firewall-by-label", "--more-firewalls", "5"]);
    six.configure(keys);
    let checked = six.run(&["check"]);
    assert!(
        checked.out.contains("allows 5 on one server"),
        "{}",
        checked.out
    );
    checked.refused(1, "failed");
    six.run(&["run"]).refused(2, "template.firewalls");
}

#[test]
fn a_share_of_nothing_is_refused() {
    let stage = Stage::empty();
    for key in ["scale_in_step", "rate_cap.servers"] {
        stage.configure(&format!("{key} = '0%'"));
        stage
            .run(&["check"])
            .refused(2, &format!("groups.web.{key}: \"0%\" is not valid"));
    }
    stage
        .run(&["replace", "web", "--surge", "0%"])
        .refused(2, "percentage");
}
