use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use serde::Serialize;
use tidemark_engine::overview::Overview;
use tidemark_engine::words::no_such_group;

use super::auth::Reader;
use super::{Answer, Refusal, Shared};

#[derive(Serialize)]
struct Groups {
    groups: Vec<Overview>,
}

pub async fn list(_: Reader, admin: Shared) -> Answer {
    let groups = admin.views.group_names().iter().filter_map(|name| admin.views.overview(name)).collect();
    Ok(HttpResponse::Ok().json(Groups { groups }))
}

pub async fn show(_: Reader, admin: Shared, name: web::Path<String>) -> Answer {
    let unknown = || Refusal::new(StatusCode::NOT_FOUND, no_such_group(&name, &admin.views.group_names()));
    Ok(HttpResponse::Ok().json(admin.views.overview(&name.as_str().into()).ok_or_else(unknown)?))
}
