//! The two routes that need no token. They name no group.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

use crate::http::{Answer, Refusal, Shared};

/// The process answers
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Every group's servers were read recently enough to decide on
#[utoipa::path(get, path = "/readyz", security(()), responses((status = OK, body = String)))]
pub async fn readyz(admin: Shared) -> Answer {
    let minute = admin.commands.now().minute();
    let is_ready = |name| {
        admin.views.group(name, |it| {
            it.config.file_keys.is_none() || it.has_recent_inventory(minute)
        })
    };
    if admin
        .views
        .group_names()
        .iter()
        .all(|name| is_ready(name) == Some(true))
    {
        return Ok(HttpResponse::Ok()
            .content_type("text/plain; charset=utf-8")
            .body("ready\n"));
    }
    Err(Refusal::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "a group's servers have not been read in the last 3 minutes",
    ))
}
