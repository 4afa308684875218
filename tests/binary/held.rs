//! Brings servers to chosen points of their lives, a group for each, and holds them there.
//!
//! A point is held by a hook that waits, a probe that fails, or a gateway that sits on a call to
//! the cloud. Only `Working`, `Draining` and `Released` end by the clock, after 20 s or more.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use reqwest::Method;
use serde_json::{Value, json};

use crate::far_end::{self, Call};
use crate::stage::{ADMIN_TOKEN, LIVE, Stage, wait_for};

/// Each gives its name to its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Point {
    /// The create call has not reached the cloud.
    Requested,
    /// The cloud has made the server, and its answer has not arrived.
    Unanswered,
    Booting,
    BeforeServe,
    AwaitingReady,
    /// A target of the load balancer, and not healthy yet.
    Joining,
    Warming,
    Serving,
    /// Chosen by scale-in under `busy`, and working out its paid hour.
    Working,
    BeforeRemove,
    /// Its drain probe is being polled.
    Finishing,
    Detaching,
    Draining,
    Released,
    ShuttingDown,
    Deleting,
    /// A drill's server waits for `ready`.
    Drilling,
    /// The second server, which is to replace the first, waits for `before_serve`.
    Renewing,
    /// Serving again, because it had a job after its drain probe was called.
    TakenBack,
}

use Point::*;

impl Point {
    pub fn is_leaving(self) -> bool {
        matches!(
            self,
            Working
                | BeforeRemove
                | Finishing
                | Detaching
                | Draining
                | Released
                | ShuttingDown
                | Deleting
        )
    }

    /// The gateway passes on no call of any group after this point's create call.
    fn silences_the_cloud(self) -> bool {
        matches!(self, Unanswered | Booting)
    }

    /// `port` is where the servers answer probes.
    fn keys(self, port: u16) -> String {
        let probe = |key, path| format!("{key} = {{ port = {port}, path = '/{path}' }}\n");
        let drain = |path| probe("drain", path) + "drain_window = '24h'\n";
        let keys = match self {
            BeforeServe => "hooks.before_serve = ['./wait']\n".into(),
            Renewing => "hooks.before_serve = ['./wait', 'unless-first']\n".into(),
            AwaitingReady | Drilling => probe("ready", "held"),
            Working => probe("busy", "idle"),
            BeforeRemove => drain("idle") + "hooks.before_remove = ['./wait']\n",
            Finishing => drain("held"),
            Detaching | ShuttingDown | Deleting => drain("idle"),
            Draining => "drain_window = '45m'\n".into(),
            Released => "drain_window = '0s'\n".into(),
            TakenBack => drain("take-a-job") + &probe("busy", "jobs"),
            _ => String::new(),
        };
        let warm_up = if self == Warming { "24h" } else { "0s" };
        format!("{keys}warm_up = '{warm_up}'\n")
    }

    /// The event that brings its server here, and the phase and stage that release 0.2 then shows.
    fn signs(self) -> (&'static str, &'static str, Option<&'static str>) {
        let arriving = |event, stage| (event, "on_its_way", Some(stage));
        let leaving = |event, stage| (event, "leaving", Some(stage));
        match self {
            Requested | Unanswered => arriving("server_requested", "requested"),
            Booting => arriving("server_created", "booting"),
            BeforeServe | Renewing => arriving("hook_started", "not yet healthy"),
            AwaitingReady => arriving("server_waiting", "not yet healthy"),
            Joining => arriving("server_attached", "not yet healthy"),
            Drilling => arriving("server_waiting", "a drill's"),
            Warming => ("server_attached", "warming", None),
            Serving => ("server_attached", "serving", None),
            TakenBack => ("server_taken_back", "serving", None),
            Working => leaving("removal_started", "working out its paid hour"),
            BeforeRemove => leaving("hook_started", "draining"),
            Finishing => leaving("drain_called", "draining"),
            Detaching => leaving("drain_ended", "draining"),
            Draining => leaving("server_detached", "draining"),
            Released => leaving("server_released", "released"),
            ShuttingDown => leaving("shutdown_requested", "being deleted"),
            Deleting => leaving("shutdown_sent", "being deleted"),
        }
    }

    /// The group's server that is at this point, if one is.
    fn server_in(self, group: &Value) -> Option<&Value> {
        let (_, phase, stage) = self.signs();
        managed(group).find(|it| it["phase"] == phase && it["stage"] == json!(stage))
    }

    fn holds(self, call: &Call) -> bool {
        let is_delete = call.method == "DELETE";
        match self {
            Requested => is_create(call),
            Detaching => call.target.ends_with("/remove_target"),
            ShuttingDown => call.target.ends_with("/shutdown") || is_delete,
            Deleting => is_delete,
            _ => false,
        }
    }
}

pub fn managed(group: &Value) -> impl Iterator<Item = &Value> {
    let servers = group["servers"].as_array().into_iter().flatten();
    servers.filter(|it| it["managed"] == true)
}

fn is_create(call: &Call) -> bool {
    call.method == "POST" && call.target.ends_with("/servers")
}

/// What the gateway and the servers' probes go by.
#[derive(Default)]
struct Gate {
    is_open: bool,
    is_silent: bool,
    has_job: bool,
    /// By server id.
    points: BTreeMap<u64, Point>,
}

#[derive(Clone, Default)]
struct SharedGate(Arc<Mutex<Gate>>);

impl SharedGate {
    fn get(&self) -> MutexGuard<'_, Gate> {
        self.0.lock().unwrap()
    }

    /// The call is never answered, and its connection stays open until the gate does.
    fn sit_on(&self, _call: Call) {
        while !self.get().is_open {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    fn answer_probe(&self, call: Call) {
        let mut gate = self.get();
        gate.has_job |= call.target == "/take-a-job";
        match &*call.target {
            "/held" if call.method == "GET" && !gate.is_open => call.answer(503, ""),
            "/jobs" if gate.has_job => call.answer(200, "1"),
            _ => call.answer(200, "0"),
        }
    }

    /// The point of the server that a call is about.
    fn point_of(&self, call: &Call, points: &[Point]) -> Option<Point> {
        let body: Value = serde_json::from_slice(&call.body).unwrap_or_default();
        if is_create(call) {
            let group = &body["labels"]["tidemark-group"];
            return points.iter().copied().find(|it| *group == it.to_string());
        }
        let id = match call.target.split_once("/servers/") {
            Some((_, rest)) => rest.split('/').next()?.parse().ok(),
            None => body["server"]["id"].as_u64(),
        };
        self.get().points.get(&id?).copied()
    }

    fn relay(&self, call: Call, cloud: &str, points: &[Point]) {
        if self.get().is_open {
            return call.pass_on(cloud);
        }
        let point = self.point_of(&call, points);
        let is_last = is_create(&call) && point.is_some_and(Point::silences_the_cloud);
        if self.get().is_silent || point.is_some_and(|it| it.holds(&call)) {
            return self.sit_on(call);
        }
        self.get().is_silent |= is_last;
        let Some((status, text)) = call.put_to(cloud) else {
            return;
        };
        let mut answer: Value = serde_json::from_str(&text).unwrap_or_default();
        if let Some((id, point)) = answer["server"]["id"].as_u64().zip(point) {
            self.get().points.insert(id, point);
        }
        if self.get().is_silent && (!is_last || point == Some(Unanswered)) {
            return self.sit_on(call);
        }
        self.hide_health_of_joining(&mut answer);
        call.answer(status, &answer.to_string());
    }

    fn hide_health_of_joining(&self, answer: &mut Value) {
        let id = answer["server"]["id"].as_u64();
        let is_joining = id.is_some_and(|id| self.get().points.get(&id) == Some(&Joining));
        match answer {
            Value::Object(target) if is_joining && target.contains_key("health_status") => {
                for check in target["health_status"].as_array_mut().unwrap() {
                    check["status"] = "unknown".into();
                }
            }
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|it| self.hide_health_of_joining(it)),
            Value::Array(items) => items
                .iter_mut()
                .for_each(|it| self.hide_health_of_joining(it)),
            _ => {}
        }
    }
}

/// A cloud with a load balancer and one own server for each point, and a file with their groups.
pub struct Held {
    pub stage: Stage,
    points: Vec<Point>,
    gate: SharedGate,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.gate.get().is_open = true;
    }
}

impl Held {
    /// At most one point may silence the cloud.
    pub fn new(points: &[Point]) -> Self {
        let sites = points.len().to_string();
        let flags = ["--servers", "1", "--load", "0.2", "--boot-time", "20s"];
        let mut stage = Stage::with_cloud(&[&flags[..], &["--sites", &sites]].concat());

        let gate = SharedGate::default();
        let (shared, cloud, all) = (gate.clone(), stage.endpoint.clone(), points.to_vec());
        let gateway = far_end::serve(move |call| shared.relay(call, &cloud, &all));
        let endpoint = ("HCLOUD_ENDPOINT", format!("{gateway}/v1"));
        stage.variables.push(endpoint);
        let (shared, addresses) = (gate.clone(), 3 * points.len() as u8 + 1);
        let port = far_end::serve_on_servers(addresses, move |call| shared.answer_probe(call));

        let mut file = "listen = '127.0.0.1:0'\n".to_owned();
        for (index, point) in points.iter().enumerate() {
            let site = match index {
                0 => "web".into(),
                _ => format!("web{}", index + 1),
            };
            file += &format!(
                "[groups.{point}]\nload_balancer = '{site}-lb'\n{LIVE}{}\
                 min = 1\ncooldown = '0s'\nrate_cap = 'off'\nreadiness_deadline = '24h'\n\
                 preset = 'custom'\n\
                 scale_out = [{{ metric = 'cpu', above = 90, window = '1m' }}]\n\
                 scale_in = [{{ metric = 'cpu', below = 40, window = '2m' }}]\n",
                point.keys(port)
            );
        }
        stage.write("tidemark.toml", &file);
        // A hook outlives a killed daemon, so this one also ends when its folder goes.
        stage.script(
            "wait",
            "case $1:$TIDEMARK_SERVER_NAME in unless-first:*-1) exit ;; esac\n\
             until [ -e open ] || [ ! -e wait ]; do sleep 0.1; done",
        );
        Self {
            stage,
            points: points.to_vec(),
            gate,
        }
    }

    /// Lets go of every server. Calls that were held are dropped.
    pub fn open(&self) {
        self.gate.get().is_open = true;
        self.stage.write("open", "");
    }

    pub fn group(&self, point: Point) -> Value {
        self.stage.get(&format!("/v1/groups/{point}"))
    }

    pub fn events(&self, point: Point, kind: &str) -> Vec<Value> {
        let path = format!("/v1/events?group={point}&type={kind}&limit=1000");
        let page = self.stage.get(&path);
        page["events"].as_array().cloned().unwrap_or_default()
    }

    pub fn set(&self, point: Point, key: &str) {
        let group = point.to_string();
        self.stage.run(&["set", &group, key]).ok();
    }

    /// Runs the stage's program until every point is reached, and sends it SIGKILL.
    pub fn reach_and_kill(&mut self) {
        self.stage.start_empty();
        let (last, first): (Vec<Point>, Vec<Point>) =
            self.points.iter().partition(|it| it.silences_the_cloud());
        for points in [first, last] {
            points.iter().for_each(|it| self.add_a_server(*it));
            points.iter().for_each(|it| self.send_it_on(*it));
            points.iter().for_each(|it| self.await_point(*it));
        }
        self.stage.kill();
        for point in &self.points {
            let group = self.stage.json(&["status", &point.to_string()]);
            let server = point.server_in(&group);
            assert!(server.is_some(), "killed after {point}: {group}");
        }
    }

    fn add_a_server(&self, point: Point) {
        wait_for("the own server", || {
            (self.group(point)["counted"] == 1).then_some(())
        });
        if point != Drilling {
            return self.set(point, "min=2");
        }
        let path = format!("/v1/groups/{point}/drill");
        let request = self.stage.request(Method::POST, &path);
        let answer = request.bearer_auth(ADMIN_TOKEN).json(&json!({})).send();
        let answer = answer.unwrap();
        assert!(answer.status().is_success(), "{:?}", answer.text());
    }

    /// For the points that come after serving.
    fn send_it_on(&self, point: Point) {
        if !point.is_leaving() && !matches!(point, Renewing | TakenBack) {
            return;
        }
        let server = wait_for(&format!("the server of {point} to serve"), || {
            Serving.server_in(&self.group(point)).cloned()
        });
        if point != Renewing {
            return self.set(point, "min=1");
        }
        let (group, name) = (point.to_string(), server["name"].as_str().unwrap());
        self.stage.run(&["replace", &group, name, "--yes"]).ok();
    }

    fn await_point(&self, point: Point) {
        wait_for(&format!("a server at {point}"), || {
            let group = self.group(point);
            let name = &point.server_in(&group)?["name"];
            let events = self.events(point, point.signs().0);
            let is_its = |it: &Value| it["server"]["name"] == *name;
            let is_made = point != Unanswered || !self.stage.created().is_empty();
            (events.iter().any(is_its) && is_made).then_some(())
        });
    }
}
