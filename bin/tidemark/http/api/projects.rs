//! A project's API budget and polling.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use serde::Serialize;
use tidemark_events::ProjectName;
use tidemark_query::words::suggestion;
use utoipa::ToSchema;

use crate::http::auth::Reader;
use crate::http::project_view::ProjectView;
use crate::http::{Answer, Refusal, Shared};

#[derive(Serialize, ToSchema)]
struct Projects {
    projects: Vec<ProjectView>,
}

/// Every project
#[utoipa::path(
    get,
    path = "/v1/projects",
    operation_id = "list_projects",
    responses((status = OK, body = Projects)),
)]
pub async fn list(_: Reader, admin: Shared) -> Answer {
    Ok(HttpResponse::Ok().json(Projects {
        projects: ProjectView::all(&admin.views),
    }))
}

/// One project's budget pools, polling schedule and pause
#[utoipa::path(
    get,
    path = "/v1/projects/{name}",
    operation_id = "show_project",
    responses((status = OK, body = ProjectView)),
)]
pub async fn show(_: Reader, admin: Shared, name: web::Path<ProjectName>) -> Answer {
    let (name, known) = (name.into_inner(), admin.views.configured.project_names());
    if !known.contains(&name) {
        let hint = suggestion(&name, known.iter().map(|name| &**name));
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("there is no project \"{name}\"{hint}"),
        ));
    }
    Ok(HttpResponse::Ok().json(ProjectView::of(&admin.views, name)))
}
