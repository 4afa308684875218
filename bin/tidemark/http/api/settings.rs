//! Changes to a group's settings. Each answers with the group.

use actix_web::http::header;
use actix_web::{HttpRequest, web};
use tidemark_actors::Declined;
use tidemark_query::overview::Overview;
use tidemark_settings::change::Request;

use super::groups::{Name, show};
use crate::http::auth::{Operator, Reader};
use crate::http::{Answer, Shared, auth, body};

/// Change settings, with the file's keys as a JSON merge patch
#[utoipa::path(
    patch, path = "/v1/groups/{name}", request_body = Option<Object>,
    params(("If-Match" = Option<String>, Header, description = "The ETag that the change is based on")),
    responses((status = OK, body = Overview)),
)]
pub async fn patch(
    by: Operator,
    admin: Shared,
    name: Name,
    http: HttpRequest,
    payload: web::Payload,
) -> Answer {
    change(
        by,
        admin,
        name,
        &http,
        Request::Patch(body::json(payload).await?),
    )
    .await
}

/// Return to the file's settings
#[utoipa::path(post, path = "/v1/groups/{name}/reset", responses((status = OK, body = Overview)))]
pub async fn reset(by: Operator, admin: Shared, name: Name, http: HttpRequest) -> Answer {
    change(by, admin, name, &http, Request::Reset).await
}

/// Take this release's values for the group's preset
#[utoipa::path(
    post,
    path = "/v1/groups/{name}/refresh-preset",
    responses((status = OK, body = Overview)),
)]
pub async fn refresh_preset(by: Operator, admin: Shared, name: Name, http: HttpRequest) -> Answer {
    change(by, admin, name, &http, Request::RefreshPreset).await
}

async fn change(
    Operator(by): Operator,
    admin: Shared,
    name: Name,
    http: &HttpRequest,
    request: Request,
) -> Answer {
    let current = admin.commands.look(&name, |group| group.settings_seq)?;
    let wanted = http
        .headers()
        .get(header::IF_MATCH)
        .map(|tags| tags.to_str().unwrap_or_default())
        .filter(|tags| *tags != "*");
    if wanted.is_some_and(|tags| {
        tags.split(',')
            .all(|tag| tag.trim().trim_matches('"') != current.to_string())
    }) {
        return Err(Declined::Outdated.into());
    }
    admin
        .commands
        .change(&name, request, by, wanted.map(|_| current))
        .await?;
    show(Reader(auth::token(http)?), admin, name).await
}
