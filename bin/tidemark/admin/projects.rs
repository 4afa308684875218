//! A project's API budget and polling.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use serde::Serialize;
use tidemark_actors::{PoolLevel, Views};
use tidemark_engine::words::suggestion;
use tidemark_events::{GroupName, ProjectName, Time};
use utoipa::ToSchema;

use super::auth::Reader;
use super::{Answer, Refusal, Shared};

#[derive(Serialize, ToSchema)]
pub struct ProjectView {
    #[schema(value_type = String)]
    pub name: ProjectName,
    #[schema(value_type = Vec<String>)]
    groups: Vec<GroupName>,
    /// `limit`, `remaining`, `as_of` and `paused`; null until Hetzner has answered.
    #[schema(value_type = Option<Object>)]
    pub general: Option<PoolLevel>,
    #[schema(value_type = Option<Object>)]
    pub action: Option<PoolLevel>,
    pub reserve: u32,
    max_servers: Option<u32>,
    pub polling: Polling,
    /// The rate limit was hit, and no group decides.
    pub paused: bool,
    #[schema(value_type = Option<String>)]
    paused_since: Option<Time>,
    pub token_trouble: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Polling {
    /// Between two reads of server metrics. Everything else is read every minute.
    pub interval_minutes: u32,
    stretched: bool,
}

#[derive(Serialize, ToSchema)]
struct Projects {
    projects: Vec<ProjectView>,
}

impl ProjectView {
    pub fn all(views: &Views) -> Vec<Self> {
        views
            .project_names()
            .into_iter()
            .map(|name| Self::of(views, name))
            .collect()
    }

    fn of(views: &Views, name: ProjectName) -> Self {
        let (project, levels) = (views.project(&name), views.levels(&name));
        Self {
            groups: views.groups_of(&name),
            general: levels.map(|levels| levels.general),
            action: levels.map(|levels| levels.action),
            reserve: project.reserve,
            max_servers: project.max_servers,
            polling: Polling {
                interval_minutes: project.interval_minutes,
                stretched: project.stretched,
            },
            paused: project.general_paused_since.is_some(),
            paused_since: project.general_paused_since,
            token_trouble: project.token_trouble,
            name,
        }
    }
}

/// Every project
#[utoipa::path(get, path = "/v1/projects", operation_id = "list_projects", responses((status = OK, body = Projects)))]
pub async fn list(_: Reader, admin: Shared) -> Answer {
    Ok(HttpResponse::Ok().json(Projects {
        projects: ProjectView::all(&admin.views),
    }))
}

/// One project's budget pools, polling schedule and pause
#[utoipa::path(get, path = "/v1/projects/{name}", operation_id = "show_project", responses((status = OK, body = ProjectView)))]
pub async fn show(_: Reader, admin: Shared, name: web::Path<ProjectName>) -> Answer {
    let (name, known) = (name.into_inner(), admin.views.project_names());
    if !known.contains(&name) {
        let hint = suggestion(&name, known.iter().map(|name| &**name));
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("there is no project \"{name}\"{hint}"),
        ));
    }
    Ok(HttpResponse::Ok().json(ProjectView::of(&admin.views, name)))
}
