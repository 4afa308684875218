//! Groups, and changes to their settings.

use actix_web::http::StatusCode;
use actix_web::http::header::{self, ETag, EntityTag};
use actix_web::{HttpRequest, HttpResponse, web};
use serde::Serialize;
use tidemark_actors::Declined;
use tidemark_engine::overview::Overview;
use tidemark_engine::settings::change::Request;
use tidemark_events::GroupName;
use utoipa::ToSchema;

use super::auth::{Operator, Reader};
use super::{Answer, Shared, body};

pub type Name = web::Path<GroupName>;

/// A group's answer. It holds until the group or its project has another event.
#[derive(Clone)]
pub struct Rendered {
    basis: [tidemark_events::Seq; 2],
    settings_seq: tidemark_events::Seq,
    json: web::Bytes,
}

#[derive(Serialize, ToSchema)]
struct Groups {
    groups: Vec<Overview>,
}

/// Every group
#[utoipa::path(get, path = "/v1/groups", responses((status = OK, body = Groups)))]
pub async fn list(_: Reader, admin: Shared) -> Answer {
    Ok(HttpResponse::Ok().json(Groups { groups: admin.views.overviews() }))
}

/// One group. Its ETag changes with its settings
#[utoipa::path(get, path = "/v1/groups/{name}", responses((status = OK, body = Overview)))]
pub async fn show(_: Reader, admin: Shared, name: Name) -> Answer {
    let (seq, project) = admin.desk.look(&name, |group| (group.seq, group.settings().project.clone()))?;
    let basis = [seq, admin.views.project(&project).seq];
    let Rendered { settings_seq, json, .. } =
        match admin.rendered.get(&name).filter(|it| it.basis == basis).map(|it| it.clone()) {
            Some(rendered) => rendered,
            None => {
                let overview = admin.overview(&name)?;
                let json = serde_json::to_vec(&overview)
                    .map_err(|error| super::Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
                let rendered = Rendered { basis, settings_seq: overview.settings_seq, json: json.into() };
                admin.rendered.insert(name.into_inner(), rendered.clone());
                rendered
            }
        };
    let tag = ETag(EntityTag::new_strong(settings_seq.to_string()));
    Ok(HttpResponse::Ok().insert_header(tag).content_type("application/json").body(json))
}

/// Change settings, with the file's keys as a JSON merge patch
#[utoipa::path(
    patch, path = "/v1/groups/{name}", request_body = Option<Object>,
    params(("If-Match" = Option<String>, Header, description = "The ETag that the change is based on")),
    responses((status = OK, body = Overview)),
)]
pub async fn patch(by: Operator, admin: Shared, name: Name, http: HttpRequest, payload: web::Payload) -> Answer {
    change(by, admin, name, &http, Request::Patch(body::json(payload).await?)).await
}

/// Return to the file's settings
#[utoipa::path(post, path = "/v1/groups/{name}/reset", responses((status = OK, body = Overview)))]
pub async fn reset(by: Operator, admin: Shared, name: Name, http: HttpRequest) -> Answer {
    change(by, admin, name, &http, Request::Reset).await
}

/// Take this release's values for the group's preset
#[utoipa::path(post, path = "/v1/groups/{name}/refresh-preset", responses((status = OK, body = Overview)))]
pub async fn refresh_preset(by: Operator, admin: Shared, name: Name, http: HttpRequest) -> Answer {
    change(by, admin, name, &http, Request::RefreshPreset).await
}

async fn change(Operator(by): Operator, admin: Shared, name: Name, http: &HttpRequest, request: Request) -> Answer {
    let current = admin.desk.look(&name, |group| group.settings_seq)?;
    let wanted =
        http.headers().get(header::IF_MATCH).map(|tags| tags.to_str().unwrap_or_default()).filter(|tags| *tags != "*");
    if wanted.is_some_and(|tags| tags.split(',').all(|tag| tag.trim().trim_matches('"') != current.to_string())) {
        return Err(Declined::Outdated.into());
    }
    admin.desk.change(&name, request, by, wanted.map(|_| current)).await?;
    show(Reader, admin, name).await
}
