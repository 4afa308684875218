mod api;
mod faults;
mod traffic;
mod workers;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::*;

const START: i64 = 1_800_000_000;
const TOKEN: &str = "0123456789abcdefghijklmnopqrstuvwxyz";

fn at(seconds: i64) -> DateTime<Utc> {
    utc(START + seconds)
}

fn cloud() -> Cloud {
    cloud_with(Site::default())
}

fn cloud_with(site: Site) -> Cloud {
    Cloud::new(
        Scenario {
            sites: vec![site],
            ..Scenario::default()
        },
        at(0),
    )
}

fn send(cloud: &mut Cloud, method: &str, uri: &str, body: &Value) -> Reply {
    let request = http::Request::builder().method(method).uri(uri);
    let request = request.header("authorization", format!("Bearer {TOKEN}"));
    cloud.handle(
        cloud.now(),
        &request.body(body.to_string().into_bytes()).unwrap(),
    )
}

fn call(cloud: &mut Cloud, method: &str, path: &str, body: Value) -> (u16, Value) {
    let response = send(cloud, method, &format!("/v1{path}"), &body)
        .response
        .unwrap();
    (
        response.status().as_u16(),
        serde_json::from_slice(response.body()).unwrap_or_default(),
    )
}

fn get(cloud: &mut Cloud, path: &str) -> Value {
    call(cloud, "GET", path, Value::Null).1
}

fn order(name: &str) -> Value {
    json!({
        "name": name, "server_type": "cx23", "image": "debian-13", "location": "fsn1",
        "networks": [301],
    })
}

fn create(cloud: &mut Cloud, name: &str) -> (u16, Value) {
    call(cloud, "POST", "/servers", order(name))
}

fn attach(cloud: &mut Cloud, name: &str, private: bool) -> (u16, Value) {
    let server = json!({"id": cloud.server(name).unwrap().id});
    let balancer = cloud.load_balancer_id("web").unwrap();
    let body = json!({"type": "server", "server": server, "use_private_ip": private});
    call(
        cloud,
        "POST",
        &format!("/load_balancers/{balancer}/actions/add_target"),
        body,
    )
}

#[track_caller]
fn assert_refused((status, body): (u16, Value), expected: u16, code: &str) {
    assert_eq!(
        (status, body["error"]["code"].as_str()),
        (expected, Some(code)),
        "{body}"
    );
}

fn metrics(cloud: &mut Cloud, name: &str, options: &str, from: i64, to: i64) -> Value {
    let id = cloud.server(name).unwrap().id;
    let (start, end) = (rfc3339(START + from), rfc3339(START + to));
    get(
        cloud,
        &format!("/servers/{id}/metrics?{options}&start={start}&end={end}"),
    )["metrics"]
        .take()
}

fn cpu(cloud: &mut Cloud, name: &str, from: i64, to: i64) -> Value {
    metrics(cloud, name, "type=cpu&step=60", from, to)["time_series"]["cpu"]["values"].take()
}
