//! The admin API. It reads the views and the log, so no request waits for an actor.

mod auth;
mod groups;
mod log;
mod problem;

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::{App, HttpResponse, HttpServer, web};
use tidemark_actors::Views;
use tidemark_store::Log;

pub use auth::{ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, Tokens, random_hex};
use problem::Refusal;

pub struct Admin {
    pub views: Arc<Views>,
    pub log: Arc<dyn Log>,
    pub tokens: Tokens,
}

type Shared = web::Data<Admin>;
type Answer = Result<HttpResponse, Refusal>;

pub fn serve(admin: Arc<Admin>, listener: TcpListener) -> std::io::Result<Server> {
    let app = move || {
        App::new()
            .app_data(Shared::from(admin.clone()))
            .route("/healthz", web::get().to(async || "ok\n"))
            .route("/v1/groups", web::get().to(groups::list))
            .route("/v1/groups/{name}", web::get().to(groups::show))
            .route("/v1/log", web::get().to(log::commits))
            .default_service(web::to(problem::no_route))
    };
    Ok(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run())
}
