//! The admin API.

mod audit;
mod cost;
mod events;
mod file;
mod groups;
mod log;
mod lookahead;
mod metrics;
mod openapi;
mod orders;
mod probes;
mod projects;
mod settings;
mod status;

use actix_web::http::{Method, StatusCode, header};
use actix_web::{Resource, ResponseError, Route, web};

use super::Refusal;
pub use file::Reloaded;
pub use orders::Receipt;

/// The one list of routes, from which both the server and the OpenAPI description are made.
macro_rules! routes {
    (
        described { $($path:literal $($method:ident $module:ident::$handler:ident $(and $also:ident)?),+;)* }
        internal { $($inner_path:literal $inner_method:ident $inner_handler:path;)* }
    ) => {
        pub(super) fn routes(app: &mut web::ServiceConfig) {
            $(app.service(resource($path, vec![$(
                (Method::$method, web::to($module::$handler))
                $(, (Method::$also, web::to($module::$handler)))?
            ),+]));)*
            $(app.service(resource($inner_path, vec![(Method::$inner_method, web::to($inner_handler))]));)*
        }

        #[derive(utoipa::OpenApi)]
        #[openapi(info(title = "Tidemark"), components(schemas(Refusal, Receipt)), paths($($($module::$handler),+),*))]
        struct Api;
    };
}

routes! {
    described {
        "/healthz" GET probes::healthz and HEAD;
        "/readyz" GET probes::readyz and HEAD;
        "/metrics" GET metrics::metrics;
        "/openapi.json" GET openapi::describe;
        "/v1/status" GET status::show;
        "/v1/cost" GET cost::of_all;
        "/v1/diff" GET file::diff;
        "/v1/reload" POST file::reload;
        "/v1/projects" GET projects::list;
        "/v1/projects/{name}" GET projects::show;
        "/v1/events" GET events::page;
        "/v1/events/stream" GET events::stream;
        "/v1/groups" GET groups::list;
        "/v1/groups/{name}" GET groups::show, PATCH settings::patch;
        "/v1/groups/{name}/timeline" GET audit::timeline;
        "/v1/groups/{name}/explain" GET audit::explain;
        "/v1/groups/{name}/cost" GET cost::of_group;
        "/v1/groups/{name}/preview" POST lookahead::preview;
        "/v1/groups/{name}/reset" POST settings::reset;
        "/v1/groups/{name}/refresh-preset" POST settings::refresh_preset;
        "/v1/groups/{name}/scale" POST orders::scale, DELETE orders::end_hold;
        "/v1/groups/{name}/freeze" POST orders::freeze, DELETE orders::end_freeze;
        "/v1/groups/{name}/maintenance" POST orders::maintenance;
        "/v1/groups/{name}/replace" POST orders::replace, DELETE orders::end_replace;
        "/v1/groups/{name}/deploy" POST orders::deploy;
        "/v1/groups/{name}/adopt" POST orders::adopt;
        "/v1/groups/{name}/retire" POST orders::retire;
        "/v1/groups/{name}/drill" POST orders::drill, DELETE orders::end_drill;
    }
    internal {
        "/v1/groups/{name}/history" POST lookahead::history;
        "/v1/log" GET log::commits;
        "/v1/log/snapshot" GET log::snapshot;
    }
}

fn resource(path: &str, routes: Vec<(Method, Route)>) -> Resource {
    let allowed = routes
        .iter()
        .map(|(method, _)| method.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    let other_method = move || {
        let mut response =
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("use {allowed}")).error_response();
        allowed
            .parse()
            .map(|allowed| response.headers_mut().insert(header::ALLOW, allowed))
            .ok();
        std::future::ready(response)
    };
    let resource = web::resource(path).default_service(web::to(other_method));
    routes
        .into_iter()
        .fold(resource, |resource, (method, route)| {
            resource.route(route.method(method))
        })
}
