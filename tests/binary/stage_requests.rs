//! What a test asks of a stage's daemon and of its cloud, over HTTP.

use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::stage::{ADMIN_TOKEN, Stage, client, wait_for};

impl Stage {
    /// A request to the admin API, without a token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("http://{}{path}", self.address()))
    }

    pub fn address(&self) -> String {
        std::fs::read_to_string(self.path("data/address")).unwrap()
    }

    pub fn ask(&self, path: &str) -> Response {
        self.request(Method::GET, path)
            .bearer_auth(ADMIN_TOKEN)
            .send()
            .unwrap()
    }

    pub fn get(&self, path: &str) -> Value {
        self.ask(path).json().unwrap()
    }

    #[track_caller]
    pub fn await_group(&self, what: &str, is_so: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.get("/v1/groups/web")).filter(&is_so))
    }

    #[track_caller]
    pub fn await_role(&self, role: &str) {
        wait_for(role, || {
            (self.get("/v1/status")["role"] == role).then_some(())
        });
    }

    /// What the cloud saw.
    pub fn record(&self) -> Value {
        client()
            .get(self.endpoint.replace("/v1", "/sim/record"))
            .send()
            .unwrap()
            .json()
            .unwrap()
    }

    /// The servers that were created through the API, oldest first.
    pub fn created(&self) -> Vec<Value> {
        self.record()["servers"]
            .as_object()
            .unwrap()
            .values()
            .filter(|server| server["own"] == false)
            .cloned()
            .collect()
    }

    /// Posts to one of the simulated cloud's controls.
    pub fn control(&self, path: &str) {
        let url = self.endpoint.replace("/v1", &format!("/sim/{path}"));
        client()
            .post(url)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    pub fn set_load(&self, demand: f64) {
        let load = json!({ "site": "web", "demand": demand });
        client()
            .post(self.endpoint.replace("/v1", "/sim/load"))
            .json(&load)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }
}
