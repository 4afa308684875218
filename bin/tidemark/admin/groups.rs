//! Groups as they are now.

use actix_web::http::StatusCode;
use actix_web::http::header::{ETag, EntityTag};
use actix_web::{HttpResponse, web};
use serde::Serialize;
use tidemark_engine::overview::Overview;
use tidemark_events::{GroupName, Seq};
use utoipa::ToSchema;

use super::auth::Reader;
use super::{Answer, Refusal, Shared};

pub type Name = web::Path<GroupName>;

/// A group's answer. It holds until the group or its project has another event.
#[derive(Clone)]
pub struct Rendered {
    basis: [Seq; 2],
    settings_seq: Seq,
    json: web::Bytes,
}

#[derive(Serialize, ToSchema)]
struct Groups {
    groups: Vec<Overview>,
}

/// Every group
#[utoipa::path(get, path = "/v1/groups", responses((status = OK, body = Groups)))]
pub async fn list(_: Reader, admin: Shared) -> Answer {
    Ok(HttpResponse::Ok().json(Groups {
        groups: admin.views.overviews(),
    }))
}

/// One group. Its ETag changes with its settings
#[utoipa::path(get, path = "/v1/groups/{name}", responses((status = OK, body = Overview)))]
pub async fn show(_: Reader, admin: Shared, name: Name) -> Answer {
    let Rendered {
        settings_seq, json, ..
    } = rendered(&admin, &name)?;
    let tag = ETag(EntityTag::new_strong(settings_seq.to_string()));
    Ok(HttpResponse::Ok()
        .insert_header(tag)
        .content_type("application/json")
        .body(json))
}

fn rendered(admin: &Shared, name: &GroupName) -> Result<Rendered, Refusal> {
    let (seq, project) = admin
        .commands
        .look(name, |group| (group.seq, group.settings().project.clone()))?;
    let basis = [seq, admin.views.project(&project).seq];
    if let Some(kept) = admin.rendered.get(name).filter(|it| it.basis == basis) {
        return Ok(kept.clone());
    }
    let overview = admin.overview(name)?;
    let json = serde_json::to_vec(&overview)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let rendered = Rendered {
        basis,
        settings_seq: overview.settings_seq,
        json: json.into(),
    };
    admin.rendered.insert(name.clone(), rendered.clone());
    Ok(rendered)
}
