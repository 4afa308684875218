//! Who is looking at a page, and the page that says why they cannot.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError};
use maud::html;
use tidemark_events::{Channel, Requester};

use super::{frame, labels, see};
use crate::http::Refusal;
use crate::http::auth::{self, Role};

#[derive(Clone, Copy)]
pub struct Visitor(Role);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("sign in first")]
    SignedOut { wanted: String },
    #[error(transparent)]
    Refused(Refusal),
}

impl<T: Into<Refusal>> From<T> for Failure {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

impl Visitor {
    pub fn may_write(self) -> bool {
        self.0 == Role::Admin
    }

    pub fn as_operator(self) -> Result<Requester, Refusal> {
        self.0.may_write().map(|()| Requester {
            who: "admin".into(),
            via: Channel::Dashboard,
        })
    }
}

impl FromRequest for Visitor {
    type Error = Failure;
    type Future = Ready<Result<Self, Failure>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(
            auth::role(request)
                .map(Self)
                .map_err(|refusal| match refusal.status_code() {
                    StatusCode::UNAUTHORIZED => Failure::SignedOut {
                        wanted: request.uri().to_string(),
                    },
                    _ => refusal.into(),
                }),
        )
    }
}

impl ResponseError for Failure {
    fn error_response(&self) -> HttpResponse {
        match self {
            Self::SignedOut { wanted } => {
                let query = url::form_urlencoded::Serializer::new(String::new())
                    .append_pair("next", wanted)
                    .finish();
                see(&format!("/sign-in?{query}")).finish()
            }
            Self::Refused(refusal) => refusal_page(refusal),
        }
    }
}

pub fn refusal_page(refusal: &Refusal) -> HttpResponse {
    let title = refusal.status_code().canonical_reason().unwrap_or_default();
    let body = html! {
        h1 { (title) }
        p.lead { (labels::capitalised(&refusal.to_string())) }
        p { a href="/" { "All groups" } }
    };
    frame::respond(refusal.status_code(), frame::page(title, None, None, body))
}
