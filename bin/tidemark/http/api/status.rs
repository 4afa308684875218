//! The daemon itself.

use actix_web::HttpResponse;

use crate::http::auth::Reader;
use crate::http::{DaemonStatus, Shared};

/// Whether this daemon leads or follows
#[utoipa::path(get, path = "/v1/status", operation_id = "status", responses((status = OK, body = DaemonStatus)))]
pub async fn show(_: Reader, admin: Shared) -> HttpResponse {
    HttpResponse::Ok().json(DaemonStatus::of(&admin))
}
