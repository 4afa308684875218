//! Who a request is from. A handler names the right that it needs as an argument.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::{StatusCode, header};
use actix_web::{FromRequest, HttpRequest};
use anyhow::Result;
use tidemark_events::{Channel, Requester};

use super::{Refusal, Shared};

/// Who is asking, and through what, for the log. They are taken on trust from a holder of the admin
/// token.
pub const USER_HEADER: &str = "tidemark-user";
pub const CHANNEL_HEADER: &str = "tidemark-via";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Reader,
    Admin,
}

impl Role {
    pub fn may_write(self) -> Result<(), Refusal> {
        let refusal = || {
            Refusal::new(
                StatusCode::FORBIDDEN,
                "the read token cannot change anything; use the admin token",
            )
        };
        (self == Self::Admin).then_some(()).ok_or_else(refusal)
    }
}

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

pub fn role(request: &HttpRequest) -> Result<Role, Refusal> {
    let bearer = || {
        let (scheme, token) = request
            .headers()
            .get(header::AUTHORIZATION)?
            .to_str()
            .ok()?
            .split_once(' ')?;
        request
            .app_data::<Shared>()?
            .tokens
            .role(token.trim())
            .filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    };
    let by_cookie = || {
        request
            .app_data::<Shared>()?
            .tokens
            .role_of_pass(request.cookie(&cookie_name(request))?.value())
    };
    if !request.headers().contains_key(header::AUTHORIZATION)
        && let Some(role) = by_cookie()
    {
        return check_origin(request).map(|()| role);
    }
    bearer().ok_or_else(|| {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "send a valid token as `Authorization: Bearer TOKEN`",
        )
    })
}

/// The holder of either token.
pub struct Reader;

impl FromRequest for Reader {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(role(request).map(|_| Self))
    }
}

/// The holder of the admin token.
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
        let who = header(USER_HEADER)
            .unwrap_or("admin")
            .chars()
            .filter(|it| !it.is_control())
            .take(64)
            .collect();
        let via = if header(CHANNEL_HEADER) == Some("cli") {
            Channel::Cli
        } else {
            Channel::Api
        };
        ready(
            role(request)
                .and_then(Role::may_write)
                .map(|()| Self(Requester { who, via })),
        )
    }
}
