//! The admin API. Reading routes use the views and the log, so they never wait for an actor.

mod audit;
pub mod auth;
mod body;
mod events;
mod groups;
mod log;
pub mod lookahead;
mod metrics;
mod openapi;
mod orders;
mod probes;
mod problem;
pub mod projects;
mod settings;
mod tokens;

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::http::{Method, StatusCode, header};
use actix_web::{App, HttpResponse, HttpServer, Resource, ResponseError, Route, web};
use tidemark_actors::{Daemon, Declined, Commands, Views};
use tidemark_engine::overview::Overview;
use tidemark_events::{GroupName, Time};
use tidemark_store::Log;
use tokio::sync::Semaphore;

pub use auth::{CHANNEL_HEADER, USER_HEADER};
pub use orders::Receipt;
pub use problem::Refusal;
pub use tokens::{ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, Tokens};

pub struct Admin {
    pub views: Arc<Views>,
    pub commands: Commands,
    pub log: Arc<dyn Log>,
    pub tokens: Tokens,
    data_dir: std::path::PathBuf,
    streams: Arc<Semaphore>,
    rendered: dashmap::DashMap<GroupName, groups::Rendered>,
}

pub type Shared = web::Data<Admin>;
type Answer = Result<HttpResponse, Refusal>;

impl Admin {
    pub fn of(daemon: &Daemon, tokens: Tokens, data_dir: &std::path::Path) -> Self {
        let streams = Arc::new(Semaphore::new(events::MOST_STREAMS));
        Self {
            views: daemon.views.clone(),
            commands: daemon.commands(),
            log: daemon.log.clone(),
            tokens,
            data_dir: data_dir.into(),
            streams,
            rendered: Default::default(),
        }
    }

    /// A time in a query, where an unescaped `+` before the zone arrives as a space.
    pub fn time(&self, key: &str, typed: Option<&str>) -> Result<Option<Time>, Refusal> {
        let parse = |text: &str| crate::times::parse(text, self.commands.now());
        let read = |text: &str| {
            parse(text).or_else(|why| Time::from_rfc3339(&text.replace(' ', "+")).ok_or(why))
        };
        typed
            .map(read)
            .transpose()
            .map_err(|why| Refusal::bad_request(format!("{key}: {why}")))
    }

    pub fn overview(&self, name: &GroupName) -> Result<Overview, Declined> {
        self.views
            .overview(name)
            .ok_or_else(|| Declined::NoSuchGroup(name.clone(), self.views.group_names()))
    }
}

/// Projections of the log run on this many threads, and queue for them.
const PROJECTION_THREADS: usize = 2;

pub fn serve(admin: Admin, listener: TcpListener) -> std::io::Result<Server> {
    let admin = Shared::new(admin);
    let app = move || {
        App::new()
            .app_data(admin.clone())
            .app_data(
                web::QueryConfig::default()
                    .error_handler(|error, _| Refusal::bad_request(error).into()),
            )
            .app_data(
                web::FormConfig::default()
                    .limit(body::LARGEST_BODY_BYTES)
                    .error_handler(|error, _| Refusal::bad_request(error).into()),
            )
            .configure(routes)
            .configure(crate::dashboard::routes)
            .default_service(web::to(problem::no_route))
    };
    Ok(HttpServer::new(app)
        .workers(1)
        .worker_max_blocking_threads(PROJECTION_THREADS)
        .disable_signals()
        .listen(listener)?
        .run())
}

fn routes(app: &mut web::ServiceConfig) {
    macro_rules! routes {
        ($($path:literal $($method:ident $handler:expr),+;)*) => {
            $(app.service(resource($path, vec![$((Method::$method, web::to($handler))),+]));)*
        };
    }
    routes! {
        "/healthz" GET probes::healthz, HEAD probes::healthz;
        "/readyz" GET probes::readyz, HEAD probes::readyz;
        "/metrics" GET metrics::metrics;
        "/openapi.json" GET openapi::describe;
        "/v1/projects" GET projects::list;
        "/v1/projects/{name}" GET projects::show;
        "/v1/events" GET events::page;
        "/v1/events/stream" GET events::stream;
        "/v1/groups" GET groups::list;
        "/v1/groups/{name}" GET groups::show, PATCH settings::patch;
        "/v1/groups/{name}/timeline" GET audit::timeline;
        "/v1/groups/{name}/explain" GET audit::explain;
        "/v1/groups/{name}/preview" POST lookahead::preview;
        "/v1/groups/{name}/history" POST lookahead::history;
        "/v1/groups/{name}/reset" POST settings::reset;
        "/v1/groups/{name}/refresh-preset" POST settings::refresh_preset;
        "/v1/groups/{name}/scale" POST orders::scale, DELETE orders::end_hold;
        "/v1/groups/{name}/freeze" POST orders::freeze, DELETE orders::end_freeze;
        "/v1/groups/{name}/maintenance" POST orders::maintenance;
        "/v1/groups/{name}/replace" POST orders::replace;
        "/v1/groups/{name}/adopt" POST orders::adopt;
        "/v1/groups/{name}/retire" POST orders::retire;
        "/v1/log" GET log::commits;
        "/v1/log/snapshot" GET log::snapshot;
    }
}

fn resource(path: &str, routes: Vec<(Method, Route)>) -> Resource {
    let allowed = routes
        .iter()
        .map(|(method, _)| method.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    let other_method = move || {
        let mut response =
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("use {allowed}")).error_response();
        allowed
            .parse()
            .map(|allowed| response.headers_mut().insert(header::ALLOW, allowed))
            .ok();
        std::future::ready(response)
    };
    let resource = web::resource(path).default_service(web::to(other_method));
    routes
        .into_iter()
        .fold(resource, |resource, (method, route)| {
            resource.route(route.method(method))
        })
}
