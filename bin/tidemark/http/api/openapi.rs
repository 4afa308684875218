//! The API's description, generated from the handlers and their types.

use actix_web::HttpResponse;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::{Api, orders};
use crate::http::auth::Reader;

/// This description
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, body = Object)))]
pub async fn describe(_: Reader) -> HttpResponse {
    let mut api = json!(Api::openapi());
    api["security"] = json!([{ "token": [] }]);
    api["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    for (path, item) in api["paths"].as_object_mut().into_iter().flatten() {
        for (_, operation) in item.as_object_mut().into_iter().flatten() {
            if operation["tags"] == json!(["orders"]) {
                orders::describe(operation);
            }
            add_refusals(operation);
        }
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
