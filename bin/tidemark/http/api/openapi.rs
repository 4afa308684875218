//! The API's description, generated from the handlers and their types.

use actix_web::HttpResponse;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::{
    Refusal, audit, cost, events, file, groups, lookahead, metrics, orders, probes, projects,
    settings, status,
};
use crate::http::auth::Reader;

#[derive(OpenApi)]
#[openapi(
    info(title = "Tidemark"),
    components(schemas(Refusal)),
    paths(
        groups::list,
        groups::show,
        settings::patch,
        settings::reset,
        settings::refresh_preset,
        audit::timeline,
        audit::explain,
        cost::of_all,
        cost::of_group,
        lookahead::preview,
        orders::scale,
        orders::end_hold,
        orders::freeze,
        orders::end_freeze,
        orders::maintenance,
        orders::replace,
        orders::end_replace,
        orders::deploy,
        orders::adopt,
        orders::retire,
        orders::drill,
        orders::end_drill,
        status::show,
        file::diff,
        file::reload,
        projects::list,
        projects::show,
        events::page,
        events::stream,
        metrics::metrics,
        probes::healthz,
        probes::readyz,
        describe,
    )
)]
struct Api;

/// This description
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, body = Object)))]
pub async fn describe(_: Reader) -> HttpResponse {
    let mut api = json!(Api::openapi());
    api["security"] = json!([{ "token": [] }]);
    api["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    for (path, item) in api["paths"].as_object_mut().into_iter().flatten() {
        item.as_object_mut()
            .into_iter()
            .flatten()
            .for_each(|(_, operation)| add_refusals(operation));
        if path.contains("{name}") {
            item["parameters"] = json!([{ "name": "name", "in": "path", "required": true, "schema": { "type": "string" } }]);
        }
    }
    HttpResponse::Ok().json(api)
}

/// Every route refuses in the same form.
fn add_refusals(operation: &mut Value) {
    let content = json!({ "application/problem+json": { "schema": { "$ref": "#/components/schemas/Refusal" } } });
    for (statuses, description) in [
        ("4XX", "The request is refused"),
        ("5XX", "The daemon cannot answer now"),
    ] {
        operation["responses"][statuses] =
            json!({ "description": description, "content": content });
    }
}
