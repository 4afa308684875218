//! Every request that Tidemark makes.

use chrono::{DateTime, SecondsFormat, Utc};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::json;
use crate::paging::Meta;
use crate::wire::{
    Action, Created, Firewall, Image, Labels, LoadBalancer, Location, Named, NewServer, Offer,
    Pricing, PrimaryIp, Server,
};
use crate::{Call, Listing, Meter, Metrics, Page};

/// Reads the one field that Hetzner wraps an answer in.
macro_rules! field {
    ($name:ident: $type:ty) => {
        |body| {
            #[derive(Deserialize)]
            struct Wrapper {
                $name: $type,
            }
            json::<Wrapper>(body).map(|wrapper| wrapper.$name)
        }
    };
}

macro_rules! listings {
    ($($name:ident: $type:ty),*) => {$(
        pub fn $name() -> Listing<$type> {
            #[derive(Deserialize)]
            struct Wrapper {
                $name: Vec<$type>,
                meta: Option<Meta>,
            }
            Listing {
                path: concat!("/", stringify!($name)),
                query: Vec::new(),
                read: |body| json::<Wrapper>(body).map(|it| Page { items: it.$name, meta: it.meta }),
            }
        }
    )*};
}

listings!(
    servers: Server,
    load_balancers: LoadBalancer,
    server_types: Offer,
    images: Image,
    locations: Location,
    networks: Named,
    firewalls: Firewall,
    ssh_keys: Named,
    placement_groups: Named,
    primary_ips: PrimaryIp
);

pub fn server(id: u64) -> Call<Server> {
    Call::get(format!("/servers/{id}"), field!(server: Server))
}

pub fn image(id: u64) -> Call<Image> {
    Call::get(format!("/images/{id}"), field!(image: Image))
}

pub fn pricing() -> Call<Pricing> {
    Call::get("/pricing".into(), field!(pricing: Pricing))
}

pub fn actions(ids: &[u64]) -> Call<Vec<Action>> {
    let query: Vec<String> = ids.iter().map(|id| format!("id={id}")).collect();
    let call = Call::get(
        format!("/actions?{}", query.join("&")),
        field!(actions: Vec<Action>),
    );
    Call {
        meter: Meter::Action,
        ..call
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measured {
    Server(u64),
    LoadBalancer(u64),
}

/// Past so many points, Hetzner widens the step.
pub const MOST_SAMPLES: u32 = 500;
/// Five series of that many points take about 70 kB.
const LARGEST_METRICS_KIB: usize = 1024;

/// One point a minute from `start` to `end`, for every type at once.
pub fn metrics(
    of: Measured,
    types: &[&str],
    start: DateTime<Utc>,
    end: DateTime<Utc>,
) -> Call<Metrics> {
    let [start, end] = [start, end].map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
    let query = format!("type={}&start={start}&end={end}&step=60", types.join(","));
    let path = match of {
        Measured::Server(id) => format!("/servers/{id}/metrics?{query}"),
        Measured::LoadBalancer(id) => format!("/load_balancers/{id}/metrics?{query}"),
    };
    Call {
        largest_answer_kib: LARGEST_METRICS_KIB,
        ..Call::get(path, field!(metrics: Metrics))
    }
}

impl<T> Call<T> {
    fn writing(self, method: Method, meter: Meter, body: Option<impl Serialize>) -> Self {
        let body = body
            .and_then(|body| serde_json::to_vec(&body).ok())
            .unwrap_or_default();
        Self {
            method,
            meter,
            body,
            ..self
        }
    }
}

pub fn create_server(server: &NewServer<'_>) -> Call<Created> {
    Call::get("/servers".into(), json).writing(Method::POST, Meter::General, Some(server))
}

/// Replaces the whole set.
pub fn set_labels(id: u64, labels: &Labels) -> Call<Server> {
    server(id).writing(
        Method::PUT,
        Meter::General,
        Some(json!({ "labels": labels })),
    )
}

pub fn rename(id: u64, name: &str) -> Call<Server> {
    server(id).writing(Method::PUT, Meter::General, Some(json!({ "name": name })))
}

/// Without `user_data`, Hetzner would give the server what it had before. The answer's root password
/// is never read.
pub fn rebuild(id: u64, image: u64, user_data: &str) -> Call<Action> {
    let body = json!({ "image": image, "user_data": user_data });
    Call::get(
        format!("/servers/{id}/actions/rebuild"),
        field!(action: Action),
    )
    .writing(Method::POST, Meter::Action, Some(body))
}

/// The server keeps running.
pub fn create_snapshot(id: u64, description: &str, labels: &Labels) -> Call<Image> {
    let body = json!({ "type": "snapshot", "description": description, "labels": labels });
    Call::get(
        format!("/servers/{id}/actions/create_image"),
        field!(image: Image),
    )
    .writing(Method::POST, Meter::Action, Some(body))
}

pub fn power_on(id: u64) -> Call<Action> {
    Call::get(
        format!("/servers/{id}/actions/poweron"),
        field!(action: Action),
    )
    .writing(Method::POST, Meter::Action, None::<()>)
}

/// No call tells a token's scope. Hetzner checks it before it looks a server up, and none has this id.
pub fn write_to_nothing() -> Call<Server> {
    set_labels(0, &Labels::new())
}

pub fn delete_server(id: u64) -> Call<Option<Action>> {
    Call::get(format!("/servers/{id}"), field!(action: Option<Action>)).writing(
        Method::DELETE,
        Meter::General,
        None::<()>,
    )
}

pub fn shut_down(id: u64) -> Call<Action> {
    Call::get(
        format!("/servers/{id}/actions/shutdown"),
        field!(action: Action),
    )
    .writing(Method::POST, Meter::Action, None::<()>)
}

pub fn apply_firewall(firewall: u64, server: u64) -> Call<Vec<Action>> {
    let body = json!({ "apply_to": [{ "type": "server", "server": { "id": server } }] });
    Call::get(
        format!("/firewalls/{firewall}/actions/apply_to_resources"),
        field!(actions: Vec<Action>),
    )
    .writing(Method::POST, Meter::LikelyAction, Some(body))
}

pub fn add_target(balancer: u64, server: u64, use_private_ip: bool) -> Call<Action> {
    let target =
        json!({ "type": "server", "server": { "id": server }, "use_private_ip": use_private_ip });
    balancer_action(balancer, "add_target", target)
}

pub fn remove_target(balancer: u64, server: u64) -> Call<Action> {
    balancer_action(
        balancer,
        "remove_target",
        json!({ "type": "server", "server": { "id": server } }),
    )
}

fn balancer_action(balancer: u64, action: &str, body: serde_json::Value) -> Call<Action> {
    Call::get(
        format!("/load_balancers/{balancer}/actions/{action}"),
        field!(action: Action),
    )
    .writing(Method::POST, Meter::LikelyAction, Some(body))
}
