//! Groups as they are now.

use actix_web::http::StatusCode;
use actix_web::http::header::{ETag, EntityTag};
use actix_web::{HttpResponse, web};
use serde::Serialize;
use tidemark_events::GroupName;
use tidemark_query::overview::Overview;
use utoipa::ToSchema;

use crate::http::auth::Reader;
use crate::http::state::Rendered;
use crate::http::{Answer, Refusal, Shared};

pub type Name = web::Path<GroupName>;

#[derive(Serialize, ToSchema)]
struct Groups {
    groups: Vec<Overview>,
}

/// Every group that the token is for
#[utoipa::path(get, path = "/v1/groups", responses((status = OK, body = Groups)))]
pub async fn list(Reader(token): Reader, admin: Shared) -> Answer {
    let mut groups = admin.views.overviews();
    groups.retain(|it| token.covers(&it.name));
    Ok(HttpResponse::Ok().json(Groups { groups }))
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
    let (seq, project, is_undecided) = admin.commands.look(name, |group| {
        (
            group.seq,
            group.settings().project.clone(),
            admin.views.clock.is_undecided(group),
        )
    })?;
    let basis = (seq, admin.views.project(&project).seq, is_undecided);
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
