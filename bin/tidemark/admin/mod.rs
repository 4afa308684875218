//! The admin API. Reading routes use the views and the log, so they never wait for an actor.

mod auth;
mod body;
mod groups;
mod log;
mod orders;
mod problem;

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::http::{Method, StatusCode, header};
use actix_web::{App, HttpResponse, HttpServer, Resource, ResponseError, Route, web};
use tidemark_actors::{Declined, Desk, Views};
use tidemark_engine::overview::Overview;
use tidemark_events::GroupName;
use tidemark_store::Log;

pub use auth::{
    ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, CHANNEL_HEADER, READ_TOKEN_VARIABLE, Tokens, USER_HEADER, random_hex,
};
pub use orders::Receipt;
use problem::Refusal;

pub struct Admin {
    pub views: Arc<Views>,
    pub desk: Desk,
    pub log: Arc<dyn Log>,
    pub tokens: Tokens,
}

type Shared = web::Data<Admin>;
type Answer = Result<HttpResponse, Refusal>;

impl Admin {
    pub fn overview(&self, name: &GroupName) -> Result<Overview, Declined> {
        self.views.overview(name).ok_or_else(|| Declined::NoSuchGroup(name.clone(), self.views.group_names()))
    }
}

pub fn serve(admin: Arc<Admin>, listener: TcpListener) -> std::io::Result<Server> {
    let app = move || {
        App::new()
            .app_data(Shared::from(admin.clone()))
            .app_data(web::QueryConfig::default().error_handler(|error, _| Refusal::bad_request(error).into()))
            .configure(routes)
            .default_service(web::to(problem::no_route))
    };
    Ok(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run())
}

fn routes(app: &mut web::ServiceConfig) {
    macro_rules! routes {
        ($($path:literal $($method:ident $handler:expr),+;)*) => {
            $(app.service(resource($path, vec![$((Method::$method, web::to($handler))),+]));)*
        };
    }
    routes! {
        "/healthz" GET async || "ok\n";
        "/v1/groups" GET groups::list;
        "/v1/groups/{name}" GET groups::show, PATCH groups::patch;
        "/v1/groups/{name}/reset" POST groups::reset;
        "/v1/groups/{name}/refresh-preset" POST groups::refresh_preset;
        "/v1/groups/{name}/scale" POST orders::scale, DELETE orders::end_hold;
        "/v1/groups/{name}/freeze" POST orders::freeze, DELETE orders::end_freeze;
        "/v1/groups/{name}/maintenance" POST orders::maintenance;
        "/v1/groups/{name}/replace" POST orders::replace;
        "/v1/groups/{name}/adopt" POST orders::adopt;
        "/v1/groups/{name}/retire" POST orders::retire;
        "/v1/log" GET log::commits;
    }
}

fn resource(path: &str, routes: Vec<(Method, Route)>) -> Resource {
    let allowed = routes.iter().map(|(method, _)| method.as_str()).collect::<Vec<_>>().join(", ");
    let other_method = move || {
        let mut response = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("use {allowed}")).error_response();
        allowed.parse().map(|allowed| response.headers_mut().insert(header::ALLOW, allowed)).ok();
        std::future::ready(response)
    };
    let resource = web::resource(path).default_service(web::to(other_method));
    routes.into_iter().fold(resource, |resource, (method, route)| resource.route(route.method(method)))
}
