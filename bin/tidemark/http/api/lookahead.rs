//! Looking before leaping: a preview, and the history that a report is made from.

use crate::http::Refusal;
use crate::http::state::previewed;
use actix_web::{HttpResponse, web};
use tidemark_actors::Step;
use tidemark_settings::change::Request;

use super::groups::Name;
use crate::http::auth::{Operator, Reader};
use crate::http::{Answer, Shared, body};

/// Simulate the saved settings and a change of them on the recorded load. It changes nothing
#[utoipa::path(
    post,
    path = "/v1/groups/{name}/preview",
    request_body = Option<Object>,
    responses((status = OK, body = Object)),
)]
pub async fn preview(_: Reader, admin: Shared, name: Name, payload: web::Payload) -> Answer {
    let request = Request::Patch(body::json(payload).await?);
    Ok(HttpResponse::Ok().json(previewed(&admin, &name, &request).await?))
}

/// For `report` and `tune`, so that they spend from this daemon's budget.
pub async fn history(_: Operator, admin: Shared, name: Name, payload: web::Payload) -> Answer {
    let (step, now) = (
        body::json::<Step>(payload).await?,
        admin.commands.now().minute(),
    );
    if !(now - 7 * 1440..=now).contains(&step.until) {
        return Err(Refusal::bad_request(format!(
            "until must be within the last 7 days, not {}",
            step.until
        )));
    }
    Ok(HttpResponse::Ok().json(admin.commands.history(&name, &admin.data_dir, step).await?))
}
