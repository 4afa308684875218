//! The two routes that need no token. They name no group.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use tidemark_engine::Group;

use crate::http::{Answer, Refusal, Shared};

/// The process answers
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Every group has been read recently enough to decide on, and has had a decision in the last 3 minutes
#[utoipa::path(get, path = "/readyz", security(()), responses((status = OK, body = String)))]
pub async fn readyz(admin: Shared) -> Answer {
    if admin.commands.is_for_a_drill() {
        return Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "only a drill is running, and no daemon",
        ));
    }
    let standing = admin.commands.standing();
    if standing.store_trouble.is_some() {
        return Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the database cannot be used; `tidemark status` says why",
        ));
    }
    let (views, minute) = (&admin.views, admin.commands.now().minute());
    let fault = |group: &Group| {
        group.config().file_keys.as_ref()?;
        if !group.has_recent_inventory(minute) {
            return Some("a group's servers have not been read in the last 3 minutes");
        }
        views
            .clock
            .is_undecided(group)
            .then_some("a group has had no decision for 3 minutes")
    };
    for name in views.group_names() {
        if let Some(fault) = views.group(&name, fault).flatten() {
            // A trouble's text may name a group or a server, and its code does not.
            let worst = views
                .overview(&name)
                .and_then(|it| Some(it.troubles.first()?.code));
            let cause = worst.map(|code| format!(" [{code}]")).unwrap_or_default();
            let detail = format!("{fault}{cause}; `tidemark status` says why");
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, detail));
        }
    }
    Ok(HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .body("ready\n"))
}
