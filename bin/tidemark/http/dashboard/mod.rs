//! The dashboard. Pages are rendered here, and `live.js` fetches them again as events arrive.

mod changes;
mod charts;
mod cost;
mod field;
mod frame;
mod group;
mod groups;
mod labels;
mod minute;
mod orders;
mod prose;
mod servers;
mod settings;
mod sign_in;
mod timeline;
mod troubles;
mod visitor;

use actix_web::error::{QueryPayloadError, UrlencodedError};
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, Scope, web};

use crate::html;
use crate::http::Refusal;
use crate::http::body::LARGEST_BODY_BYTES;
pub(super) use visitor::refusal_page;
use visitor::{Failure, Visitor};

type Answer = Result<HttpResponse, Failure>;

pub fn routes(app: &mut web::ServiceConfig) {
    let asset = |kind: &'static str, text: &'static [&'static str]| {
        web::get().to(move || {
            std::future::ready(HttpResponse::Ok().content_type(kind).body(text.concat()))
        })
    };
    app.route(
        "/assets/style.css",
        asset(
            "text/css; charset=utf-8",
            &[html::STYLE, include_str!("dashboard.css")],
        ),
    )
    .route(
        "/assets/live.js",
        asset("text/javascript; charset=utf-8", &[include_str!("live.js")]),
    )
    .route(
        "/assets/icon.svg",
        asset("image/svg+xml", &[include_str!("icon.svg")]),
    )
    .service(
        web::resource("/sign-in")
            .app_data(query_refusals())
            .get(sign_in::show)
            .post(sign_in::enter),
    )
    .service(web::resource("/sign-out").post(sign_in::leave))
    .service(web::resource("/").get(groups::show))
    .service(group_pages());
}

/// Here a bad address is answered with a page, not with the API's JSON.
fn group_pages() -> Scope {
    let no_page = async |_: Visitor| {
        Answer::Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such page").into())
    };
    web::scope("/groups")
        .app_data(query_refusals())
        .service(web::resource(["/{name}", "/{name}/"]).get(group::show))
        .service(web::resource("/{name}/cost").get(cost::show))
        .service(web::resource("/{name}/explain").get(minute::show))
        .service(
            web::resource("/{name}/settings")
                .get(settings::show)
                .post(settings::submit),
        )
        .service(
            web::resource("/{name}/orders")
                .get(orders::show)
                .post(orders::submit),
        )
        .default_service(web::to(no_page))
}

fn see(path: &str) -> actix_web::HttpResponseBuilder {
    let mut response = HttpResponse::SeeOther();
    response.insert_header((header::LOCATION, path));
    response
}

fn query<'a, Value: AsRef<str>>(pairs: impl IntoIterator<Item = (&'a str, Value)>) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

fn query_refusals() -> web::QueryConfig {
    web::QueryConfig::default().error_handler(|error, _| {
        let why = match error {
            QueryPayloadError::Deserialize(cause) => cause.to_string(),
            other => other.to_string(),
        };
        let refusal =
            Refusal::bad_request(format!("a part of this page's address is wrong: {why}"));
        Failure::from(refusal).into()
    })
}

/// Only pages send forms, so a bad one is answered with a page.
pub fn form_limits() -> web::FormConfig {
    web::FormConfig::default()
        .limit(LARGEST_BODY_BYTES)
        .error_handler(|error, _| {
            let refusal = match error {
                UrlencodedError::Overflow { .. } => Refusal::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!(
                        "nothing was saved, since a form has at most {} KiB",
                        LARGEST_BODY_BYTES >> 10
                    ),
                ),
                _ => Refusal::bad_request("nothing was saved, since the form could not be read"),
            };
            Failure::from(refusal).into()
        })
}

/// A preview and an order's plan change nothing, but may need to ask Hetzner.
pub fn asks_for_a_plan(request: &HttpRequest) -> bool {
    let mut pairs = request.query_string().split('&');
    request.path().starts_with("/groups/")
        && pairs.any(|it| it.starts_with("preview=") || it.starts_with("order="))
}
