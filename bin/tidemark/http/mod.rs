//! The daemon's HTTP server. This folder has what `api/` and `dashboard/` share, and neither of
//! those knows the other. Reading routes use the views and the log, so they never wait for an
//! actor.

mod api;
pub mod auth;
mod body;
mod daemon_status;
mod dashboard;
mod forwarding;
mod problem;
mod project_view;
mod scans;
mod state;
mod tokens;

use std::net::TcpListener;

use actix_web::dev::Server;
use actix_web::{App, HttpServer, middleware, web};
use tidemark_actors::descriptors;

pub use api::{Receipt, Reloaded};
pub use auth::{CHANNEL_HEADER, USER_HEADER};
pub use daemon_status::DaemonStatus;
pub use forwarding::may_change;
pub use problem::Refusal;
pub use state::{Admin, ReloadReply};
use state::{Answer, Shared};
pub use tokens::{ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, READ_TOKEN_VARIABLE, Tokens};

/// Beside those of scans: for single pages of the log, which commands wait for.
const PAGE_THREADS: usize = 2;

pub fn serve(admin: Admin, listener: TcpListener) -> std::io::Result<Server> {
    let admin = Shared::new(admin);
    let app = move || {
        App::new()
            .wrap(middleware::from_fn(forwarding::to_the_leader))
            .app_data(admin.clone())
            .app_data(
                web::QueryConfig::default()
                    .error_handler(|error, _| Refusal::bad_request(error).into()),
            )
            .app_data(dashboard::form_limits())
            .configure(api::routes)
            .configure(dashboard::routes)
            .default_service(web::to(problem::no_route))
    };
    Ok(HttpServer::new(app)
        .workers(1)
        .max_connections(descriptors::for_clients())
        .worker_max_blocking_threads(scans::SCANS_AT_ONCE + PAGE_THREADS)
        // This is how a request learns that its client has left.
        .h1_allow_half_closed(false)
        .disable_signals()
        .listen(listener)?
        .run())
}
