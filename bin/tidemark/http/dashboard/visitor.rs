//! Who is looking at a page, and the page that says why they cannot.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError};
use maud::html;
use tidemark_events::{Channel, Requester};

use super::{frame, labels, query, see};
use crate::config::Role;
use crate::http::{Refusal, Shared, auth};

pub struct Visitor {
    pub token_name: String,
    role: Role,
    /// On a shared log, the tone and the words of the daemon's badge.
    pub daemon: Option<(&'static str, &'static str)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("sign in first")]
    SignedOut { wanted: String, was_a_change: bool },
    #[error(transparent)]
    Refused(Refusal),
}

impl<T: Into<Refusal>> From<T> for Failure {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

impl Visitor {
    pub fn may(&self, role: Role) -> bool {
        self.role >= role
    }
}

/// Who makes this change, if they may.
pub fn operator(request: &HttpRequest, needed: Role) -> Result<Requester, Refusal> {
    let name = auth::admit(request, needed)?.name.clone();
    Ok(Requester {
        who: name.clone(),
        via: Channel::Dashboard,
        token: Some(name),
    })
}

impl Failure {
    /// After signing in, the visitor finds the form as they had filled it in.
    pub fn returning_to(self, fields: &str) -> Self {
        match self {
            Self::SignedOut {
                wanted,
                was_a_change,
            } => {
                let path = wanted.split('?').next().unwrap_or_default();
                Self::SignedOut {
                    wanted: format!("{path}?{fields}"),
                    was_a_change,
                }
            }
            refused => refused,
        }
    }
}

fn daemon_badge(request: &HttpRequest) -> Option<(&'static str, &'static str)> {
    let standing = request.app_data::<Shared>()?.commands.standing();
    standing.address?;
    Some(match standing.role {
        _ if standing.store_trouble.is_some() => ("bad solid", "No database: figures are old"),
        tidemark_actors::Role::Leader => ("other", "Leader"),
        tidemark_actors::Role::Follower => ("other", "Follower"),
    })
}

impl FromRequest for Visitor {
    type Error = Failure;
    type Future = Ready<Result<Self, Failure>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(
            auth::admit(request, Role::Read)
                .map(|token| Self {
                    token_name: token.name.clone(),
                    role: token.role,
                    daemon: daemon_badge(request),
                })
                .map_err(|refusal| match refusal.status_code() {
                    StatusCode::UNAUTHORIZED => Failure::SignedOut {
                        wanted: request.uri().to_string(),
                        was_a_change: !request.method().is_safe(),
                    },
                    _ => refusal.into(),
                }),
        )
    }
}

impl ResponseError for Failure {
    fn error_response(&self) -> HttpResponse {
        match self {
            Self::SignedOut {
                wanted,
                was_a_change,
            } => {
                let unsaved = if *was_a_change { "&unsaved=true" } else { "" };
                see(&format!("/sign-in?{}{unsaved}", query([("next", wanted)]))).finish()
            }
            Self::Refused(refusal) => refusal_page(refusal),
        }
    }
}

pub fn refusal_page(refusal: &Refusal) -> HttpResponse {
    let title = match refusal.status_code() {
        StatusCode::BAD_REQUEST => "This cannot be read",
        StatusCode::FORBIDDEN => "This is not allowed",
        other => other.canonical_reason().unwrap_or_default(),
    };
    let body = html! {
        h1 { (title) }
        p.lead { (labels::capitalised(&refusal.to_string())) }
        p {
            @if refusal.outcome_unknown { "See " } @else { "Go back to try again, or see " }
            a href="/" { "all groups" } "."
        }
    };
    frame::respond(
        refusal.status_code(),
        frame::page(title, None, None, None, body),
    )
}
