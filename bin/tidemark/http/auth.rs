//! Who a request is from, and whether they may make it. `admit` is the one check of rights.

use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::dev::Payload;
use actix_web::http::{StatusCode, header};
use actix_web::{FromRequest, HttpRequest};
use anyhow::Result;
use tidemark_events::{Channel, Requester};
use tidemark_query::words::list;

use super::tokens::Token;
use super::{Refusal, Shared};
use crate::config::Role;

/// Who is asking, and through what, for the log. They are taken on trust, and stand beside
/// the name of the token.
pub const USER_HEADER: &str = "tidemark-user";
pub const CHANNEL_HEADER: &str = "tidemark-via";

/// A host's ports share their cookies, so two daemons on one host need two names.
pub fn cookie_name(request: &HttpRequest) -> String {
    format!(
        "tidemark_session_{}",
        request.app_config().local_addr().port()
    )
}

/// A browser sends its cookie along with other sites' forms too, and names their origin.
pub fn check_origin(request: &HttpRequest) -> Result<(), Refusal> {
    let origin = request
        .headers()
        .get(header::ORIGIN)
        .and_then(|origin| origin.to_str().ok()?.split_once("://"));
    if request.method().is_safe()
        || origin.is_some_and(|(_, host)| host == request.connection_info().host())
    {
        return Ok(());
    }
    Err(Refusal::new(
        StatusCode::FORBIDDEN,
        "the request does not come from the dashboard; a proxy must pass on the Host header",
    ))
}

/// These show only the groups of the token, or none at all.
const FOR_ANY_TOKEN: [&str; 6] = [
    "/",
    "/v1/groups",
    "/v1/events",
    "/v1/events/stream",
    "/v1/status",
    "/openapi.json",
];

pub fn token(request: &HttpRequest) -> Result<Arc<Token>, Refusal> {
    let tokens = request.app_data::<Shared>().map(|it| &it.tokens);
    let bearer = || {
        let (scheme, secret) = request
            .headers()
            .get(header::AUTHORIZATION)?
            .to_str()
            .ok()?
            .split_once(' ')?;
        tokens?
            .with_secret(secret.trim())
            .filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    };
    let by_cookie = || tokens?.with_pass(request.cookie(&cookie_name(request))?.value());
    if !request.headers().contains_key(header::AUTHORIZATION)
        && let Some(token) = by_cookie()
    {
        return check_origin(request).map(|()| token);
    }
    bearer().ok_or_else(|| {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "send a valid token as `Authorization: Bearer TOKEN`",
        )
    })
}

/// The token of a request, if it has that role and the route is within its groups.
pub fn admit(request: &HttpRequest, needed: Role) -> Result<Arc<Token>, Refusal> {
    let token = token(request)?;
    let forbidden = |why: String| {
        Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("the token {} {why}", token.name),
        ))
    };
    match token.role {
        role if role >= needed => {}
        Role::Read => {
            return forbidden(format!(
                "cannot change anything; use one with the role {needed}"
            ));
        }
        _ => {
            return forbidden(format!(
                "can only deploy, replace and freeze; use one with the role {needed}"
            ));
        }
    }
    let Some(groups) = &token.groups else {
        return Ok(token);
    };
    let route = request.match_pattern().unwrap_or_default();
    let is_allowed = match request.match_info().get("name") {
        Some(name) => route.contains("/groups/") && token.covers(name),
        // Every command first asks the log for its head, which tells nothing of a group.
        None => {
            FOR_ANY_TOKEN.contains(&&*route)
                || (route == "/v1/log" && request.query_string().is_empty())
        }
    };
    if !is_allowed {
        return forbidden(format!(
            "is only for {}, and this route is not limited to that; use the routes under /v1/groups, or a token for all groups",
            list(groups, "and")
        ));
    }
    Ok(token)
}

/// What an order or a change needs, by its name in a route or a form.
pub fn role_for(change: &str) -> Role {
    match change
        .split('-')
        .any(|word| ["deploy", "replace", "freeze"].contains(&word))
    {
        true => Role::Deploy,
        false => Role::Admin,
    }
}

/// The holder of any token.
pub struct Reader(pub Arc<Token>);

impl FromRequest for Reader {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(admit(request, Role::Read).map(Self))
    }
}

/// The holder of a token that may make the change which the route ends with.
pub struct Operator(pub Requester);

impl FromRequest for Operator {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let header = |name| {
            request
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        let via = if header(CHANNEL_HEADER) == Some("cli") {
            Channel::Cli
        } else {
            Channel::Api
        };
        let route = request.match_pattern().unwrap_or_default();
        ready(
            admit(
                request,
                role_for(route.rsplit('/').next().unwrap_or_default()),
            )
            .map(|token| {
                let claimed = header(USER_HEADER).unwrap_or(&token.name).chars();
                let who = claimed.filter(|it| !it.is_control()).take(64).collect();
                Self(Requester {
                    who,
                    via,
                    token: Some(token.name.clone()),
                })
            }),
        )
    }
}
