//! Fallbacks and their prices, exchanges, and the pool of Primary IPs.

use serde_json::Value;

use crate::stage::{Stage, wait_for};

const TEMPLATE: &str = "mode = 'live'\n[groups.web.template]\nimage = 'debian-13'\n";

fn checked(stage: &Stage, code: i32) -> String {
    let ran = stage.run(&["check"]);
    assert_eq!(ran.code, Some(code), "{}{}", ran.out, ran.err);
    ran.out
}

#[test]
fn init_writes_fallbacks_by_price_and_comments_out_the_very_dear() {
    let stage = Stage::with_cloud(&[]);
    stage.run(&["init"]).ok();
    let text = stage.read("tidemark.toml");
    let file: Value = toml::from_str(&text).unwrap();
    let fallbacks = file["groups"]["web"]["template"]["fallback"]
        .as_array()
        .unwrap();
    let types: Vec<&Value> = fallbacks.iter().map(|it| &it["server_type"]).collect();
    assert_eq!(types, ["cx33", "cx43", "cpx22"]);
    assert!(
        text.contains("  { server_type = \"cpx22\" },  # 19.49 EUR a month"),
        "{text}"
    );
    assert!(
        text.contains("  # { server_type = \"cpx32\" },  # 35.49 EUR a month"),
        "{text}"
    );
}

#[test]
fn check_warns_of_no_stock_without_a_fallback_and_of_what_copies_of_the_seed_lack() {
    let stage = Stage::with_cloud(&[]);
    stage.configure(TEMPLATE);
    stage.control("stock/cx23/sold-out");
    stage.control("servers/web-1/extras");
    let found = checked(&stage, 0);
    assert!(
        found.contains("warned  web, stock: cx23 in fsn1 is out of stock; add a template.fallback"),
        "{found}"
    );
    assert!(
        found.contains("web-1 has a volume and a Floating IP, which new servers will lack"),
        "{found}"
    );
}

#[test]
fn check_refuses_a_pool_that_no_server_could_use() {
    let stage = Stage::with_cloud(&[]);
    stage.configure(&format!("{TEMPLATE}primary_ips = 'pool=egress'"));
    assert!(checked(&stage, 1).contains("is empty; create Primary IPv4s in fsn1"));
    stage.control("primary-ips?pool=egress&ipv6=true");
    assert!(checked(&stage, 1).contains("holds only IPv6"));
    stage.control("primary-ips?pool=egress&location=nbg1");
    assert!(checked(&stage, 1).contains("in other locations than fsn1"));
    stage.control("primary-ips?pool=egress");
    checked(&stage, 0);
}

#[test]
fn exchanges_outlast_kills_and_the_bill_shows_them() {
    let mut stage = Stage::with_cloud(&["--boot-time", "30s", "--load", "0.2"]);
    stage.control("stock/cx23/sold-out-unlisted");
    stage.configure(&format!(
        "min = 5\n{TEMPLATE}fallback = [{{ server_type = 'cpx22' }}]"
    ));
    stage.start();
    stage.await_group("three fallbacks", |it| it["counted"] == 5);
    assert!(
        stage
            .run(&["status"])
            .ok()
            .contains("cost 42.00 EUR a month more")
    );

    stage.control("stock/cx23/available-unlisted");
    for (kind, times) in [
        ("exchange_tried", 1),
        ("server_created", 5),
        ("removal_started", 1),
        ("server_detached", 3),
    ] {
        wait_for(kind, || (stage.events(kind).len() >= times).then_some(()));
        stage.kill();
        stage.start();
    }
    stage.run(&["retire", "web", "--yes", "--wait"]).ok();

    let created = stage.created();
    assert_eq!(created.len(), 6);
    let billed = |it: &Value| {
        it["billed_hours"].as_f64().unwrap() * (it["price"]["hourly"].as_f64().unwrap() + 0.0008)
    };
    let cost = stage.json(&["cost", "--by", "cause"]);
    let sum = |it: &Value| {
        it.as_str()
            .map_or_else(|| it.as_f64().unwrap(), |it| it.parse().unwrap())
    };
    let exchange = cost["rows"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "exchange")
        .unwrap();
    assert!(
        (sum(&exchange["cost"]) - created[3..].iter().map(billed).sum::<f64>()).abs() < 1e-9,
        "{cost}"
    );
    assert!(
        (sum(&cost["total"]) - created.iter().map(billed).sum::<f64>()).abs() < 1e-9,
        "{cost}"
    );
    let timeline = stage.run(&["timeline", "web"]).ok();
    assert_eq!(
        timeline.matches("is to replace the costlier").count(),
        3,
        "{timeline}"
    );
    let tried = stage.events("exchange_tried").pop().unwrap();
    let explained = stage
        .run(&["explain", "web", "--at", tried["at"].as_str().unwrap()])
        .ok();
    assert!(
        explained.contains("in place of the costlier"),
        "{explained}"
    );
    stage.run(&["replay", "--verify"]).ok();
}
